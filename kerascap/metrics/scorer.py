"""Scores of one caption an image, against references that are processed once."""

from collections.abc import Callable, Sequence

import numpy as np

from kerascap.errors import InputError
from kerascap.metrics.bleu import bleu, bleu_counts
from kerascap.metrics.bootstrap import Difference, Estimate, estimate, interval, paired_differences
from kerascap.metrics.cider import Cider
from kerascap.metrics.endings import dangles, repeats
from kerascap.metrics.ngrams import Sentences, Words
from kerascap.metrics.protocols import METRICS, PROTOCOLS, Bootstrap
from kerascap.metrics.punctuation import unicode_words
from kerascap.metrics.rouge import rouge_l
from kerascap.metrics.segmentation import chinese_words
from kerascap.metrics.tutorial import tutorial_words
from kerascap.text import tokenize

Captions = Sequence[str]
Runs = Captions | Sequence[Captions]  # one run's captions, or those of several seeds


def each_run(runs: Runs) -> Sequence[Captions]:
    several: Sequence = runs if len(runs) and not isinstance(runs[0], str) else [runs]
    return several


def tokenizer_of(protocol: str) -> Callable[[str], Words]:
    if protocol not in PROTOCOLS:
        raise InputError(f"Unknown protocol {protocol!r}: choose {' or '.join(PROTOCOLS)}.")
    return {"unicode": unicode_words, "chinese": chinese_words}.get(protocol, tokenize)


def check_count(captions: Captions, images: int) -> None:
    if isinstance(captions, str) or len(captions) != images:
        raise InputError(f"Scoring needs a list of {images} captions, one for each image.")


def wording(captions: Sequence[Words]) -> dict[str, float]:
    """What can be said of captions without their references."""
    return {
        "mean_length": sum(map(len, captions)) / len(captions),
        "distinct": len(set(map(tuple, captions))) / len(captions),
        "dangling": sum(map(dangles, captions)) / len(captions),
        "repeats": sum(map(repeats, captions)) / len(captions),
    }


class Scorer:
    """`references[i]` holds image i's captions; every method takes captions in that order.

    The `tutorial` protocol defines BLEU alone, so its other figures are `coco`'s.
    """

    def __init__(self, references: Sequence[Sequence[str]], protocol: str = "coco") -> None:
        self._tokenize = tokenizer_of(protocol)
        if not len(references) or any(isinstance(r, str) or not len(r) for r in references):
            raise InputError("Scoring needs a list of one or more references for each image.")
        self.protocol = protocol
        self._words = [[self._tokenize(text) for text in group] for group in references]
        self._references = self._bleu_references = Sentences.grouped(self._words)
        self.cider = Cider(self._references)
        if protocol == "tutorial":
            words = [[tutorial_words(text) for text in group] for group in references]
            self._bleu_references = Sentences.grouped(words)

    def __len__(self) -> int:
        return len(self._words)

    def score(self, captions: Captions) -> dict[str, float]:
        """The METRICS, `mean_length` in words, and the shares `distinct`, `dangling`, `repeats`."""
        sentences = self._sentences(captions)
        scores = _metrics(self._statistics(captions, sentences).mean(axis=0))
        return dict(zip(METRICS, scores.tolist(), strict=True)) | wording(sentences.words)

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
        return paired_differences(METRICS, *(self._resample(runs, bootstrap) for runs in (a, b)))

    def _resample(self, runs: Runs, bootstrap: Bootstrap | None) -> Estimate:
        rows = np.array([self._statistics(run, self._sentences(run)) for run in each_run(runs)])
        return estimate(rows, _metrics, bootstrap or Bootstrap())

    def _sentences(self, captions: Captions) -> Sentences:
        check_count(captions, len(self))
        return Sentences(list(map(self._tokenize, captions)), np.arange(len(self)))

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
