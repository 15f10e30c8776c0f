"""A reward for naming what SigLIP sees in the photo. It needs no reference."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.layers.tokens import lower_case
from kerascap.rewards.siglip import SiglipTerm
from kerascap.tags.inputs import nearest_nouns
from kerascap.tags.nouns import shipped_nouns

_TAGS, _MOST_WORDS = 5, 4
_ALIKE = 0.4  # the cosine of two nouns: 6% of COCO's captions name two tags that are more alike


@keras.saving.register_keras_serializable("kerascap")
class TagsReward(SiglipTerm):
    """1 / k if the nearest noun that a caption names is the photo's k-th, for k up to 5.

    Tags are rival guesses, and a model that is paid for each learns to write "a revolver and a
    gun". So only one noun pays, and a caption that names two like ones as two things gets -1.
    """

    def __init__(self, pieces: Sequence[bytes]) -> None:
        super().__init__(pieces)
        self._nouns = _words(tf.constant(shipped_nouns().words)).to_tensor()
        self._vectors = tf.constant(shipped_nouns().vectors, tf.float32)

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        numbers = nearest_nouns(shipped_nouns(), self.photos(batch), _TAGS)
        words, vectors = tf.gather(self._nouns, numbers), tf.gather(self._vectors, numbers)
        tags = tf.strings.strip(tf.strings.reduce_join(words, 2, separator=" "))
        lengths = list(range(1, _MOST_WORDS + 1))
        phrases = tf.strings.ngrams(_words(self.texts(samples, batch)), lengths).to_tensor()
        named = _found(tags, phrases)

        # Each of these is of a pair of tags. "A pickup truck" and "a bald eagle" are one thing.
        alike = tf.matmul(vectors, vectors, transpose_b=True) > _ALIKE
        first, second = words[:, :, None, :, None], words[:, None, :, None, :]
        overlap = tf.reduce_any((first == second) & (first != ""), axis=[3, 4])
        pairs = tf.reshape(tags[:, :, None] + " " + tags[:, None], [-1, _TAGS**2])
        joined = tf.reshape(_found(pairs, phrases), [*tf.unstack(tf.shape(named)), _TAGS])
        apart = ~(joined | tf.transpose(joined, [0, 1, 3, 2]))
        rivals = named[..., None] & named[:, :, None] & (alike & ~overlap)[:, None] & apart

        ranks = np.arange(1, _TAGS + 1, dtype=np.float32)
        paid = tf.reduce_max(tf.cast(named, tf.float32) / ranks, axis=2)
        paid = tf.where(tf.reduce_any(rivals, axis=[2, 3]), -1.0, paid)
        return tf.reshape(paid, tf.shape(samples)[:2])  # with no image, `phrases` has no samples


def _found(nouns: tf.Tensor, phrases: tf.Tensor) -> tf.Tensor:
    """Whether each noun of [images, n], or its plural, is among `phrases` [images, samples, m]."""
    forms = nouns[..., None] + tf.constant(["", "s", "es"])
    return tf.reduce_any(phrases[:, :, None, None] == forms[:, None, :, :, None], axis=[3, 4])


def _words(texts: tf.Tensor) -> tf.RaggedTensor:
    return tf.strings.split(tf.strings.regex_replace(lower_case(texts), r"[^\pL\pN]", " "))
