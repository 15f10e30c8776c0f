"""Tags as an input of a decoder, in ops that are all TFLite's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from kerascap.features.siglip import SiglipInput
from kerascap.tags.nouns import SHORTLIST, Nouns, shipped_nouns
from kerascap.tags.tagger import checked_count
from kerascap.text import Vocabulary


class TagTokens(SiglipInput):
    """A photo's `count` nearest nouns, the best first, as int32 [count, length].

    Each is the first `length` of its token ids in the decoder's vocabulary, and then padding.
    """

    name = "tags"

    def __init__(self, count: int = 3, length: int = 6) -> None:
        self.shape = (checked_count(count), length)
        self._table: tuple[Vocabulary, np.ndarray] | None = None

    def compute(self, pixels: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
        numbers = nearest_nouns(shipped_nouns(), self.graph_vectors(pixels), self.shape[0])
        return tf.gather(self.table(vocabulary), numbers)

    def read(self, photos: Sequence[Any], size: int, vocabulary: Vocabulary) -> np.ndarray:
        numbers = shipped_nouns().nearest(self.vectors(photos), self.shape[0])
        return self.table(vocabulary)[numbers]

    def table(self, vocabulary: Vocabulary) -> np.ndarray:
        """Every noun's padded token ids, [nouns, length]."""
        if self._table is None or self._table[0] is not vocabulary:
            length, pad = self.shape[1], vocabulary.special.pad
            rows = [vocabulary.encode(word) + [pad] * length for word in shipped_nouns().words]
            self._table = vocabulary, np.array([row[:length] for row in rows], np.int32)
        return self._table[1]


def nearest_nouns(nouns: Nouns, photos: tf.Tensor, count: int) -> tf.Tensor:
    """`Nouns.nearest`: unit vectors [photos, width] to int32 [photos, count]."""
    every, size = tf.constant(nouns.vectors), min(SHORTLIST, len(nouns.words))
    best = tf.math.top_k(tf.matmul(photos, every, transpose_b=True) + nouns.bias, size).indices
    vectors = tf.gather(every, best)
    alike = tf.cast(tf.matmul(vectors, vectors, transpose_b=True) > nouns.alike, tf.float32)
    repeats = tf.reduce_max(alike * np.tri(size, k=-1, dtype=np.float32), axis=2)
    order = tf.math.top_k(-repeats * size - np.arange(size, dtype=np.float32), min(count, size))
    chosen = tf.one_hot(order.indices, size) * tf.cast(best, tf.float32)[:, None]
    return tf.cast(tf.reduce_sum(chosen, axis=2), tf.int32)
