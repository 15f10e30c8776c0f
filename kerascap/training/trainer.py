"""What every trainer shares: compiling, the gradient step and the logs."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

Logs = dict[str, tf.Tensor]


class Trainer(keras.Model):
    """A `keras.Model` whose `train_step` takes a `Batch`. `logged` names the means that it logs."""

    def __init__(self, logged: Sequence[str]) -> None:
        super().__init__()
        self.trackers = [keras.metrics.Mean(name=name) for name in logged]
        self.built = True

    @property
    def metrics(self) -> list[keras.metrics.Metric]:
        return list(self.trackers)

    def compile(self, optimizer: Any = "adam", **kwargs: Any) -> None:
        """As in Keras, but never with XLA, which Keras would switch on when it finds one GPU.

        The shapes in a step depend on the captions, so XLA would compile anew for each batch.
        """
        if kwargs.pop("jit_compile", False) is True:
            raise ValueError("A training step has shapes that XLA cannot know: no jit_compile")
        with self.distribute_strategy.scope():
            super().compile(optimizer, jit_compile=False, auto_scale_loss=False, **kwargs)
            if not self.optimizer.built:
                self.optimizer.build(self.learners())

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """All is built already. Keras's attempt fails on a batch that devices share unevenly."""

    def learners(self) -> list[keras.Variable]:
        """The weights that this trainer changes."""
        return self.trainable_weights

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        """One update. Replicas' gradients are added, so `loss` is this replica's share."""
        weights = self.learners()
        gradients = [tf.convert_to_tensor(part) for part in tape.gradient(loss, weights)]
        self.optimizer.apply(gradients, weights)

    def log(self, **values: tf.Tensor | tuple[tf.Tensor, tf.Tensor]) -> Logs:
        """Add to the epoch's means. A value may come as a pair with its weights."""
        for tracker in self.trackers:
            value = values[tracker.name]
            tracker.update_state(*(value if isinstance(value, tuple) else (value,)))
        return self.epoch_means()

    def epoch_means(self) -> Logs:
        return {tracker.name: tracker.result() for tracker in self.trackers}
