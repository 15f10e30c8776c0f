"""What a report is about: each run, its data, and which of its models to show. No TensorFlow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from kerascap._support.paths import user_path
from kerascap.data import DataSource
from kerascap.errors import InputError
from kerascap.formats.hub import is_on_hub
from kerascap.formats.model_folder import DESCRIPTION, RUN_STATE, Description, find_model
from kerascap.runs.choices import flag
from kerascap.runs.run_folder import SETTINGS, Run, RunState, deciding_score
from kerascap.runs.settings_file import flat, for_other_data, read_settings

Record = dict[str, Any]  # one epoch of a run's history

_STAGES = {"xe": "XE", "rl": "RL"}
_EPOCHS = {"xe": "epochs", "value": "value_epochs", "rl": "rl_epochs"}


@dataclass(frozen=True)
class Request:
    """How to caption every run.

    Attributes:
        data: fields of DataSource that replace each run's own.
        split: None means test, or val where the data has no test split.
        beam: None means each model's own.
        weights: a folder that replaces each run's own for the encoder.
    """

    data: Mapping[str, Any] = field(default_factory=dict)
    split: str | None = None
    beam: int | None = None
    weights: str | None = None
    trust_code: bool = False
    siglip: bool = False


@dataclass(frozen=True)
class ShownModel:
    """One of a run's models, as the page names it.

    Attributes:
        record: that of the epoch after which it was saved; empty for a model folder alone.
        kept: whether it is the one that the run's name stands for in other commands.
    """

    label: str
    folder: Path
    record: Record = field(default_factory=dict)
    kept: bool = True

    @property
    def deciding_score(self) -> float:
        return deciding_score(self.record)

    @property
    def epoch(self) -> str:
        return _epoch(self.record) if self.record else ""


@dataclass(frozen=True)
class ReportedRun:
    """A run with the `flags` that it was trained with or, with none, a model folder alone."""

    name: str
    folder: Path
    flags: Mapping[str, Any]
    source: DataSource
    weights: str | None

    def state(self) -> RunState:
        """Read anew each time: a run that is still training replaces its checkpoints."""
        return Run(self.folder).state if self.flags else RunState()

    def shown_models(self, state: RunState) -> list[ShownModel]:
        """The models before and after RL where both were saved; else the best, if there is one."""
        if not self.flags:
            return [ShownModel("Model", self.folder)]
        folders = {role: self.folder / name for role, name in state.files.items()}
        if "best" not in folders:
            return []
        best, rl = state.best, state.records("rl")
        if not rl or "trained" in state.files:
            return [ShownModel("Model", folders["best"], best)]
        if state.best["stage"] == "rl":
            return [
                ShownModel("Before RL", folders["xe"], rl_start(state), kept=False),
                ShownModel("After RL", folders["best"], best),
            ]
        found = [
            ShownModel("Before RL" if best == rl_start(state) else "Model", folders["best"], best)
        ]
        if "last" in folders:
            found.append(ShownModel("After RL", folders["last"], rl[-1], kept=False))
        return found

    def notes(self, state: RunState) -> list[str]:
        """What a reader must know of how the run went."""
        if not self.flags:
            return ["This is a model folder, not a run, so it has no training curves."]
        planned = {stage for stage, epochs in _EPOCHS.items() if self.flags[epochs]}
        notes, scored = [], state.validated
        if "best" not in state.files:
            notes.append(
                "This run has saved no model: it is in its first epoch, or stopped or diverged "
                "there."
            )
        elif not state.finished:
            notes.append(
                f"This run is unfinished: it has got as far as {_epoch(scored[-1])}. If it is no "
                "longer training, `train --resume` continues it."
            )
        elif planned - set(state.stages_done):
            notes.append(
                f"This run diverged: its loss stopped being finite after {_epoch(scored[-1])}. "
                "Try a lower --learning-rate or --rl-learning-rate."
            )
        if out := [str(r["epoch"]) for r in state.history if r.get("val_disqualified")]:
            notes.append(
                f"These RL epochs could not be kept: {', '.join(out)}. Too many of their captions "
                "repeat themselves, are cut short or read oddly, or their length has changed too "
                "much. Try a higher --kl-weight."
            )
        if "trained" in state.files:
            notes.append(
                "Too few validation images showed a gain, so the --init model is kept. The trained "
                f"model is {self.folder / state.files['trained']}."
            )
        elif state.records("rl") and state.best["stage"] != "rl" and "last" not in state.files:
            notes.append(
                "No RL epoch beat the model before RL on the validation split, so the run keeps "
                "that one. No RL model was saved, so none is shown."
            )
        elif state.records("xe") and state.best["stage"] == "start":
            notes.append("No XE epoch beat the --init model on the validation split.")
        return notes


def rl_start(state: RunState) -> Record:
    """The epoch whose model RL began with."""
    if state.xe_epoch:
        return state.records("xe")[state.xe_epoch - 1]
    earlier = state.records("start") + state.records("xe")
    return max(reversed(earlier), key=deciding_score)


def open_runs(runs: Sequence[str | Path], request: Request) -> list[ReportedRun]:
    """Each RUN once, under its folder's name or, where that is shared, the path as given."""
    opened = (_reported_run(str(run), request) for run in runs)
    by_folder = {reported.folder.resolve(): reported for reported in opened}
    if len({folder.name for folder in by_folder}) < len(by_folder):
        return list(by_folder.values())
    return [replace(reported, name=folder.name) for folder, reported in by_folder.items()]


def differing_flags(runs: Sequence[ReportedRun]) -> dict[str, dict[str, Any]]:
    """Each flag that is not the same in all runs, with its value by the run's name."""
    known = [run for run in runs if run.flags]
    return {
        key: {run.name: run.flags[key] for run in known}
        for key, value in (known[0].flags.items() if known else ())
        if any(run.flags[key] != value for run in known)
    }


def _reported_run(name: str, request: Request) -> ReportedRun:
    """RUN, or an InputError if it, or anything that it needs, is not in its place."""
    folder, flags = find_model(name) if is_on_hub(name) else user_path(name), {}
    if (folder / RUN_STATE).is_file():
        if not (folder / SETTINGS).is_file():
            raise InputError(f"The run {name} has lost its {SETTINGS}. Copy the whole run again.")
        flags = flat(read_settings(folder / SETTINGS))
    elif (folder / SETTINGS).is_file() and not (folder / DESCRIPTION).is_file():
        raise InputError(f"The run {name} has not begun to train. Continue it with --resume.")
    else:
        try:
            folder = folder if is_on_hub(name) else find_model(name)
        except InputError:
            cause = f"it has no {RUN_STATE}" if folder.exists() else "it does not exist"
            raise InputError(
                f"{name} is not a run: {cause}. Give the folder that `train --out` wrote."
            ) from None
        Description.read(folder)
        if "data" not in request.data:
            raise InputError(f"{name} is a model, not a run, so it names no data. Add --data DATA.")
    source, own_weights = _source(flags, request.data), flags.get("encoder_weights")
    needed = {
        "data": None if source.built_in else source.data,
        "images": source.images,
        "features": source.features,
        "encoder_weights": None if source.features or request.weights else own_weights,
    }
    moved = {
        flag(option): path
        for option, path in needed.items()
        if path and option not in request.data and not user_path(path).exists()
    }
    if moved:
        raise InputError(
            f"The run {name} was trained with {' and '.join(moved.values())}, now moved or "
            f"deleted. Give the new place with {' and '.join(moved)}."
        )
    return ReportedRun(name, folder, flags, source, request.weights or own_weights)


def _source(flags: dict[str, Any], changes: Mapping[str, Any]) -> DataSource:
    """Data that has moved keeps its options; those of one set would misread another."""
    own = DataSource(**{f.name: flags[f.name] for f in fields(DataSource) if f.name in flags})
    has_moved = not (own.built_in or Path(own.data).exists())
    is_same = "data" in for_other_data(flags, changes.get("data"))
    return replace(own if has_moved or is_same else DataSource(), **changes)


def _epoch(record: Record) -> str:
    stage = _STAGES.get(record["stage"])
    return f"{stage} epoch {record['epoch']}" if stage else "the starting model"
