"""Captioning a split with each run's models, and scoring what they say."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from kerascap.console import say
from kerascap.data import CaptionSet, DataSource, Example, checked_data
from kerascap.decoding import Search
from kerascap.evaluation import open_captioner
from kerascap.gaze import Glance, gaze, has_gaze
from kerascap.metrics import Scorer, score_report
from kerascap.metrics.results import examples_of
from kerascap.metrics.scorer import Difference
from kerascap.metrics.settings import ALL
from kerascap.reports.subjects import Checkpoint, Request, Subject
from kerascap.startup import start_tensorflow
from kerascap.text import tokenize
from kerascap.training.run_folder import RunState

_WORDS_SHOWN = 6
_SEEN = {
    "train": "The model was trained on these images, so the scores are too high.",
    "val": "These images also chose the best epoch, so the scores are a little high.",
    ALL: "The training images are among these, so the scores are too high.",
}


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's captions of a split. `ciders` has one score an image.

    `glances` gives an image's, by its number, if the model attends to a grid.
    """

    checkpoint: Checkpoint
    captions: list[str]
    scores: dict[str, float]
    intervals: dict[str, list[float]]
    ciders: np.ndarray
    glances: Callable[[int], list[Glance]] | None = None

    @property
    def words(self) -> Counter[str]:
        return Counter(word for caption in self.captions for word in tokenize(caption))

    @property
    def commonest(self) -> tuple[str, int]:
        return Counter(self.captions).most_common(1)[0]


@dataclass(eq=False)
class Findings:
    """All that the page says of one run.

    Attributes:
        models: none, one, or those before and after RL.
        change: after RL less before, for each metric.
        floor: the scores of one constant caption, and that `caption`.
    """

    subject: Subject
    state: RunState
    notes: list[str]
    split: str = ""
    examples: Sequence[Example] = ()
    search: Search | None = None
    models: list[Scored] = field(default_factory=list)
    change: dict[str, Difference] | None = None
    floor: dict[str, Any] | None = None
    signature: str = ""

    @property
    def kept(self) -> Scored:
        return next(model for model in self.models if model.checkpoint.kept)

    def word_shifts(self) -> list[list[tuple[str, int, int]]]:
        """The words whose counts RL raised most, then lowered most: (word, before, after)."""
        before, after = (model.words for model in self.models)
        return [
            [(word, before[word], after[word]) for word, _ in shift.most_common(_WORDS_SHOWN)]
            for shift in (after - before, before - after)
        ]


@dataclass(frozen=True)
class Group:
    """Runs scored on the same images. `leads` has each one's CIDEr less the first's."""

    runs: list[Findings]
    leads: list[Difference | None]


def gather(subjects: Sequence[Subject], request: Request) -> list[Findings]:
    """All the data is read first, so that a fault in the last run's is found before any work."""
    read = cache(_read)
    splits = [read(subject.source, request.split) for subject in subjects]
    start_tensorflow()
    return [
        _findings(subject, data, split, request)
        for subject, (data, split) in zip(subjects, splits, strict=True)
    ]


def comparable_groups(runs: Sequence[Findings]) -> list[Group]:
    alike: dict[tuple, list[Findings]] = {}
    for run in runs:
        if run.models:
            alike.setdefault(tuple((e.name, e.captions) for e in run.examples), []).append(run)
    groups = []
    for first, *others in alike.values():
        leads: list[Difference | None] = [None]
        if others:
            scorer = Scorer([example.captions for example in first.examples])
            leads += [scorer.compare(first.kept.captions, r.kept.captions)["cider"] for r in others]
        groups.append(Group([first, *others], leads))
    return groups


def _read(source: DataSource, split: str | None) -> tuple[CaptionSet, str]:
    # The validation split is always checked: it shows whether this is still the run's data.
    data = checked_data(source, None if split == ALL else ["val", split or "test"])
    split = split or ("test" if data.sizes()["test"] else "val")
    examples_of(data, split)
    return data, split


def _glances(
    model: Any, examples: Sequence[Example], captions: list[str], subject: Subject
) -> Callable[[int], list[Glance]] | None:
    from kerascap.features.examples import example_features

    spec, file = model.encoder_spec, subject.source.features
    features = example_features(examples, spec, model.encoder_weights, file, or_pooled=True)
    return (lambda image: gaze(model, features[image], captions[image])) if features.grid else None


def _findings(subject: Subject, data: CaptionSet, split: str, request: Request) -> Findings:
    from kerascap.training.corpus import caption_digests

    state, examples = subject.state(), examples_of(data, split)
    run = Findings(subject, state, subject.notes(state), split, examples)
    # Both are opened at once, before a run that is still training can replace one.
    opened = {
        c: open_captioner(c.folder, subject.encoder_weights) for c in subject.checkpoints(state)
    }
    if not opened:
        return run
    scorer = Scorer([example.captions for example in examples])
    for checkpoint, model in opened.items():
        run.search = model.choose_search(request.beam)
        say(f"{subject.name}, {checkpoint.label}: captioning {len(examples):,} {split} images.")
        found = model.describe_examples(examples, subject.source.features, run.search)
        captions = [caption.text for caption in found]
        scores, intervals = scorer.score(captions), scorer.intervals(captions)
        ciders = scorer.cider_per_image(captions)
        glances = _glances(model, examples, captions, subject) if has_gaze(model) else None
        run.models.append(Scored(checkpoint, captions, scores, intervals, ciders, glances))
    if len(run.models) == 2:
        run.change = scorer.compare(run.models[0].captions, run.models[1].captions)

    report = score_report(run.kept.captions, data, split, search=str(run.search))
    run.floor, run.signature = report["floor"], report["signature"]
    run.notes += report["warnings"]
    if subject.settings and split in _SEEN:
        reason = "" if request.split else "The data has no test split, so val is shown. "
        run.notes.append(reason + _SEEN[split])
    digests = caption_digests("validation", [e for e in data.examples if e.split == "val"])
    if any(state.data.get(name, digest) != digest for name, digest in digests.items()):
        run.notes.append(
            "This is not quite the data that the run was trained with: the validation split "
            "differs. If the splits have changed, the model may have been trained on these images."
        )
    if data.problems:
        run.notes.append(f"The data has {data.tally()}. `kerascap check` lists them.")
    return run
