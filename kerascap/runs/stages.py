"""Running one stage of a run: fitting a trainer, and committing each epoch so that it resumes."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from kerascap._support.console import say
from kerascap.formats.model_folder import damaged
from kerascap.training.callbacks import EpochEnd, ProgressBar, Validation
from kerascap.runs.corpus import Corpus
from kerascap.runs.distributed import Cluster
from kerascap.runs.history import (
    ENOUGH_IMAGES,
    LABELS,
    log_to_tensorboard,
    report_captions,
    report_epoch,
)
from kerascap.training.optimizer import FusedAdam
from kerascap.runs.run_folder import Run, Writer
from kerascap.runs.settings import Settings
from kerascap.training.trainer import Trainer

_WARMUP_SHARE = 0.03


class Stages:
    """Every worker runs the same stages; only the chief validates and writes."""

    def __init__(self, settings: Settings, corpus: Corpus, run: Run, cluster: Cluster) -> None:
        self.settings, self.corpus, self.run, self.cluster = settings, corpus, run, cluster

    def begin(self, stage: str) -> int | None:
        """Seed all that the stage will make, alike on a resume. None if it is done already."""
        if stage in self.run.state.stages_done:
            return None
        seed = int(np.random.default_rng([self.settings.seed, *stage.encode()]).integers(2**31))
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
        stage: str,
        trainer: Trainer,
        seed: int,
        epochs: int,
        learning_rate: float,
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
        batch_size = self.settings.batch_size
        steps, done = self.corpus.train.steps(batch_size), self._epochs_done(stage)
        warmup = int(_WARMUP_SHARE * steps * epochs)
        schedule = keras.optimizers.schedules.CosineDecay(
            learning_rate / 10 if warmup else learning_rate,
            steps * epochs - warmup,
            warmup_target=learning_rate if warmup else None,
            warmup_steps=warmup,
        )
        with self.cluster.strategy.scope():
            trainer.compile(FusedAdam(schedule))
        if done:
            _restore(trainer, self.run.path("trainer"))
            say(f"Resuming after {LABELS[stage]} epoch {done}.")

        def keep(epoch: int, logs: dict[str, float]) -> bool:
            def commit() -> None:
                record = {"stage": stage, "epoch": epoch} | logs | measure()
                self.commit_epoch(record, epochs, validation, results or {}, trainer)

            self.as_chief(commit)
            return stage in self.run.state.stages_done

        with ProgressBar(LABELS[stage], epochs, steps) as bar:
            watchers: Sequence[Any] = [bar, validation] if self.cluster.chief else []
            self.cluster.fit(
                trainer,
                lambda shard: self.corpus.train.stream(batch_size, seed, done, shard),
                range(done, epochs),
                steps,
                [*filter(None, watchers), EpochEnd(keep)],
            )

    def commit_epoch(
        self,
        record: dict[str, Any],
        epochs: int,
        validation: Validation | None,
        results: Mapping[str, Writer],
        trainer: Trainer | None = None,
    ) -> None:
        state, stage = self.run.state, record["stage"]
        state.history.append(record)
        writers: dict[str, Writer] = {}
        stale = 0
        if validation:
            # A tie goes to the later epoch: on a few images, many epochs score alike.
            if record["val_cider"] >= state.best.get("val_cider", 0.0):
                state.best, writers["best"] = record, validation.captioner.save
            if len(self.corpus.val_examples) >= ENOUGH_IMAGES:
                scores = [past["val_cider"] for past in state.history if "val_cider" in past]
                stale = min(len(scores) - 1 - int(np.argmax(scores)), record["epoch"])
        stops_early = record["epoch"] < epochs and stale >= (self.settings.patience or epochs)
        if record["epoch"] == epochs or stops_early:
            state.stages_done.append(stage)
            state.files.pop("trainer", None)
            writers |= results
        elif trainer:
            writers["trainer"] = lambda path: _store(trainer, path)
        self.run.commit(writers)

        log_to_tensorboard(self.run.folder / "tensorboard", record, len(state.history))
        report_epoch(record, epochs, state.best)
        if validation:
            report_captions(self.corpus.val_examples, validation.captions)
        if stops_early:
            say(
                f"Stopping {LABELS[stage]} early: validation CIDEr has not risen in {stale} epochs."
            )

    def _epochs_done(self, stage: str) -> int:
        return len(self.run.state.records(stage))


def _variables(trainer: Trainer) -> dict[str, keras.Variable]:
    """All that the next step depends on: weights, dropout's seeds and the optimizer's moments."""
    return {str(n): v for n, v in enumerate([*trainer.variables, *trainer.optimizer.variables])}


def _store(trainer: Trainer, path: Path) -> None:
    arrays = {name: np.asarray(variable.numpy()) for name, variable in _variables(trainer).items()}
    path.write_bytes(safetensors.numpy.save(arrays))


def _restore(trainer: Trainer, path: Path) -> None:
    try:
        arrays = safetensors.numpy.load_file(path)
        for name, variable in _variables(trainer).items():
            variable.assign(arrays[name])
    except (KeyError, ValueError, SafetensorError) as error:
        raise damaged(path, str(error)) from error
