"""From a caption's score, and what the model saw, to the chance that it is right (Platt 1999)."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from kerascap.formats.search import Caption

RIGHT = 0.5  # the CIDEr from which a caption counts as right
UNSURE = 0.5  # the confidence under which a user is told
WORD = 5  # characters, with a space
_RIDGE, _LEAST_WEIGHT = 1.0, 0.01


class Evidence(NamedTuple):
    """What a model makes of an image, whatever its caption.

    Attributes:
        tags: its likeliest nouns, each with its probability.
        tag_reliability: higher if those are nouns of a sort that is seldom wrong.
        familiarity: 1 among the model's training photos, falling to 0 far from them.
    """

    tags: Sequence[tuple[str, float]] = ()
    tag_reliability: float = 0.0
    familiarity: float = 1.0

    @classmethod
    def of(cls, outputs: Mapping[str, Any], text: Callable[[Sequence[int]], str]) -> Self:
        """From a graph's `outputs` for one image, which has only those that its model gives."""
        row = {name: np.asarray(outputs[name])[0].tolist() for name in OUTPUTS if name in outputs}
        tags = zip(map(text, row.pop("tags", [])), row.pop("tag_probabilities", []), strict=True)
        return cls(list(tags), **row)

    def named(self, caption: str) -> float:
        """The probability of the tags that `caption` holds."""
        return sum(probability for tag, probability in self.tags if names(caption, tag))


OUTPUTS = ("tag_probabilities", *Evidence._fields)


def names(caption: str, noun: str) -> bool:
    """Whether it holds `noun` whole, or its plural, in any case and punctuation."""
    caption, noun = (" ".join(re.findall(r"[^\W_]+", text.lower())) for text in (caption, noun))
    return any(f" {noun}{ending} " in f" {caption} " for ending in ("", "s", "es"))


@dataclass(frozen=True)
class Calibration:
    """The weights of a logistic regression."""

    bias: float
    slope: float
    tag_slope: float = 0.0
    reliability_slope: float = 0.0

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, astuple(self))):
            raise ValueError(f"{self} is not finite")

    def logit(self, word_log_prob: Any, named: Any, tag_reliability: Any) -> Any:
        """Of numbers, arrays or tensors."""
        of_tags = self.tag_slope * named + self.reliability_slope * tag_reliability
        return self.bias + self.slope * word_log_prob + of_tags

    @classmethod
    def fit(
        cls, captions: Sequence[Caption], evidence: Sequence[Evidence], right: np.ndarray
    ) -> Self:
        """To validation captions, by Newton's method.

        The ridge keeps it finite when all are right. No slope is negative, so a likelier caption
        is never less sure.
        """
        x = np.array([_features(*pair) for pair in zip(captions, evidence, strict=True)])
        mean, spread = x.mean(axis=0), np.maximum(x.std(axis=0), 0.01)
        inputs = np.column_stack([np.ones(len(x)), (x - mean) / spread])
        weights = np.zeros(inputs.shape[1])
        for _ in range(25):
            p = _sigmoid(inputs @ weights)
            curvature = (inputs.T * p * (1 - p)) @ inputs + _RIDGE * np.eye(len(weights))
            weights += np.linalg.solve(curvature, inputs.T @ (right - p) - _RIDGE * weights)
        slopes = np.maximum(weights[1:], [_LEAST_WEIGHT, 0, 0]) / spread
        return cls(*np.round([weights[0] - slopes @ mean, *slopes], 4).tolist())


def word_log_prob(caption: Caption) -> float:
    """The score for every five characters, which a client finds without a tokenizer."""
    return caption.score * WORD / (len(caption.text) + WORD)


def word_probability(caption: Caption) -> float:
    return min(math.exp(word_log_prob(caption)), 1.0)


def confidence(caption: Caption, evidence: Evidence, calibration: Calibration | None) -> float:
    """Without a calibration it is the probability of an average word, and only ranks captions."""
    if calibration is None:
        return evidence.familiarity * word_probability(caption)
    return evidence.familiarity * float(_sigmoid(calibration.logit(*_features(caption, evidence))))


def _features(caption: Caption, evidence: Evidence) -> tuple[float, float, float]:
    return word_log_prob(caption), evidence.named(caption.text), evidence.tag_reliability


def _sigmoid(x: Any) -> Any:
    return (1 + np.tanh(x / 2)) / 2
