"""Fitting a value network to a frozen policy."""

from typing import Any

import keras
import tensorflow as tf

from kerascap.critics import ValueNetwork
from kerascap.decoders import Decoder
from kerascap.features.batches import Batch
from kerascap.layers.tokens import caption_mask, with_start
from kerascap.rewards import Reward
from kerascap.text import SpecialIds
from kerascap.training.losses import value_loss
from kerascap.training.rollouts import RolloutTrainer
from kerascap.training.trainer import Logs


class ExplainedVariance(keras.metrics.Metric):
    """1 - Var(R - v) / Var(R) over all states: 1 for a perfect critic, 0 for a constant one."""

    def __init__(self, name: str = "explained_variance") -> None:
        super().__init__(name=name)
        self.sums = self.add_variable((5,), "zeros", name="sums")

    def update_state(self, values: tf.Tensor, returns: tf.Tensor, mask: tf.Tensor) -> None:
        """values, mask: [images, samples, states]. returns: [images, samples]."""
        weights = tf.cast(mask, tf.float32)
        returns = returns[..., None]
        terms = 1.0, returns, returns**2, returns - values, (returns - values) ** 2
        self.sums.assign_add(tf.stack([tf.reduce_sum(weights * term) for term in terms]))

    def result(self) -> tf.Tensor:
        sums = tf.convert_to_tensor(self.sums)
        _, mean, square, error, square_error = tf.unstack(tf.math.divide_no_nan(sums, sums[0]))
        variance = square - mean**2
        return tf.math.divide_no_nan(variance - (square_error - error**2), variance)


def state_mask(samples: tf.Tensor, special: SpecialIds) -> tf.Tensor:
    """The states that a sample passes, the finished one too: [images, samples, 1 + time]."""
    return caption_mask(with_start(samples, special), special)


class ValueTrainer(RolloutTrainer):
    """Regresses v(s_t) on the reward of the policy's own roll-outs. The policy does not change."""

    def __init__(self, decoder: Decoder, value: ValueNetwork, reward: Reward, **options: Any):
        super().__init__(["loss", "reward"], decoder, reward, **options)
        self.value, value.special = value, decoder.special
        self.trackers.append(ExplainedVariance())

    def learners(self) -> list[keras.Variable]:
        return self.value.trainable_weights

    def train_step(self, batch: Batch) -> Logs:
        samples = self.sample(batch.features)
        rewards, states = self.caption_rewards(samples, batch), state_mask(samples, self.special)
        with tf.GradientTape() as tape:
            values = self.value(batch.features, samples, training=self.learning)
            losses = value_loss(values, rewards, states)
            loss = self.caption_mean(losses)
        self.descend(tape, loss)
        return self.log(loss=losses, reward=rewards, explained_variance=(values, rewards, states))
