"""The reproduction study: train every row, caption the test split, and write the tables."""

import gc
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kerascap._support.console import say, warn
from kerascap._support.storage import write_text
from kerascap.data import CaptionSet, checked_data
from kerascap.data.source import DEMO
from kerascap.errors import InputError
from kerascap.formats.model_folder import Description
from kerascap.metrics import Scorer, read_results, write_results
from kerascap.runs.launch import train
from kerascap.runs.run_folder import SETTINGS, Run
from kerascap.runs.settings import Settings
from kerascap.runs.settings_file import read_settings
from kerascap.study import experiments
from kerascap.study.experiments import ESTIMATORS, ROWS, SEARCHED, START, VALUED, Row
from kerascap.study.tables import study_tables

MAX_SEEDS = 20
_BEAMS = (2, 3, 5)
_VARIANCE_BATCHES, _VARIANCE_DRAWS = 5, 6


class Study:
    """All that it makes is a file under `out`, made only if absent: running it again resumes it.

    `settings` gives what the rows share: the data, the encoder, the epochs and the first seed.
    """

    def __init__(self, settings: Settings, out: Path, seeds: int = 1) -> None:
        if not 1 <= seeds <= MAX_SEEDS:
            raise InputError(f"--seeds must be 1 to {MAX_SEEDS}, not {seeds}.")
        if 0 in (settings.epochs, settings.rl_epochs, settings.value_epochs):
            raise InputError("The study needs at least one epoch of each stage.")
        first_run = out / "runs" / f"{ROWS[0].name}-seed{settings.seed}"
        others = out.is_file() or any(path.name != "runs" for path in out.glob("[!.]*"))
        if others and not first_run.is_dir():
            raise InputError(f"--out {out} holds other files. Give a new or empty folder.")
        if not (settings.encoder or settings.data.features or settings.data.data == DEMO):
            settings = replace(settings, encoder=experiments.ENCODER)
        self.settings, self.out, self.seeds = settings, out, seeds
        settings.resolved()

    def run(self) -> str:
        """Do what is left to do, write the results, and return the tables as Markdown."""
        from kerascap.study.curves import draw_curves

        self.data.split("test")
        with Run(self.out).locked():
            runs = {row.name: [self._train(row, seed) for seed in self._seeds(row)] for row in ROWS}
            valued = self._train(VALUED, self.settings.seed)
            searched = zip(SEARCHED, (valued, runs[SEARCHED[1].name][0]), strict=True)
            results = {
                "encoder": read_settings(valued.folder / SETTINGS).encoder,
                "images": len(self.data.split("test")),
                "rows": {row.name: self._row_results(row, runs) for row in ROWS},
                "variance": self._kept("variance", lambda: self._variance(valued)),
                "search": {row.label: self._search_results(run) for row, run in searched},
            }
            tables = study_tables(results)
            write_text(self.out / "results.json", json.dumps(results, indent=1) + "\n")
            write_text(self.out / "tables.md", tables)
            histories = {name: [run.state.history for run in some] for name, some in runs.items()}
            draw_curves(histories, self.out / "curves.png")
        say(f"The tables, curves and captions are in {self.out}.")
        return tables

    @cached_property
    def data(self) -> CaptionSet:
        return checked_data(self.settings.data)

    @cached_property
    def _scorers(self) -> dict[str, Scorer]:
        references = [example.captions for example in self.data.split("test")]
        return {protocol: Scorer(references, protocol) for protocol in ("coco", "tutorial")}

    def _seeds(self, row: Row) -> range:
        return range(self.settings.seed, self.settings.seed + (self.seeds if row.repeated else 1))

    def _folder(self, name: str, seed: int) -> Path:
        return self.out / "runs" / f"{name}-seed{seed}"

    def _settings(self, row: Row, seed: int) -> Settings:
        shared = self.settings
        flags: dict[str, Any] = {"seed": seed, "rl_epochs": 0, "value_epochs": 0}
        flags |= {"decoder": shared.decoder or experiments.DECODER} | row.flags
        flags["label_smoothing"] = shared.label_smoothing or 0.0  # as in the papers
        if row.from_start:
            flags |= {"init": str(self._folder(START, seed)), "epochs": 0, "decoder_options": {}}
        if row.reinforced:
            flags["rl_epochs"] = shared.rl_epochs or experiments.RL_EPOCHS
        if row is VALUED or flags.get("method") == "actor-critic":
            flags["value_epochs"] = shared.value_epochs or experiments.CRITIC_EPOCHS
        return replace(shared, **flags)

    def _train(self, row: Row, seed: int) -> Run:
        say(f"\n{row.label}, seed {seed}", style="bold")
        folder = self._folder(row.name, seed)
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

    def _kept(self, name: str, compute: Callable[[], Any]) -> Any:
        path = self.out / "measurements" / f"{name}.json"
        if not path.exists():
            write_text(path, json.dumps(compute()))
        return json.loads(path.read_bytes())

    def _captions(
        self, model: Path, split: str = "test", beam: int = 1, lookahead: Any = None
    ) -> list[str]:
        from kerascap.inference.captioner import Captioner

        search = f"beam{beam}{'-lookahead' if lookahead else ''}"
        path = self.out / "captions" / f"{model.parent.name}-{model.name}-{split}-{search}.json"
        if not path.exists():
            captioner = Captioner.load(model, self.settings.encoder_weights)
            examples = self.data.split(split)
            found = captioner.describe_examples(
                examples, self.settings.data.features, captioner.choose_search(beam, lookahead)
            )
            write_results(path, examples, [caption.text for caption in found])
        return read_results(path, self.data, split)

    def _row_results(self, row: Row, runs: dict[str, list[Run]]) -> dict[str, Any]:
        """Greedy test scores of each seed, at the chosen epoch and at the last."""
        own = runs[row.name]
        result: dict[str, Any] = {"epochs": [run.state.best["epoch"] for run in own]}
        for role in ("best", "last"):
            if not all(role in run.state.files for run in own):
                continue
            captions = [self._captions(run.path(role)) for run in own]
            result[role] = {
                protocol: [scorer.score(one) for one in captions]
                for protocol, scorer in self._scorers.items()
            }
            if row.reinforced and role == "best":
                starts = [self._captions(run.path("best")) for run in runs[START][: len(own)]]
                result["gain"] = self._scorers["coco"].compare(starts, captions)["cider"]
        for stage in ("value", "embedding", "rl"):
            if records := own[0].state.records(stage):
                result[stage] = records[-1]
        return result

    def _search_results(self, run: Run) -> dict[str, Any]:
        """Greedy; then plain beam search and lookahead, each at its best width in validation."""
        model, about = run.path("best"), Description.read(run.path("best"))
        val = Scorer([example.captions for example in self.data.split("val")])

        def best_beam(lookahead: str | None) -> int:
            found = {size: self._captions(model, "val", size, lookahead) for size in _BEAMS}
            return max(found, key=lambda size: val.score(found[size])["cider"])

        beam, wide = best_beam(None), best_beam("auto")
        plain = self._captions(model, beam=beam)
        ahead = self._captions(model, beam=wide, lookahead="auto")
        searches = {
            "greedy": self._captions(model),
            f"beam {beam}": plain,
            f"lookahead, beam {wide}, weight {about.lookahead_weight}": ahead,
        }
        return {
            "scores": {
                name: self._scorers["coco"].score(found) for name, found in searches.items()
            },
            "gain": self._scorers["coco"].compare(plain, ahead)["cider"],
        }

    def _variance(self, valued: Run) -> dict[str, float]:
        """Each estimator at the XE model, with the cider reward, on the same samples."""
        from kerascap.features.batches import TrainingSet
        from kerascap.features.examples import example_features
        from kerascap.inference.captioner import Captioner
        from kerascap.rewards import CiderReward
        from kerascap.training.methods import policy_trainer
        from kerascap.training.variance import gradient_variance

        settings = read_settings(valued.folder / SETTINGS)
        model = Captioner.load(valued.folder, self.settings.encoder_weights)
        examples = self.data.split("train")
        features = example_features(
            examples, model.encoder_spec, model.encoder_weights, self.settings.data.features
        )
        data = TrainingSet(features, (example.captions for example in examples), model.vocabulary)
        reward = CiderReward(data.all_references(), model.vocabulary.special)
        batches = data.stream(settings.batch_size, settings.seed).take(_VARIANCE_BATCHES)
        options = {n: getattr(settings, n) for n in ("samples", "max_length", "seed", "xe_weight")}
        variances = {}
        for label, (method, baseline) in ESTIMATORS.items():
            trainer = policy_trainer(
                method, model.decoder, model.value, reward, baseline=baseline, **options
            )
            variances[label] = gradient_variance(trainer, batches, _VARIANCE_DRAWS)
            say(f"Gradient variance, {label}: {variances[label]:.3g}")
        return variances
