"""From a caption's score to the chance that it is right (Platt 1999)."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np

from kerascap.formats.search import Caption

RIGHT = 0.5  # the CIDEr from which a caption counts as right
UNSURE = 0.5  # the confidence under which a user is told
_WORD = 5  # characters, with a space
_RIDGE = 1.0


@dataclass(frozen=True)
class Calibration:
    """confidence = sigmoid(bias + slope * `word_log_prob`)."""

    bias: float
    slope: float

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, astuple(self))):
            raise ValueError(f"{self} is not finite")

    @classmethod
    def fit(cls, captions: Sequence[Caption], cider: np.ndarray) -> Self:
        """Logistic regression on validation captions and their CIDEr, by Newton's method.

        The ridge keeps it finite when all are right, and a likelier caption is never less sure.
        """
        x = np.array([word_log_prob(caption) for caption in captions])
        mean, spread = x.mean(), max(x.std(), 0.01)
        inputs, weights = np.stack([np.ones_like(x), (x - mean) / spread], axis=1), np.zeros(2)
        for _ in range(25):
            p = _sigmoid(inputs @ weights)
            curvature = (inputs.T * p * (1 - p)) @ inputs + _RIDGE * np.eye(2)
            gradient = inputs.T @ ((cider >= RIGHT) - p) - _RIDGE * weights
            weights += np.linalg.solve(curvature, gradient)
        slope = max(weights[1], 0.01) / spread
        return cls(round(float(weights[0] - slope * mean), 4), round(float(slope), 4))


def word_log_prob(caption: Caption) -> float:
    """The score for every five characters, which a client finds without a tokenizer."""
    return caption.score * _WORD / (len(caption.text) + _WORD)


def word_probability(caption: Caption) -> float:
    return min(math.exp(word_log_prob(caption)), 1.0)


def confidence(caption: Caption, calibration: Calibration | None) -> float:
    """Without a calibration it is the probability of an average word, and only ranks captions."""
    if calibration is None:
        return word_probability(caption)
    return float(_sigmoid(np.array(calibration.bias + calibration.slope * word_log_prob(caption))))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2
