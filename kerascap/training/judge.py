"""Scoring held-out captions by a reward that needs no references, so that gaming it cannot win.

Such a reward pays for a list of nouns as for a sentence. The model that RL started from does not,
so each caption is held against that model's own caption of the photo.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kerascap.features.batches import Batch, TrainingSet
from kerascap.inference.captioner import Captioner
from kerascap.layers.inputs import with_inputs
from kerascap.metrics.endings import dangles, repeats
from kerascap.rewards.reward import Reward, per_step
from kerascap.text import tokenize

_ODD = 1.5  # nats a token, by which a caption may be less likely than the start's own
_FAULTY = 0.15  # the share of captions that may have a fault that the start's has not
_LENGTH = 1.5  # the factor by which their mean length may rise or fall
_IMAGES_AT_ONCE = 8


class Verdict(NamedTuple):
    """Against the start's captions. Each array is [images].

    Attributes:
        gains: in the reward.
        drifts: the nats by which the start finds a caption less likely than its own, or 0.
        faulty: it repeats itself, is cut short or is far less likely, and the start's is not.
        scores: the gain, or none if it is faulty, less the price of the drift.
        disqualified: many are faulty, or their length has changed too much.
    """

    gains: np.ndarray
    drifts: np.ndarray
    faulty: np.ndarray
    scores: np.ndarray
    disqualified: bool

    @property
    def score(self) -> float:
        """What chooses among candidates. The start's is 0."""
        return -np.inf if self.disqualified else float(self.scores.mean())


class _Reading(NamedTuple):
    rewards: np.ndarray
    log_probs: np.ndarray
    lengths: np.ndarray
    faults: np.ndarray


class Judge:
    """Args:
    start: the model that RL starts from, with its search. It must not be the one that learns.
    photos: the held-out images, with the inputs that the decoder and `reward` need.
    price: of a nat of drift, in the reward's units.
    """

    def __init__(self, start: Captioner, photos: TrainingSet, reward: Reward, price: float) -> None:
        self.start, self.photos, self.reward, self.price = start, photos, reward, price
        self._batches = photos.stream(_IMAGES_AT_ONCE, 0).take(photos.steps(_IMAGES_AT_ONCE))
        tokens = tf.TensorSpec([None, 1, start.search.max_length], tf.int32)
        self._graph = tf.function(self._measured, [self._batches.element_spec, tokens])

    def __call__(self, captions: Sequence[str]) -> Verdict:
        ours, theirs = self._read(captions), self._at_start
        odd = theirs.log_probs / theirs.lengths - ours.log_probs / ours.lengths > _ODD
        faulty = odd | (ours.faults & ~theirs.faults).any(axis=1)
        gains = ours.rewards - theirs.rewards
        drifts = np.maximum(theirs.log_probs - ours.log_probs, 0)
        scores = np.where(faulty, np.minimum(gains, 0), gains) - self.price * drifts
        in_length = 1 / _LENGTH <= ours.lengths.mean() / theirs.lengths.mean() <= _LENGTH
        return Verdict(
            gains, drifts, faulty, scores, bool(faulty.mean() > _FAULTY or not in_length)
        )

    @cached_property
    def _at_start(self) -> _Reading:
        found = self.start.describe_features(with_inputs(self.photos.features, self.photos.inputs))
        return self._read([caption.text for caption in found])

    def _read(self, captions: Sequence[str]) -> _Reading:
        vocabulary, limit = self.start.vocabulary, self.start.search.max_length
        tokens = np.full((len(captions), 1, limit), vocabulary.special.pad, np.int32)
        lengths, faults = [], []
        for row, text in zip(tokens, captions, strict=True):
            ids, words = [*vocabulary.encode(text), vocabulary.special.end], tokenize(text)
            row[0, : len(ids)] = ids[:limit]
            lengths.append(min(len(ids), limit))
            faults.append(
                (repeats(words), _repeats_a_pair(words), dangles(words) or len(ids) > limit)
            )
        measures = np.empty((2, len(captions)))
        for batch in self._batches:
            images = batch.images.numpy()
            measures[:, images] = self._graph(batch, tokens[images])
        return _Reading(measures[0], measures[1], np.array(lengths), np.array(faults))

    def _measured(self, batch: Batch, tokens: tf.Tensor) -> tf.Tensor:
        """The rewards, and the log-probabilities under the start: [2, images]."""
        decoder = self.start.decoder
        rewards = per_step(self.reward(tokens, batch), tokens, batch.special)
        log_probs = decoder.log_probs(batch.features_for(decoder), tokens)
        return tf.reduce_sum([rewards, log_probs], axis=[2, 3])


def _repeats_a_pair(words: Sequence[str]) -> bool:
    """As "a red car next to a red bus" does not, but "a red car with red car doors" does."""
    pairs = [pair for pair in pairwise(words) if min(map(len, pair)) > 2 and "the" not in pair]
    return len(set(pairs)) < len(pairs)
