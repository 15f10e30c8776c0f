"""The caption to give every image without looking at it: the floor that a model must clear."""

from collections.abc import Sequence
from math import ceil

from kerascap.metrics.protocols import METRICS
from kerascap.metrics.scorer import Scorer

_IMAGES = 1000
_SHORTLIST = 12


def constant_caption(references: Sequence[Sequence[str]]) -> str:
    """The caption of these (training) images that scores best on all of them, by a quick search.

    The most typical captions of an even sample of the images are scored against that sample, and
    the highest sum of the metrics wins.
    """
    sample = references[:: ceil(len(references) / _IMAGES)]
    scorer = Scorer(sample)
    texts = [text for group in sample for text in group]
    ranked = (-scorer.cider.typicality()).argsort(kind="stable")
    shortlist = list(dict.fromkeys(" ".join(texts[index].split()) for index in ranked))[:_SHORTLIST]

    def merit(caption: str) -> float:
        scores = scorer.score([caption] * len(sample))
        return sum(scores[name] for name in METRICS)

    return max(shortlist, key=merit)
