"""Starting or resuming a run: all checks first, then features, then the recipe."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from kerascap._support.console import say, warn
from kerascap.data import CaptionSet, Example, checked_data
from kerascap.errors import InputError
from kerascap.formats.model_folder import VOCABULARY, Description, find_model
from kerascap._support.paths import user_path
from kerascap._support.startup import start_tensorflow
from kerascap.text import Vocabulary
from kerascap.runs.tf_config import worker_shard
from kerascap.runs.run_folder import SETTINGS, Run
from kerascap.runs.settings import Settings, flag
from kerascap.runs.settings_file import flat, read_settings

# These say where things are, not what is learnt; the data itself is compared by its digests.
_MAY_CHANGE = {"data", "images", "features", "strict", "encoder_weights", "strategy"}


def train(
    settings: Settings, out: str | Path, resume: bool = False, data: CaptionSet | None = None
) -> Run:
    """Run `settings` in the folder `out`. With `resume`, go on from its last checkpoint.

    `data` spares reading `settings.data`, for a caller that has read and checked it already.
    """
    settings, run = settings.absolute(), Run(user_path(out))
    chief = worker_shard(settings.strategy)[0] == 0
    if chief:
        run.check_free(resume)
    # With no epoch done there is nothing to be true to, so a resume may change anything.
    saved = read_settings(run.folder / SETTINGS) if resume and run.state.history else None
    if saved:
        settings = _resumed(saved, settings)
    if saved and saved.init and not Path(saved.init).exists() and _past_its_start(saved, run):
        # The run's own model says all that the one it started from, now gone, would.
        init: Path | None = run.path("best")
    else:
        init = find_model(settings.start) if settings.start else None
        if settings.start != settings.init:
            say(f"{settings.init} reads a grid, so this run starts from {settings.start}.")
    about = Description.read(init) if init else None
    settings = settings.resolved(about)
    if not (settings.rl_epochs or settings.value_epochs):
        _warn_of_unused(settings)
    data = data or checked_data(settings.data)
    vocabulary = _vocabulary(settings, data.split("train"), init, about)
    data.split("val")

    start_tensorflow()
    from kerascap.runs.job import run_job

    with ExitStack() as stack:
        if chief:
            stack.enter_context(run.locked())
            run.check_free(resume)
        run_job(settings, data, vocabulary, about, run)
    return run


def _warn_of_unused(settings: Settings) -> None:
    names = "reward", "samples", "xe_weight", "rl_learning_rate"
    if unused := [flag(n) for n in names if getattr(settings, n) != getattr(Settings, n)]:
        warn(f"this run has no RL stage, so it makes no use of {', '.join(unused)}.")


def _past_its_start(settings: Settings, run: Run) -> bool:
    return run.state.finished or not settings.epochs or "xe" in run.state.stages_done


def _resumed(saved: Settings, asked: Settings) -> Settings:
    """`asked`, with all that it leaves open as the run had it; an InputError if the two differ."""
    before = flat(saved)
    differences = [
        f"{flag(name)} was {before[name]}, and is now {value}"
        for name, value in flat(asked).items()
        if name not in _MAY_CHANGE and value not in (None, {}, before[name])
    ]
    if differences:
        raise InputError(
            f"This run cannot be resumed with other settings: {'; '.join(differences)}. "
            "Keep to them, or give another --out."
        )
    return replace(
        saved, data=asked.data, encoder_weights=asked.encoder_weights, strategy=asked.strategy
    )


def _vocabulary(
    settings: Settings, train: Sequence[Example], init: Path | None, about: Description | None
) -> Vocabulary:
    captions = (caption for example in train for caption in example.captions)
    if not (init and about):
        return Vocabulary.learn(captions, str(settings.tokenizer), settings.min_count)
    known = Vocabulary.load(init / VOCABULARY, about.tokenizer)
    # RL cannot learn a word that the model never says, so only XE gets new ones.
    return known if settings.epochs == 0 else known.grown(captions, settings.min_count)
