"""The study's folder: runs, captions and measurements, each made only if it is absent."""

import gc
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kerascap._support.console import say, warn
from kerascap._support.storage import write_text
from kerascap.data import CaptionSet, Example, checked_data
from kerascap.data.caption_set import HELD_OUT_SPLITS, left_out_notes
from kerascap.data.source import DEMO
from kerascap.data.trained_on import found_in, record_of
from kerascap.errors import InputError
from kerascap.features.batches import TrainingSet
from kerascap.inference.captioner import Captioner
from kerascap.metrics import read_results, write_results
from kerascap.runs.defaults import CRITIC_EPOCHS, DEFAULTS
from kerascap.runs.launch import train
from kerascap.runs.plan import Plan
from kerascap.runs.resolving import Facts
from kerascap.runs.run_folder import Run
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import changed
from kerascap.study import experiments
from kerascap.study.experiments import CONTROL, ROWS, VALUED, Row
from kerascap.training.methods import find_method, uses_critic


class StudyFolder:
    """`flags` are those that the rows share: the data, the encoder, the epochs, the first seed."""

    def __init__(self, flags: Mapping[str, Any], out: Path) -> None:
        settings = changed(Settings(), dict(flags))
        if 0 in (settings.epochs, settings.rl_epochs, settings.value_epochs):
            raise InputError("The study needs at least one epoch of each stage.")
        self.out, self.first_seed = out, settings.seed
        first_run = self._run_folder(ROWS[0].stem, settings.seed)
        others = out.is_file() or any(path.name != "runs" for path in out.glob("[!.]*"))
        if others and not first_run.is_dir():
            raise InputError(f"--out {out} holds other files. Give a new or empty folder.")
        if not (settings.encoder or settings.data.features or settings.data.data == DEMO):
            begun = Run(first_run).state.has_learnt
            encoder = Run(first_run).saved.encoder if begun else experiments.ENCODER
            settings = replace(settings, encoder=encoder)
        settings = replace(settings, tokenizer=settings.tokenizer or "word")  # as in the papers
        Plan.of(settings, Facts())  # refuses a bad one before any work
        self._shared = settings

    @cached_property
    def data(self) -> CaptionSet:
        return checked_data(self._shared.data)

    @cached_property
    def scored(self) -> dict[str, CaptionSet]:
        """By held-out split: the data less what `evaluate` would leave out of its score."""
        record, scored = record_of(self.data.split("train")), {}
        for split in HELD_OUT_SPLITS:
            seen = found_in(record, self.data.split(split))
            scored[split] = self.data.for_scoring(split, trained_on=seen)
            for note in left_out_notes(scored[split].left_out):
                say(f"The {split} split. {note}")
        return scored

    def examples(self, split: str) -> Sequence[Example]:
        return self.scored[split].split(split)

    def train(self, row: Row, seed: int) -> Run:
        say(f"\n{row.label}, seed {seed}", style="bold")
        folder = self._run_folder(row.stem, seed)
        was_finished = Run(folder).state.finished
        try:
            run = train(self._settings(row, seed), folder, resume=True, data=self.data)
        except InputError as error:
            run = Run(folder)
            if was_finished or not run.state.finished:
                raise
            warn(str(error))  # it diverged, which is a finding
        gc.collect()  # a run's graphs are large, and held in cycles
        return run

    def load(self, model: Path) -> Captioner:
        return Captioner.load(model, self._shared.encoder_weights)

    def training_set(self, model: Captioner) -> TrainingSet:
        examples = self.data.split("train")
        features = model.features_of(examples, self._shared.data.features)
        return TrainingSet(features, (example.captions for example in examples), model.vocabulary)

    def kept(self, name: str, compute: Callable[[], Any]) -> Any:
        path = self.out / "measurements" / f"{name}.json"
        if not path.exists():
            write_text(path, json.dumps(compute()))
            gc.collect()
        return json.loads(path.read_bytes())

    def captions(
        self, model: Path, split: str = "test", beam: int = 1, lookahead: float | None = None
    ) -> list[str]:
        search = f"beam{beam}" + f"-lookahead{lookahead}" * bool(lookahead)
        path = self.out / "captions" / f"{model.parent.name}-{model.name}-{split}-{search}.json"
        if not path.exists():
            captioner = self.load(model)
            examples = self.examples(split)
            found = captioner.describe_examples(
                examples, self._shared.data.features, captioner.choose_search(beam, lookahead)
            )
            write_results(path, examples, [caption.text for caption in found])
        return read_results(path, self.scored[split], split)

    def _run_folder(self, stem: str, seed: int) -> Path:
        return self.out / "runs" / f"{stem}-seed{seed}"

    def _settings(self, row: Row, seed: int) -> Settings:
        shared = self._shared
        flags: dict[str, Any] = {"seed": seed, "rl_epochs": 0, "value_epochs": 0}
        flags["decoder"] = shared.decoder or experiments.DECODER
        flags["label_smoothing"] = shared.label_smoothing or 0.0  # as in the papers
        if not Run(self._run_folder(row.stem, seed)).state.has_learnt:
            flags["beam"] = shared.beam or 1  # the rows are greedy, and so is their choice of epoch
        if row.start:
            flags |= {"init": str(self._run_folder(row.start, seed)), "epochs": 0}
            flags["decoder_options"] = {}
        method = find_method(row.flags.get("method", shared.method))
        epochs = shared.rl_epochs or experiments.RL_EPOCHS
        rate = shared.rl_learning_rate or DEFAULTS["rl_learning_rate"]
        if row is CONTROL:
            flags |= {"epochs": epochs, "learning_rate": rate}
        if row.reinforced:
            flags["rl_epochs"] = max(round(epochs / method.updates_per_step), 1)
        if row.reinforced or row is VALUED:  # the same on any data: the demo has its own defaults
            flags["samples"] = shared.samples or DEFAULTS["samples"]
            flags["rl_learning_rate"] = rate
        if row is VALUED or uses_critic(method, row.flags.get("baseline")):
            flags["value_epochs"] = shared.value_epochs or CRITIC_EPOCHS
        return replace(shared, **flags | row.flags)
