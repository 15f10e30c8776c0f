"""What `score`, `evaluate` and `compare` say about captions of one split, ready for JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from kerascap._support.console import warn
from kerascap._support.version import __version__
from kerascap.metrics.floor import constant_caption
from kerascap.metrics.meteor import MeteorUnavailable
from kerascap.metrics.meteor import meteor as official_meteor
from kerascap.metrics.protocols import METRICS, Bootstrap
from kerascap.metrics.references import References, examples_of
from kerascap.metrics.scorer import Runs, Scorer

FEW_IMAGES = 30


def signature(protocol: str, split: str, search: str) -> str:
    """What must be equal for two scores to be comparable."""
    return f"protocol:{protocol}|split:{split}|search:{search}|version:{__version__}"


def score_report(
    captions: Sequence[str],
    data: References,
    split: str,
    protocol: str = "coco",
    search: str = "unknown",
    meteor: bool = False,
) -> dict[str, Any]:
    """The scores of `captions`, given in the order of `data.split(split)`, and what goes beside.

    Its `warnings` are also shown on standard error.
    """
    references = [example.captions for example in examples_of(data, split)]
    scorer = Scorer(references, protocol)
    report: dict[str, Any] = scorer.score(captions)
    warnings = _size_warnings(len(scorer))
    if empty := sum(not caption.strip() for caption in captions):
        warnings.append(f"{empty} of the {len(scorer)} captions are empty, and score 0.")
    if meteor:
        try:
            report["meteor"] = official_meteor(captions, references)
        except MeteorUnavailable as reason:
            report["meteor"] = None
            warnings.append(f"METEOR was skipped. {reason}.")
    report["floor"] = _floor(scorer, data)
    return report | _footer(len(scorer), signature(protocol, split, search), warnings)


def compare_report(
    a: Runs,
    b: Runs,
    data: References,
    split: str,
    protocol: str = "coco",
    bootstrap: Bootstrap | None = None,
) -> dict[str, Any]:
    """`Scorer.compare` on a split, with the settings that repeat it."""
    bootstrap = bootstrap or Bootstrap()
    scorer = Scorer([example.captions for example in examples_of(data, split)], protocol)
    return {
        **scorer.compare(a, b, bootstrap),
        **asdict(bootstrap),
        **_footer(len(scorer), signature(protocol, split, "unknown"), _size_warnings(len(scorer))),
    }


def _floor(scorer: Scorer, data: References) -> dict[str, Any] | None:
    training = [example.captions for example in data.examples if example.split == "train"]
    if not training:
        return None
    caption = constant_caption(training)
    scores = scorer.score([caption] * len(scorer))
    return {"caption": caption} | {name: scores[name] for name in METRICS}


def _size_warnings(images: int) -> list[str]:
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


def _footer(images: int, signed: str, warnings: list[str]) -> dict[str, Any]:
    for warning in warnings:
        warn(warning)
    return {"images": images, "signature": signed, "warnings": warnings}
