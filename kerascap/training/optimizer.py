"""Adam with each update as one fused op."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("kerascap")
class FusedAdam(keras.optimizers.Adam):
    """`keras.optimizers.Adam`, without the dozen passes over each weight that its update makes."""

    _shares: Mapping[int, float] = MappingProxyType({})

    def slow_down(self, weights: Sequence[keras.Variable], share: float) -> None:
        """Those weights learn at that share of the rate. Call it after `build`."""
        self._shares = {self._get_variable_index(weight): share for weight in weights}

    def update_step(
        self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor
    ) -> None:
        index = self._get_variable_index(variable)
        if index in self._shares:
            learning_rate *= self._shares[index]
        if self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
            return
        step = tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, tf.float32),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )
