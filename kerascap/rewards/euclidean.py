"""Our reading of Yang and Cheng's Euclidean reward."""

from typing import Self

import numpy as np
import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.layers.tokens import caption_weights
from kerascap.rewards.reward import RewardContext, last_step, pay_for_best_reference
from kerascap.text.special import DEFAULT_IDS, SpecialIds

_FARTHEST = 2.0


class EuclideanReward:
    """Per step, minus the distance between the sample so far and the reference; over max length.

    A text is the sum of its words' unit vectors, scaled to length 1. A finished caption goes on
    paying its last distance until the last step, and an empty one pays the largest, so stopping
    early saves nothing.

    Args:
        embeddings: [vocabulary, width], copied and frozen; usually the XE decoder's.
    """

    def __init__(self, embeddings: np.ndarray, special: SpecialIds = DEFAULT_IDS) -> None:
        vectors = np.array(embeddings, np.float32)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        vectors[[*special.banned, special.end]] = 0
        self._vectors = tf.constant(vectors)

    @classmethod
    def for_training(cls, context: RewardContext) -> Self:
        return cls(context.decoder.word_vectors(), context.decoder.special)

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        ours, theirs = (
            self._words(tokens, batch.special) for tokens in (samples, batch.references)
        )
        so_far = tf.math.l2_normalize(tf.cumsum(ours, axis=2), axis=-1)
        whole = tf.math.l2_normalize(tf.reduce_sum(theirs, axis=2), axis=-1)
        cosines = tf.einsum("istw,irw->isrt", so_far, whole)
        empty = tf.reduce_all(so_far == 0, axis=-1)[:, :, None]
        distances = tf.where(empty, _FARTHEST, tf.sqrt(tf.maximum(2 - 2 * cosines, 0.0)))

        weights = caption_weights(samples, batch.special)
        steps_left = tf.reduce_sum(1 - weights, axis=2, keepdims=True)
        time = tf.cast(tf.shape(samples)[2], tf.float32)
        shares = (weights + steps_left * last_step(samples, batch.special)) / time
        return pay_for_best_reference(distances * shares[:, :, None], batch)

    def _words(self, tokens: tf.Tensor, special: SpecialIds) -> tf.Tensor:
        known = tf.where(tokens < len(self._vectors), tokens, special.unknown)
        return tf.gather(self._vectors, known) * caption_weights(tokens, special)[..., None]
