"""Running one stage of a run: fitting a trainer, and committing each epoch so that it resumes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascap._support.console import say
from kerascap.formats.search import Caption, Search
from kerascap.runs.checkpoints import restore_checkpoint, save_checkpoint
from kerascap.runs.corpus import Corpus
from kerascap.runs.distributed import Cluster
from kerascap.runs.history import (
    ENOUGH_IMAGES,
    LABELS,
    log_to_tensorboard,
    report_captions,
    report_epoch,
)
from kerascap.runs.plan import Schedule
from kerascap.runs.run_folder import Run, Writer
from kerascap.runs.selection import select
from kerascap.training.callbacks import EpochEnd, Periodically, ProgressBar, Validation
from kerascap.training.optimizer import FusedAdam
from kerascap.training.trainer import Trainer

CHECKPOINT_SECONDS = 300.0  # within an epoch
_WARMUP_SHARE = 0.03


@dataclass(frozen=True)
class Fitter:
    """Every worker fits the same stages; only the chief validates, calls back and writes.

    Attributes:
        callbacks: the user's, for the stages that are validated.
        described: the best model's validation captions, if this process has searched for them.
    """

    corpus: Corpus
    run: Run
    cluster: Cluster
    callbacks: Sequence[keras.callbacks.Callback] = ()
    described: dict[Search, list[Caption]] = field(default_factory=dict)

    def is_due(self, schedule: Schedule) -> bool:
        return bool(schedule.epochs) and schedule.stage not in self.run.state.stages_done

    def seed(self, schedule: Schedule) -> int:
        """Seed all that the stage will make, alike on a resume."""
        seed = int(np.random.default_rng([schedule.seed, *schedule.stage.encode()]).integers(2**31))
        keras.utils.set_random_seed(seed)
        return seed

    def as_chief(self, action: Callable[[], None]) -> None:
        """The chief acts; then all workers read the run's new state."""
        if self.cluster.chief:
            action()
        self.cluster.wait()
        if not self.cluster.chief:
            self.run.reload()
        self.cluster.wait()

    def fit(
        self,
        schedule: Schedule,
        trainer: Trainer,
        seed: int,
        validation: Validation | None = None,
        measure: Callable[[], dict[str, float]] = dict,
        results: Mapping[str, Writer] | None = None,
    ) -> None:
        """Train under a new optimizer, whose rate warms up and then falls on a cosine.

        Args:
            validation: with it, the best model is kept and the stage may stop early.
            measure: gives further figures for each epoch's record.
            results: what to save when the stage ends.
        """
        stage, epochs, rate = schedule.stage, schedule.epochs, schedule.learning_rate
        data = self.corpus.rewarded if stage in ("value", "rl") else self.corpus.train
        steps, done = data.steps(schedule.batch_size), len(self.run.state.records(stage))
        updates = steps * epochs * trainer.updates_per_step
        warmup = int(_WARMUP_SHARE * updates)
        rates = keras.optimizers.schedules.CosineDecay(
            rate / 10 if warmup else rate,
            updates - warmup,
            warmup_target=rate if warmup else None,
            warmup_steps=warmup,
        )
        with self.cluster.strategy.scope():
            trainer.compile(optimizer := FusedAdam(rates))
            if schedule.image_rate_share != 1:
                optimizer.slow_down(trainer.decoder.image_weights(), schedule.image_rate_share)
        skipped = self.run.state.step
        if done or skipped:
            restore_checkpoint(trainer, self.run.path("trainer"))
            place = f"step {skipped} of " * bool(skipped) + f"{LABELS[stage]} epoch"
            say(f"Resuming after {place} {done + bool(skipped)}.")

        def checkpoint(steps_taken: int) -> None:
            self.run.state.step += steps_taken
            self.run.commit({"trainer": partial(save_checkpoint, trainer)})

        def keep(epoch: int, logs: dict[str, float]) -> bool:
            def commit() -> None:
                record = {"stage": stage, "epoch": epoch} | logs | measure()
                self.commit_epoch(record, schedule, validation, results or {}, trainer)

            self.as_chief(commit)
            return stage in self.run.state.stages_done

        def go_through(some: range, first_step: int) -> None:
            def stream(shard: tuple[int, int]) -> tf.data.Dataset:
                return data.stream(schedule.batch_size, seed, some[0], shard).skip(first_step)

            with ProgressBar(LABELS[stage], epochs, steps - first_step) as bar:
                watchers = [bar, validation, *self.callbacks] if validation else [bar]
                callbacks = [*(watchers if self.cluster.chief else []), EpochEnd(keep)]
                if self.cluster.shard[1] == 1:  # workers would have to agree on the moment
                    callbacks.append(Periodically(checkpoint, CHECKPOINT_SECONDS))
                self.cluster.fit(trainer, stream, some, steps - first_step, callbacks)

        if skipped:
            go_through(range(done, done + 1), skipped)
        if self.is_due(schedule):
            go_through(range(done + bool(skipped), epochs), 0)

    def commit_epoch(
        self,
        record: dict[str, Any],
        schedule: Schedule,
        validation: Validation | None,
        results: Mapping[str, Writer],
        trainer: Trainer | None = None,
    ) -> None:
        state, stage, epochs = self.run.state, schedule.stage, schedule.epochs
        state.history.append(record)
        state.step = 0
        writers: dict[str, Writer] = {}
        stale = 0
        if validation:
            role, stale = select(state, validation.ciders(), bool(validation.judge))
            stale *= len(self.corpus.val_examples) >= ENOUGH_IMAGES
            writers = {role: validation.save} if role else {}
            if role == "best":
                self.described.clear()
                self.described.update(validation.described)
        stop = ""
        if stale >= schedule.patience:
            measure = "the validation score" if "val_score" in record else "validation CIDEr"
            stop = f"{measure} has not risen in {stale} epochs"
        elif trainer and trainer.stop_training:
            stop = "a callback asked for it"
        if record["epoch"] == epochs or stop:
            state.stages_done.append(stage)
            state.files.pop("trainer", None)
            writers |= results
        elif trainer:
            writers["trainer"] = partial(save_checkpoint, trainer)
        self.run.commit(writers)

        log_to_tensorboard(self.run.folder / "tensorboard", record, len(state.history))
        report_epoch(record, epochs, state.best)
        if validation:
            report_captions(self.corpus.val_examples, validation.captions)
        if stop and record["epoch"] < epochs:
            say(f"Stopping {LABELS[stage]} early: {stop}.")
