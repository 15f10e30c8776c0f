"""A reward for naming what SigLIP sees in the photo. It needs no reference."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from kerascap.features.batches import Batch
from kerascap.rewards.siglip import SiglipTerm
from kerascap.tags.inputs import nearest_nouns
from kerascap.tags.naming import named, plain
from kerascap.tags.nouns import shipped_nouns

_TAGS = 5
_ALIKE = 0.4  # the cosine of two nouns: 6% of COCO's captions name two tags that are more alike


@keras.saving.register_keras_serializable("kerascap")
class TagsReward(SiglipTerm):
    """1 / k if the nearest noun that a caption names is the photo's k-th, for k up to 5.

    Tags are rival guesses, and a model that is paid for each learns to write "a revolver and a
    gun". So only one noun pays, and a caption that names two like ones as two things gets -1.
    """

    def __init__(self, pieces: Sequence[bytes]) -> None:
        super().__init__(pieces)
        self._nouns = tf.strings.split(plain(tf.constant(shipped_nouns().words))).to_tensor()
        self._vectors = tf.constant(shipped_nouns().vectors, tf.float32)

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        numbers = nearest_nouns(shipped_nouns(), self.photos(batch), _TAGS)
        words, vectors = tf.gather(self._nouns, numbers), tf.gather(self._vectors, numbers)
        tags = tf.strings.strip(tf.strings.reduce_join(words, 2, separator=" "))
        texts = self.texts(samples, batch)
        held = named(texts, tags)

        # Each of these is of a pair of tags. "A pickup truck" and "a bald eagle" are one thing.
        alike = tf.matmul(vectors, vectors, transpose_b=True) > _ALIKE
        first, second = words[:, :, None, :, None], words[:, None, :, None, :]
        overlap = tf.reduce_any((first == second) & (first != ""), axis=[3, 4])
        pairs = tf.reshape(tags[:, :, None] + " " + tags[:, None], [-1, _TAGS**2])
        joined = tf.reshape(named(texts, pairs), [*tf.unstack(tf.shape(held)), _TAGS])
        apart = ~(joined | tf.transpose(joined, [0, 1, 3, 2]))
        rivals = held[..., None] & held[:, :, None] & (alike & ~overlap)[:, None] & apart

        ranks = np.arange(1, _TAGS + 1, dtype=np.float32)
        paid = tf.reduce_max(tf.cast(held, tf.float32) / ranks, axis=2)
        paid = tf.where(tf.reduce_any(rivals, axis=[2, 3]), -1.0, paid)
        return tf.reshape(paid, tf.shape(samples)[:2])  # with no image, `held` has no samples
