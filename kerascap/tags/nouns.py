"""Nouns with their SigLIP vectors, and which of them are nearest to a photo, in NumPy."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from kerascap.formats.calibration import Evidence

MAX_TAGS = 50
SHORTLIST = 200  # the best nouns, among which distinct ones are picked
WORDS, VECTORS = Path(__file__).with_name("nouns.txt"), Path(__file__).with_name("nouns.npz")
SCALE, LIKELY = 60.0, 10  # from scores to logits; the nouns that the confidence looks for
_ALIKE = 0.75


@dataclass(frozen=True, eq=False)
class Nouns:
    """A photo's score for each of `words` is `photo @ vectors.T + bias`.

    Attributes:
        vectors: unit vectors [nouns, width]. The shipped ones have their mean taken out.
        alike: a noun whose cosine with a better one is above this only repeats it, and comes last.
        reliability: how much more often than usual each is right, when it is the nearest.
    """

    words: tuple[str, ...]
    vectors: np.ndarray
    bias: np.ndarray
    alike: float = np.inf
    reliability: np.ndarray | float = 0.0

    def nearest(self, photos: np.ndarray, count: int) -> np.ndarray:
        """Unit vectors [photos, width] to the nouns' numbers [photos, count], the best first.

        `inputs.nearest_nouns` is the same in TensorFlow ops.
        """
        found = np.empty((len(photos), min(count, len(self.words))), np.int32)
        for row, photo in zip(found, photos, strict=True):
            best = np.argsort(-self._scores(photo), kind="stable")[:SHORTLIST]
            vectors = self.vectors[best]
            repeats = np.tril(_cosines(vectors, vectors) > self.alike, -1).any(axis=1)
            row[:] = best[np.argsort(repeats, kind="stable")[:count]]
        return found

    def probabilities(self, photos: np.ndarray) -> np.ndarray:
        """Unit vectors [..., width] to a softmax [..., nouns]."""
        scores = self._scores(photos)
        weights = np.exp(SCALE * (scores - scores.max(axis=-1, keepdims=True)))
        return weights / weights.sum(axis=-1, keepdims=True)

    def evidence(self, photo: np.ndarray) -> Evidence:
        """Of one unit vector. `layers.tags.tag_evidence` is the same in TensorFlow ops."""
        probabilities = self.probabilities(photo)
        best = np.argsort(-probabilities, kind="stable")[:LIKELY]
        tags = [(self.words[n], float(probabilities[n])) for n in best]
        return Evidence(tags, float(np.sum(probabilities * self.reliability)))

    def _scores(self, photos: np.ndarray) -> np.ndarray:
        return _cosines(photos, self.vectors) + self.bias


def _cosines(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`some @ others.T`. After that, BLAS's threads would spin on the cores that LiteRT needs."""
    return np.einsum("...w,nw->...n", some, others)


@cache
def shipped_nouns() -> Nouns:
    """As `benchmarks.nouns` wrote them: each coordinate is an int8 number of steps."""
    with np.load(VECTORS) as stored:
        vectors = stored["steps"] * stored["step"]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        words = tuple(WORDS.read_text("utf-8").splitlines())
        return Nouns(words, vectors, stored["bias"], _ALIKE, stored["reliability"])
