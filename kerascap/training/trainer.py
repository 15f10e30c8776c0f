"""What every trainer shares: compiling, the gradient step, evaluation, the logs and saving."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.layers.configurable import Configurable
from kerascap.layers.network import ImageTextNetwork
from kerascap.layers.precision import training_step, wants_bfloat16
from kerascap.rewards.serialization import (
    deserialize_reward,
    load_reward_arrays,
    save_reward_arrays,
    serialize_reward,
)
from kerascap.text import SpecialIds

Logs = dict[str, tf.Tensor]


class Trainer(Configurable):
    """A `keras.Model` whose `train_step` takes a `Batch`. `logged` names the means that it logs.

    Attributes:
        also_logs: further names, for a subclass that gives `log` figures of its own.
        updates_per_step: of the optimizer, over all of which a run spreads its schedule of rates.
    """

    also_logs: ClassVar[tuple[str, ...]] = ()
    updates_per_step = 1

    def __init__(self, logged: Sequence[str]) -> None:
        super().__init__()
        self.trackers = [keras.metrics.Mean(name=name) for name in (*logged, *self.also_logs)]
        self._evaluations = 0  # under way: each replica has its own
        self._in_bfloat16 = wants_bfloat16()
        self.built = True

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "train_step" in vars(cls):
            cls.train_step = _as_read(cls.train_step)

    @property
    def reader(self) -> ImageTextNetwork:
        """The network for which each batch is made."""
        return self.decoder

    @property
    def special(self) -> SpecialIds:
        return self.reader.special

    @property
    def learning(self) -> bool:
        """False while `test_step` runs `train_step` for its logs alone."""
        return not self._evaluations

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
            super().compile(optimizer, jit_compile=False, **kwargs)
            if not self.optimizer.built:
                self.optimizer.build(self.learners())

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """Keras loads no optimizer for a model with a `compile` of its own."""
        self.compile(**keras.saving.deserialize_keras_object(config))

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """All is built already. Keras's attempt fails on a batch that devices share unevenly."""

    def test_step(self, batch: Batch) -> Logs:
        """`train_step` with an optimizer that does nothing, so every method can be evaluated."""
        self._evaluations += 1
        self.optimizer.apply = lambda *args, **kwargs: None
        try:
            return self.train_step(batch)
        finally:
            self._evaluations -= 1
            if self.learning:
                del self.optimizer.apply

    def learners(self) -> list[keras.Variable]:
        """The weights that this trainer changes."""
        return self.trainable_weights

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> None:
        """One update. Replicas' gradients are added, so `loss` is this replica's share."""
        if not self.learning:
            return
        weights = self.learners()
        scale = self.optimizer.scale_loss(tf.ones_like(loss))  # above 1 under mixed_float16
        # UnconnectedGradients.ZERO fails on a Keras variable outside a graph.
        pairs = zip(tape.gradient(loss, weights, scale), weights, strict=True)
        gradients = [tf.zeros_like(w) if g is None else tf.convert_to_tensor(g) for g, w in pairs]
        self.optimizer.apply(gradients, weights)

    def log(self, **values: tf.Tensor | tuple[tf.Tensor, tf.Tensor]) -> Logs:
        """Add to the epoch's means. A value may come as a pair with its weights."""
        for tracker in self.trackers:
            value = values[tracker.name]
            tracker.update_state(*(value if isinstance(value, tuple) else (value,)))
        return self.epoch_means()

    def epoch_means(self) -> Logs:
        return {tracker.name: tracker.result() for tracker in self.trackers}

    def get_config(self) -> dict[str, Any]:
        config = self.arguments
        reward = {"reward": serialize_reward(self.reward)} if config.pop("reward", None) else {}
        return keras.saving.serialize_keras_object(config) | reward

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        read: dict[str, Callable[[Any], Any]] = {"reward": deserialize_reward}
        plain = keras.saving.deserialize_keras_object
        return cls(**{name: read.get(name, plain)(value) for name, value in config.items()})

    def save_assets(self, folder: str) -> None:
        """A reward's arrays are no weights of the trainer, so only a .keras file holds them."""
        save_reward_arrays(getattr(self, "reward", None), Path(folder))

    def load_assets(self, folder: str) -> None:
        load_reward_arrays(getattr(self, "reward", None), Path(folder))


def _as_read(step: Callable[[Any, Batch], Logs]) -> Callable[[Any, Batch], Logs]:
    """In a step, `batch.features` is all that the decoder reads, so any method trains any one."""

    @wraps(step)
    def on_batch(self: Trainer, batch: Batch) -> Logs:
        if batch.special != self.special:
            raise ValueError(
                f"The captions have {batch.special}, but the network has {self.special}. Make it "
                "with `for_vocabulary`."
            )
        with training_step(self._in_bfloat16):
            return step(self, batch._replace(features=batch.features_for(self.reader)))

    return on_batch
