"""Scores of one caption an image, against references that are processed once."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from kerascap.errors import InputError
from kerascap.metrics.bleu import bleu, bleu_counts
from kerascap.metrics.bootstrap import interval, p_value, resampled_means
from kerascap.metrics.cider import Cider
from kerascap.metrics.endings import dangles
from kerascap.metrics.ngrams import Sentences
from kerascap.metrics.protocols import METRICS, PROTOCOLS, Bootstrap
from kerascap.metrics.rouge import rouge_l
from kerascap.metrics.tutorial import tutorial_words
from kerascap.text import tokenize

Captions = Sequence[str]
Runs = Captions | Sequence[Captions]  # one run's captions, or those of several seeds


class Difference(TypedDict):
    a: float
    b: float
    difference: float  # b - a
    interval: list[float]
    p_value: float


class Scorer:
    """`references[i]` holds image i's captions; every method takes captions in that order.

    The `tutorial` protocol defines BLEU alone, so the other figures are always `coco`'s.
    """

    def __init__(self, references: Sequence[Sequence[str]], protocol: str = "coco") -> None:
        if protocol not in PROTOCOLS:
            raise InputError(f"Unknown protocol {protocol!r}: choose {' or '.join(PROTOCOLS)}.")
        if not len(references) or any(isinstance(r, str) or not len(r) for r in references):
            raise InputError("Scoring needs a list of one or more references for each image.")
        self.protocol = protocol
        self._words = [[tokenize(text) for text in group] for group in references]
        self._references = self._bleu_references = Sentences.grouped(self._words)
        self.cider = Cider(self._references)
        if protocol == "tutorial":
            words = [[tutorial_words(text) for text in group] for group in references]
            self._bleu_references = Sentences.grouped(words)

    def __len__(self) -> int:
        return len(self._words)

    def score(self, captions: Captions) -> dict[str, float]:
        """The METRICS, `mean_length` in words, and the shares `distinct` and `dangling`."""
        sentences = self._sentences(captions)
        scores = _metrics(self._statistics(captions, sentences).mean(axis=0))
        return dict(zip(METRICS, scores.tolist(), strict=True)) | {
            "mean_length": float(sentences.lengths.mean()),
            "distinct": len(set(map(tuple, sentences.words))) / len(self),
            "dangling": sum(map(dangles, sentences.words)) / len(self),
        }

    def cider_per_image(self, captions: Captions) -> np.ndarray:
        return self.cider(self._sentences(captions))

    def intervals(self, runs: Runs, bootstrap: Bootstrap | None = None) -> dict[str, list[float]]:
        """Each metric's 95% interval [low, high]; for several runs, that of their mean."""
        _, draws = self._resample(runs, bootstrap)
        return {name: interval(draws[:, column]) for column, name in enumerate(METRICS)}

    def compare(
        self, a: Runs, b: Runs, bootstrap: Bootstrap | None = None
    ) -> dict[str, Difference]:
        """Each metric's b - a, by paired bootstrap. Several runs count as their mean."""
        score_a, draws_a = self._resample(a, bootstrap)
        score_b, draws_b = self._resample(b, bootstrap)
        return {
            name: Difference(
                a=float(score_a[column]),
                b=float(score_b[column]),
                difference=float(score_b[column] - score_a[column]),
                interval=interval(differences),
                p_value=p_value(differences),
            )
            for column, (name, differences) in enumerate(
                zip(METRICS, (draws_b - draws_a).T, strict=True)
            )
        }

    def _resample(self, runs: Runs, bootstrap: Bootstrap | None) -> tuple[np.ndarray, np.ndarray]:
        """The metrics [metrics] and their draws [resamples, metrics]."""
        several: Sequence = runs if len(runs) and not isinstance(runs[0], str) else [runs]
        rows = np.array([self._statistics(run, self._sentences(run)) for run in several])
        scores = _metrics(rows.mean(axis=1)).mean(axis=0)
        return scores, _metrics(resampled_means(rows, bootstrap or Bootstrap())).mean(axis=1)

    def _sentences(self, captions: Captions) -> Sentences:
        if isinstance(captions, str) or len(captions) != len(self):
            raise InputError(f"Scoring needs a list of {len(self)} captions, one for each image.")
        return Sentences([tokenize(caption) for caption in captions], np.arange(len(self)))

    def _statistics(self, captions: Captions, sentences: Sentences) -> np.ndarray:
        """[images, statistics]: BLEU's counts, then ROUGE-L and CIDEr-D."""
        if self.protocol == "tutorial":
            marked = Sentences([tutorial_words(caption) for caption in captions], sentences.image)
            counts = bleu_counts(marked, self._bleu_references, least_ngrams=1)
        else:
            counts = bleu_counts(sentences, self._bleu_references)
        rouge = list(map(rouge_l, sentences.words, self._words))
        # BLEU takes totals, and `_metrics` is given means.
        return np.column_stack([counts * len(self), rouge, self.cider(sentences)])


def _metrics(means: np.ndarray) -> np.ndarray:
    """METRICS [..., 6] from the statistics' means over images [..., statistics]."""
    return np.concatenate([bleu(means[..., :-2]), means[..., -2:]], axis=-1)
