"""Captioning a split with each run's models, and scoring what they say."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from kerascap._support.console import say
from kerascap._support.startup import start_tensorflow
from kerascap.data import CaptionSet, DataSource, Example, checked_data
from kerascap.formats.search import Search
from kerascap.inference.attention_maps import AttentionMap, attention_maps, has_attention_maps
from kerascap.inference.loading import open_captioner
from kerascap.metrics import Scorer, score_report
from kerascap.metrics.protocols import ALL
from kerascap.metrics.references import examples_of
from kerascap.metrics.scorer import Difference
from kerascap.reports.runs import ReportedRun, Request, ShownModel
from kerascap.runs.run_folder import RunState
from kerascap.text import tokenize

_WORDS_SHOWN = 6
_SEEN = {
    "train": "The model was trained on these images, so the scores are too high.",
    "val": "These images also chose the best epoch, so the scores are a little high.",
    ALL: "The training images are among these, so the scores are too high.",
}


@dataclass(frozen=True, eq=False)
class Scored:
    """One model's captions of a split. `ciders` has one score an image.

    `maps` gives an image's attention maps, by its number, if the model attends to a grid.
    """

    checkpoint: ShownModel
    captions: list[str]
    scores: dict[str, float]
    intervals: dict[str, list[float]]
    ciders: np.ndarray
    maps: Callable[[int], list[AttentionMap]] | None = None

    @property
    def words(self) -> Counter[str]:
        return Counter(word for caption in self.captions for word in tokenize(caption))

    @property
    def commonest(self) -> tuple[str, int]:
        return Counter(self.captions).most_common(1)[0]


@dataclass(eq=False)
class RunEvaluation:
    """All that the page says of one run.

    Attributes:
        models: none, one, or those before and after RL.
        change: after RL less before, for each metric.
        floor: the scores of one constant caption, and that `caption`.
    """

    reported: ReportedRun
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

    runs: list[RunEvaluation]
    leads: list[Difference | None]


def gather(inputs: Sequence[ReportedRun], request: Request) -> list[RunEvaluation]:
    """All the data is read first, so that a fault in the last run's is found before any work."""
    read = cache(_read)
    splits = [read(reported.source, request.split) for reported in inputs]
    start_tensorflow()
    return [
        _evaluation(reported, data, split, request)
        for reported, (data, split) in zip(inputs, splits, strict=True)
    ]


def comparable_groups(runs: Sequence[RunEvaluation]) -> list[Group]:
    alike: dict[tuple, list[RunEvaluation]] = {}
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


def _attention_maps(
    model: Any, examples: Sequence[Example], captions: list[str], reported: ReportedRun
) -> Callable[[int], list[AttentionMap]] | None:
    from kerascap.features.examples import example_features

    spec, file = model.encoder_spec, reported.source.features
    features = example_features(examples, spec, model.encoder_weights, file, or_pooled=True)
    return (
        (lambda image: attention_maps(model, features[image], captions[image]))
        if features.grid
        else None
    )


def _evaluation(
    reported: ReportedRun, data: CaptionSet, split: str, request: Request
) -> RunEvaluation:
    from kerascap.runs.corpus import caption_digests

    state, examples = reported.state(), examples_of(data, split)
    run = RunEvaluation(reported, state, reported.notes(state), split, examples)
    # Both are opened at once, before a run that is still training can replace one.
    opened = {
        c: open_captioner(c.folder, reported.encoder_weights) for c in reported.checkpoints(state)
    }
    if not opened:
        return run
    scorer = Scorer([example.captions for example in examples])
    for checkpoint, model in opened.items():
        run.search = model.choose_search(request.beam)
        say(f"{reported.name}, {checkpoint.label}: captioning {len(examples):,} {split} images.")
        found = model.describe_examples(examples, reported.source.features, run.search)
        captions = [caption.text for caption in found]
        scores, intervals = scorer.score(captions), scorer.intervals(captions)
        ciders = scorer.cider_per_image(captions)
        maps = (
            _attention_maps(model, examples, captions, reported)
            if has_attention_maps(model)
            else None
        )
        run.models.append(Scored(checkpoint, captions, scores, intervals, ciders, maps))
    if len(run.models) == 2:
        run.change = scorer.compare(run.models[0].captions, run.models[1].captions)

    report = score_report(run.kept.captions, data, split, search=str(run.search))
    run.floor, run.signature = report["floor"], report["signature"]
    run.notes += report["warnings"]
    if reported.settings and split in _SEEN:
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
