"""Captioning a split with each run's models, and scoring what they say."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from kerascap._support.console import say
from kerascap._support.startup import start_tensorflow
from kerascap.data import CaptionSet, DataSource, Example, checked_data
from kerascap.data.caption_set import ALL, NothingToScore, left_out_notes
from kerascap.data.trained_on import caption_digests
from kerascap.data.unlabelled import lacks_references, photo_set
from kerascap.formats.search import Search
from kerascap.inference.attention_maps import AttentionMap, attention_maps
from kerascap.inference.evaluation import learnt_from
from kerascap.inference.loading import open_model
from kerascap.inference.siglip_score import SiglipScorer, check_photos
from kerascap.metrics import Bootstrap, Scorer, score_report
from kerascap.metrics.bootstrap import Difference, interval, mean_estimate, paired_differences
from kerascap.metrics.protocols import SIGLIP
from kerascap.reports.runs import ReportedRun, Request, ShownModel
from kerascap.runs.run_folder import RunState
from kerascap.text import tokenize

_WORDS_SHOWN = 6


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """One model's captions of a split, and their scores.

    Attributes:
        validated: the search of the validation CIDEr by which the run chose its model.
        captions_under: captions the split with any search, once for each.
        attention_maps: gives those of an image, by its number, if the model attends to a grid.
    """

    shown: ShownModel
    search: Search
    validated: Search
    scorer: Scorer
    captions_under: Callable[[Search], list[str]]
    attention_maps: Callable[[int], list[AttentionMap]] | None = None

    @property
    def captions(self) -> list[str]:
        return self.captions_under(self.search)

    @cached_property
    def scores(self) -> dict[str, float]:
        return self.scorer.score(self.captions)

    @cached_property
    def intervals(self) -> dict[str, list[float]]:
        return self.scorer.intervals(self.captions)

    @cached_property
    def cider_per_image(self) -> np.ndarray:
        return self.scorer.cider_per_image(self.captions)

    @property
    def words(self) -> Counter[str]:
        return Counter(word for caption in self.captions for word in tokenize(caption))

    @property
    def commonest(self) -> tuple[str, int]:
        return Counter(self.captions).most_common(1)[0]


@dataclass(frozen=True)
class SiglipRow:
    """Each model's score and interval by its label, what RL changed, and the floor's score."""

    scores: dict[str, tuple[float, list[float]]]
    change: Difference | None
    floor: float | None


@dataclass(eq=False)
class RunEvaluation:
    """All that the page says of one run.

    Attributes:
        models: none, one, or those before and after RL.
        unscored: in their place where the data has no references, each one's captions by its label.
        floor: the scores of one constant caption, and that `caption`.
        encoder: what its models read, which is not the setting if the features proved foreign.
    """

    reported: ReportedRun
    state: RunState
    notes: list[str]
    split: str = ""
    examples: Sequence[Example] = ()
    models: list[ScoredModel] = field(default_factory=list)
    floor: dict[str, Any] | None = None
    signature: str = ""
    encoder: str = ""
    unscored: dict[str, list[str]] = field(default_factory=dict)
    siglip: SiglipRow | None = None

    @property
    def kept(self) -> ScoredModel:
        return next(model for model in self.models if model.shown.kept)

    def word_shifts(self) -> list[list[tuple[str, int, int]]]:
        """The words whose counts RL raised most, then lowered most: (word, before, after)."""
        before, after = (model.words for model in self.models)
        return [
            [(word, before[word], after[word]) for word, _ in shift.most_common(_WORDS_SHOWN)]
            for shift in (after - before, before - after)
        ]


def evaluate_runs(runs: Sequence[ReportedRun], request: Request) -> list[RunEvaluation]:
    """All the data is read first, so that a fault in the last run's is found before any work."""
    read = cache(_read)
    splits = [read(reported.source, request.split, _learnt_alone(reported)) for reported in runs]
    for data, split in splits if request.siglip else ():
        check_photos(data.split(split))
    start_tensorflow()
    judge = SiglipScorer() if request.siglip else None
    evaluations, pending = [], []
    # What any model learnt from is left out for all, so that their scores can be compared.
    unfair: dict[DataSource, set[str]] = defaultdict(set)
    for reported, (data, split) in zip(runs, splits, strict=True):
        state = reported.state()
        run = RunEvaluation(reported, state, reported.notes(state), split, data.split(split))
        evaluations.append(run)
        # Both are opened at once, before a run that is still training can replace one.
        opened = [
            (open_model(shown.folder, reported.weights, request.trust_code).in_keras(), shown)
            for shown in reported.shown_models(state)
        ]
        if opened and not run.examples[0].captions:
            _caption(run, opened, request.beam)
        elif opened:
            seen = learnt_from(opened[0][0], data, ALL if split == "train" else split)
            unfair[reported.source] |= seen
            pending.append((run, opened, data, seen))
    for run, opened, data, seen in pending:
        try:
            fair = data.for_scoring(run.split, trained_on=unfair[run.reported.source])
        except NothingToScore as error:
            run.notes.append(str(error))
        else:
            _score(run, opened, fair, request.beam)
            run.notes += _data_notes(run, data, seen, request)
    for run in evaluations:
        if judge and (run.models or run.unscored):
            run.siglip = _siglip_row(run, judge)
    return evaluations


def _siglip_row(run: RunEvaluation, judge: SiglipScorer) -> SiglipRow:
    captions = run.unscored or {model.shown.label: model.captions for model in run.models}
    found = [mean_estimate([judge(run.examples, c)], Bootstrap()) for c in captions.values()]
    scores = [(float(score[0]), interval(draws)) for score, draws in found]
    fixed = [run.floor["caption"]] * len(run.examples) if run.floor else None
    return SiglipRow(
        dict(zip(captions, scores, strict=True)),
        paired_differences([SIGLIP], *found)[SIGLIP] if len(found) == 2 else None,
        float(judge(run.examples, fixed).mean()) if fixed else None,
    )


def _learnt_alone(reported: ReportedRun) -> bool:
    """Whether it is a run without captions."""
    scored = any("val_cider" in record for record in reported.state().history)
    return reported.flags.get("epochs") == 0 and not scored


def _read(source: DataSource, split: str | None, photos_do: bool) -> tuple[CaptionSet, str]:
    if photos_do and lacks_references(source):
        return photo_set(source), split or "val"
    # The validation split is always checked: it shows whether this is still the run's data.
    data = checked_data(source, None if split == ALL else ["val", split or "test"])
    split = split or ("test" if data.sizes()["test"] else "val")
    data.split(split)
    return data, split


def _caption(run: RunEvaluation, opened: list[tuple[Any, ShownModel]], beam: int | None) -> None:
    for model, shown in opened:
        found = model.describe_examples(run.examples, None, model.choose_search(beam))
        run.unscored[shown.label] = [caption.text for caption in found]


def _scored(
    model: Any, shown: ShownModel, run: RunEvaluation, scorer: Scorer, search: Search
) -> ScoredModel:
    from kerascap.layers.inputs import split_inputs

    examples, file = run.examples, run.reported.source.features

    @cache
    def caption(search: Search) -> list[str]:
        images = f"{len(examples):,} images of --split {run.split}"
        say(f"{run.reported.name}, {shown.label}: captioning {images} ({search}).")
        return [found.text for found in model.describe_examples(examples, file, search)]

    captions = caption(search)
    validated = model.choose_search(None if "val_search_cider" in shown.record else 1)
    scored = ScoredModel(shown, search, validated, scorer, caption)
    if not model.has_attention_maps:
        return scored
    features = model.features_of(examples, file)

    def maps(image: int) -> list[AttentionMap]:
        return attention_maps(model, features, captions[image], image)

    return replace(scored, attention_maps=maps) if split_inputs(features)[0].grid else scored


def _score(
    run: RunEvaluation, opened: list[tuple[Any, ShownModel]], data: CaptionSet, beam: int | None
) -> None:
    kept = next(model for model, shown in opened if shown.kept)
    run.encoder, run.examples = kept.encoder_spec.name, data.split(run.split)
    scorer = Scorer([example.captions for example in run.examples])
    # One search for both, or a change of search would pass for the work of RL.
    search = kept.choose_search(beam)
    run.models = [_scored(model, shown, run, scorer, search) for model, shown in opened]
    report = score_report(run.kept.captions, data, run.split, search=str(search))
    run.floor, run.signature = report["floor"], report["signature"]
    run.notes += left_out_notes(data.left_out) + report["warnings"]


def _data_notes(
    run: RunEvaluation, data: CaptionSet, seen: set[str], request: Request
) -> Iterator[str]:
    """What makes the scores too high or hard to compare. The model learnt from `seen`."""
    if count := sum(example.name in seen for example in run.examples):
        yield f"The model learnt from {count:,} of these images, so the scores are too high."
    if run.split == "val" and not request.split:
        yield "The data has no test split, so val is shown."
    val = [example for example in data.examples if example.split == "val"]
    if caption_digests("validation", val).items() <= run.state.data.items():
        if run.split in ("val", ALL):
            yield "The validation images chose the best epoch, so their scores are a little high."
    elif run.reported.flags:
        yield "This is not the run's own data: the validation split differs from the curves'."
    if data.problems:
        yield f"The data has {data.tally()}. `kerascap check` lists them."
