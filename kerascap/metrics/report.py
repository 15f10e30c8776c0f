"""What `score`, `evaluate` and `compare` say about captions of one split, ready for JSON."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np

from kerascap._support.console import warn
from kerascap._support.version import __version__
from kerascap.data.caption_set import LEFT_OUT, CaptionSet, Example
from kerascap.errors import InputError
from kerascap.metrics.bootstrap import estimate, mean_estimate, paired_differences
from kerascap.metrics.chair import Objects, chair
from kerascap.metrics.floor import constant_caption
from kerascap.metrics.meteor import MeteorUnavailable
from kerascap.metrics.meteor import meteor as official_meteor
from kerascap.metrics.protocols import CHAIR, METRICS, SIGLIP, Bootstrap
from kerascap.metrics.punctuation import counted_marks
from kerascap.metrics.scorer import Runs, Scorer, check_count, each_run, tokenizer_of, wording
from kerascap.metrics.segmentation import unit_of

PhotoScorer = Callable[[Sequence[Example], Sequence[str]], np.ndarray]  # a score for each image
FEW_IMAGES = 30
_ENGLISH = frozenset(["the", "of", "with", "and", "is", "are", "on", "to", "at"])


def signature(protocol: str, split: str, search: str) -> str:
    """What must be equal for two scores to be comparable."""
    return f"protocol:{protocol}|split:{split}|search:{search}|version:{__version__}"


def score_report(
    captions: Sequence[str],
    data: CaptionSet,
    split: str,
    protocol: str = "coco",
    search: str = "unknown",
    meteor: bool = False,
    objects: Objects | None = None,
    siglip: PhotoScorer | None = None,
) -> dict[str, Any]:
    """The scores of `captions`, given in the order of `data.split(split)`, and what goes beside.

    With `siglip`, the images need no references. Its `warnings` are also shown on standard error.
    """
    examples = data.split(split)
    references = [example.captions for example in examples]
    check_count(captions, len(examples))
    scorer = _scorer(references, protocol, siglip, objects or meteor)
    report: dict[str, Any] = (
        scorer.score(captions) if scorer else wording(list(map(tokenizer_of(protocol), captions)))
    )
    if siglip:
        report[SIGLIP] = float(siglip(examples, captions).mean())
    if objects:
        counts = objects.counts(captions, list(map(objects.present, examples)))
        report |= dict(zip(CHAIR, chair(counts.mean(axis=0)).tolist(), strict=True))
    warnings = _size_warnings(examples) + _mark_warnings([captions, *references], protocol)
    if empty := sum(not caption.strip() for caption in captions):
        warnings.append(f"{empty} of the {len(examples)} captions are empty, and score 0.")
    if meteor:
        try:
            report["meteor"] = official_meteor(captions, references)
            if not _looks_english(references):
                warnings.append("METEOR is for English only, and these references do not look it.")
        except MeteorUnavailable as reason:
            report["meteor"] = None
            warnings.append(f"METEOR was skipped. {reason}.")
    if scorer:
        report["floor"] = floor = _floor(scorer, data)
        if floor and siglip:
            floor[SIGLIP] = float(siglip(examples, [floor["caption"]] * len(examples)).mean())
    report["unit"] = unit_of(chain(captions, *references), protocol)
    return report | _footer(data, split, signature(protocol, split, search), warnings)


def compare_report(
    a: Runs,
    b: Runs,
    data: CaptionSet,
    split: str,
    protocol: str = "coco",
    bootstrap: Bootstrap | None = None,
    objects: Objects | None = None,
    siglip: PhotoScorer | None = None,
) -> dict[str, Any]:
    """`Scorer.compare` on a split, with the seed and resamples that repeat it."""
    bootstrap = bootstrap or Bootstrap()
    examples = data.split(split)
    references = [example.captions for example in examples]
    for run in (*each_run(a), *each_run(b)):
        check_count(run, len(examples))
    scorer = _scorer(references, protocol, siglip, objects)
    differences = scorer.compare(a, b, bootstrap) if scorer else {}
    if siglip:
        scores = ([siglip(examples, run) for run in each_run(x)] for x in (a, b))
        differences |= paired_differences([SIGLIP], *(mean_estimate(x, bootstrap) for x in scores))
    if objects:
        present = list(map(objects.present, examples))
        counts = (np.array([objects.counts(run, present) for run in each_run(x)]) for x in (a, b))
        estimates = (estimate(rows, chair, bootstrap) for rows in counts)
        differences |= paired_differences(CHAIR, *estimates)
    texts = [*each_run(a), *each_run(b), *references]
    warnings = _size_warnings(examples) + _mark_warnings(texts, protocol)
    footer = _footer(data, split, signature(protocol, split, "unknown"), warnings)
    return {**differences, **asdict(bootstrap), "unit": unit_of(chain(*texts), protocol), **footer}


def _scorer(
    references: Sequence[Sequence[str]], protocol: str, siglip: object, others: object
) -> Scorer | None:
    """None for photos alone. `others` is whether CHAIR or METEOR is asked for."""
    if any(references) or not siglip:
        return Scorer(references, protocol)
    if others:
        raise InputError("CHAIR and METEOR need references, and these photos have none.")
    return None


def _floor(scorer: Scorer, data: CaptionSet) -> dict[str, Any] | None:
    training = [example.captions for example in data.examples if example.split == "train"]
    if not training:
        return None
    caption = constant_caption(training)
    scores = scorer.score([caption] * len(scorer))
    return {"caption": caption} | {name: scores[name] for name in METRICS}


def _looks_english(references: Sequence[Sequence[str]]) -> bool:
    marked = [bool(_ENGLISH & set(text.lower().split())) for group in references for text in group]
    return sum(marked) >= len(marked) / 3


def _size_warnings(examples: Sequence[Example]) -> list[str]:
    images = len(examples)
    if images < FEW_IMAGES and not examples[0].captions:
        return [f"Only {images} image{'s' * (images > 1)}: the scores are noisy."]
    if images == 1:
        return [
            "Only 1 image: CIDEr weighs words by their rarity across images, so it is always 0."
        ]
    if images < FEW_IMAGES:
        return [
            f"Only {images} images: the scores are noisy, above all CIDEr, which weighs words by "
            "their rarity across the images scored."
        ]
    return []


def _mark_warnings(groups: Sequence[Sequence[str]], protocol: str) -> list[str]:
    marks = {mark for group in groups for text in group for mark in counted_marks(text)}
    if not marks or protocol in ("unicode", "chinese"):
        return []
    return [
        f"Punctuation such as {' '.join(sorted(marks)[:5])} counts as words, as it does in "
        "pycocoevalcap. --protocol unicode drops all punctuation."
    ]


def _footer(data: CaptionSet, split: str, signed: str, warnings: list[str]) -> dict[str, Any]:
    examples = data.split(split)
    if generated := sum(len(example.generated) for example in examples):
        warnings.append(
            f"A model wrote {generated:,} of the references, so scores may be too high."
        )
    for warning in warnings:
        warn(warning)
    left_out = dict.fromkeys(LEFT_OUT, 0) | data.left_out
    return {
        "images": len(examples),
        "left_out": left_out,
        "signature": signed,
        "warnings": warnings,
    }
