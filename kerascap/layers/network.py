"""What decoders and critics share: they read an image's features and the words of captions."""

import math
from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from kerascap.layers.layout import Layout, Padded
from kerascap.layers.normalization import FeatureNormalization
from kerascap.layers.prefix_tree import PrefixTree
from kerascap.text import UNKNOWN

Tensors = dict[str, tf.Tensor]

_IMAGE_LENGTH = 4.0


class ImageTextNetwork(keras.Model):
    """A network that is built as soon as it is made, and rebuilt from `get_config`.

    Args:
        feature_shape: of one image: [width], or [1 + cells, width] with the pooled vector first.
        sizes: the subclass's own arguments, kept for `get_config`.

    Attributes:
        layout: the class that lays out a teacher-forced pass: padded on a GPU, else a tree.
    """

    def __init__(
        self,
        vocabulary_size: int,
        feature_shape: Sequence[int],
        normalization: str,
        name: str,
        **sizes: float,
    ) -> None:
        super().__init__(name=name)
        self.vocabulary_size = vocabulary_size
        self.feature_shape = tuple(feature_shape)
        self._sizes = tuple(sizes.items())
        self.normalization = FeatureNormalization(
            self.feature_shape[-1], normalization, name="normalization"
        )
        self.layout: type[Padded | PrefixTree] = (
            Padded if tf.config.get_visible_devices("GPU") else PrefixTree
        )
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {
            "vocabulary_size": self.vocabulary_size,
            "feature_shape": list(self.feature_shape),
            "normalization": self.normalization.kind,
            **dict(self._sizes),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        return cls(**config)

    def named_weights(self) -> dict[str, keras.Variable]:
        """Each weight under the name that it has in a model folder: layer/weight."""
        return {
            f"{layer.name}/{weight.name}": weight
            for layer in self.layers
            for weight in layer.weights
        }

    def frozen_copy(self) -> Self:
        copy = self.from_config(self.get_config())
        copy.set_weights(self.get_weights())
        copy.trainable = False
        return copy

    def adapt(self, features: Any) -> None:
        """Take the normalisation's statistics from the training split's features."""
        self.normalization.adapt(features, slice(1 if len(self.feature_shape) > 1 else None))

    def pooled(self, features: tf.Tensor) -> tf.Tensor:
        """The pooled vector [images, width], normalised and then `rescaled`."""
        vector = features if len(self.feature_shape) == 1 else features[:, 0]
        return rescaled(self.normalization(vector))

    def lay_out(self, inputs: tf.Tensor, mask: tf.Tensor) -> Layout:
        """References number their rare words past the vocabulary; those are read as unknown."""
        return self.layout(tf.where(inputs < self.vocabulary_size, inputs, UNKNOWN), mask)


def rescaled(vectors: tf.Tensor) -> tf.Tensor:
    """Normalised features, scaled to a usual length.

    Adam moves every weight at the same pace, so hundreds of inputs of variance 1 would soon
    saturate the gates that they feed.
    """
    return vectors * min(1.0, _IMAGE_LENGTH / math.sqrt(vectors.shape[-1]))


def dense(inputs: int, units: int, name: str, activation: str | None = None) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, activation, name=name)
    layer.build((None, inputs))
    return layer


class WordEmbedding(keras.layers.Embedding):
    """An embedding that is built at once and looks up with a bare gather."""

    def __init__(self, input_dim: int, output_dim: int, spread: float = 0.05, **kwargs: Any):
        kwargs.setdefault("embeddings_initializer", keras.initializers.RandomNormal(0, spread))
        kwargs.setdefault("name", "embedding")
        super().__init__(input_dim, output_dim, **kwargs)
        self.build()

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.embeddings), tokens)
