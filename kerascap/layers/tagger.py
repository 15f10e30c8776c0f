"""A photo's nouns from its pooled features, by kernel regression into the nouns' space."""

import math
from typing import Any

import keras
import tensorflow as tf

from kerascap.layers.normalization import FeatureNormalization

NOUN_LENGTH = 3  # tokens
_SHARPNESS = 2.5


class KernelTagger(keras.layers.Layer):
    """It is fitted beforehand, by `recipes/small_tagger.py`, and training leaves it as it is.

    Attributes:
        centres: unit vectors [width, centres] of normalised features.
        projection: from the nearness to each centre to a photo's vector.
        nouns, bias: a noun's logit is the product of the two vectors, plus its bias.
        tokens: each noun's padded token ids. They are int64, as a GPU holds no int32 variable.
    """

    def __init__(self, width: int, centres: int, nouns: int, size: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", "trainable": False} | kwargs)

        def weight(name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
            return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

        self.normalization = FeatureNormalization(width)
        self.centres = weight("centres", width, centres)
        self.projection = weight("projection", centres, size)
        self.nouns, self.bias = weight("nouns", nouns, size), weight("bias", nouns)
        self.reliability = weight("reliability", nouns)
        self.tokens = weight("tokens", nouns, NOUN_LENGTH, dtype="int64")
        self.built = True

    def nearness(self, pooled: tf.Tensor) -> tf.Tensor:
        """[images, centres]: a Gaussian kernel on the sphere, less its value at a right angle."""
        cosines = tf.matmul(tf.math.l2_normalize(self.normalization(pooled), axis=1), self.centres)
        return tf.exp(_SHARPNESS * (cosines - 1)) - math.exp(-_SHARPNESS)

    def call(self, pooled: tf.Tensor) -> tf.Tensor:
        """[images, size]. The vector of a photo that is like no centre is short."""
        return tf.matmul(self.nearness(pooled), self.projection)

    def logits(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.matmul(vectors, self.nouns, transpose_b=True), self.bias)
