"""tf.distribute: choosing a strategy, and standing in for `fit` where Keras cannot run it."""

from collections.abc import Callable, Sequence
from functools import cache

import keras
import tensorflow as tf

from kerascap.runs.tf_config import worker_shard
from kerascap.training.trainer import Trainer

# (worker, workers) to that worker's endless stream of batches
Stream = Callable[[tuple[int, int]], tf.data.Dataset]


@cache
def _strategy(name: str) -> tf.distribute.Strategy:
    """One of each kind a process: a second would number its collective ops as the first did."""
    if name == "multi-worker":
        return tf.distribute.MultiWorkerMirroredStrategy()
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return tf.distribute.MirroredStrategy([device.name for device in devices])
    return tf.distribute.get_strategy()


class Cluster:
    """The devices of a run. Make it before any other TensorFlow op.

    Workers meet only inside graphs. An eager reduction that loses a worker leaves a thread pool
    open, which may print a traceback as Python exits.
    """

    def __init__(self, strategy: str = "single") -> None:
        self.shard = worker_shard(strategy)
        self.chief = self.shard[0] == 0
        self.strategy = _strategy(strategy)

    def wait(self) -> None:
        """Return once every worker has come this far."""
        if self.shard[1] > 1:
            self._count_replicas().numpy()

    @tf.function(autograph=False)
    def _count_replicas(self) -> tf.Tensor:
        return self.strategy.reduce("SUM", self.strategy.run(tf.ones, args=([1],)), axis=None)

    def fit(
        self,
        trainer: Trainer,
        stream: Stream,
        epochs: range,
        steps: int,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> None:
        if self.shard[1] > 1:
            self._fit_on_workers(trainer, stream, epochs, steps, callbacks)
            return
        trainer.fit(
            stream(self.shard),
            initial_epoch=epochs.start,
            epochs=epochs.stop,
            steps_per_epoch=steps,
            callbacks=list(callbacks),
            shuffle=False,
            verbose=0,
        )

    def _fit_on_workers(
        self,
        trainer: Trainer,
        stream: Stream,
        epochs: range,
        steps: int,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> None:
        """`fit`'s loop around the same `train_step`.

        With several workers, Keras 3's own fails to reduce the first batch, which it does only to
        build the model, and then the scalar logs (keras-team/keras#20585).
        """
        local = self.strategy.num_replicas_in_sync // self.shard[1]

        def replica_batches(_: tf.distribute.InputContext) -> tf.data.Dataset:
            # A worker's replicas each take their slice of the batch in turn.
            first, replicas = self.shard[0] * local, self.strategy.num_replicas_in_sync
            slices = [stream((first + replica, replicas)) for replica in range(local)]
            return tf.data.Dataset.choose_from_datasets(
                slices, tf.data.Dataset.range(local).repeat()
            )

        batches = iter(self.strategy.distribute_datasets_from_function(replica_batches))

        @tf.function(autograph=False)
        def step() -> tf.Tensor:
            logs = self.strategy.run(trainer.train_step, args=(next(batches),))
            return self.strategy.reduce("MEAN", logs["loss"], axis=None)

        results = tf.function(trainer.epoch_means, autograph=False)
        hooks = keras.callbacks.CallbackList(
            list(callbacks), model=trainer, epochs=epochs.stop, steps=steps
        )
        trainer.stop_training = False
        hooks.on_train_begin()
        for epoch in epochs:
            trainer.reset_metrics()
            hooks.on_epoch_begin(epoch)
            for number in range(steps):
                hooks.on_train_batch_begin(number)
                hooks.on_train_batch_end(number, {"loss": float(step())})
            means = results()
            hooks.on_epoch_end(epoch, {m.name: float(means[m.name]) for m in trainer.metrics})
            if trainer.stop_training:
                break
        hooks.on_train_end()
