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


@keras.saving.register_keras_serializable("kerascap")
class TagsReward(SiglipTerm):
    """1 / k if the nearest noun that a caption names is the photo's k-th, for k up to 5.

    Only one noun pays. Tags are rival guesses, and a model that is paid for each learns to write
    "an automobile with a limousine attached to it".
    """

    def __init__(self, pieces: Sequence[bytes]) -> None:
        super().__init__(pieces)
        nouns = tf.strings.reduce_join(_words(tf.constant(shipped_nouns().words)), 1, separator=" ")
        self._forms = nouns[:, None] + tf.constant(["", "s", "es"])

    def __call__(self, samples: tf.Tensor, batch: Batch) -> tf.Tensor:
        forms = tf.gather(self._forms, nearest_nouns(shipped_nouns(), self.photos(batch), _TAGS))
        lengths = list(range(1, _MOST_WORDS + 1))
        phrases = tf.strings.ngrams(_words(self.texts(samples, batch)), lengths).to_tensor()
        # [images, samples, tags, forms, phrases]
        found = phrases[:, :, None, None] == forms[:, None, :, :, None]
        named = tf.cast(tf.reduce_any(found, axis=[3, 4]), tf.float32)
        paid = tf.reduce_max(named / np.arange(1, _TAGS + 1, dtype=np.float32), axis=2)
        return tf.reshape(paid, tf.shape(samples)[:2])  # with no image, `phrases` has no samples


def _words(texts: tf.Tensor) -> tf.RaggedTensor:
    return tf.strings.split(tf.strings.regex_replace(lower_case(texts), r"[^\pL\pN]", " "))
