"""A frozen Llama-style language model, over positions in any layout.

keras-hub's gives every sequence its own copy of the prefix, which here is an image's 80 tokens
before a caption of a dozen.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascap.formats.llama import MATRICES, LlamaCheckpoint
from kerascap.layers.frozen import FrozenDense

# (block, queries [positions, heads, size], keys and values [positions, key heads, size]) to
# [positions, heads * size]
Attention = Callable[[int, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
Adapters = Sequence[Mapping[str, keras.layers.Layer]]  # for each block, by the matrix's name


class Llama(keras.layers.Layer):
    """The weights of `checkpoint`, as Keras variables. Its matrices are in `product_dtype`."""

    def __init__(self, checkpoint: LlamaCheckpoint, product_dtype: str = "float32") -> None:
        super().__init__(name="llama", dtype="float32")
        self.width = checkpoint.width
        self.heads, self.key_heads = checkpoint.heads, checkpoint.key_heads
        self.head_size, self.epsilon = checkpoint.head_size, checkpoint.epsilon
        self._frequencies = checkpoint.frequencies

        def block(n: int) -> dict[str, Any]:
            return {
                name: FrozenDense(x, product_dtype)
                if x.ndim > 1
                else self._frozen(f"{name}_{n}", x)
                for name, x in checkpoint.block(n).items()
            }

        self.blocks = [block(n) for n in range(checkpoint.depth)]
        self.embeddings = self._frozen("embeddings", checkpoint.embeddings())
        self.final_norm = self._frozen("final_norm", checkpoint.final_norm())
        self.head = FrozenDense(checkpoint.head(), product_dtype)
        self.built = True

    @property
    def matrix_shapes(self) -> dict[str, tuple[int, int]]:
        """Of those in a block, which adapters may change."""
        return {name: (self.blocks[0][name].width, self.blocks[0][name].units) for name in MATRICES}

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.embeddings), tokens)

    def transform(
        self, x: tf.Tensor, times: tf.Tensor, attention: Attention, adapters: Adapters
    ) -> tf.Tensor:
        """From embeddings [positions, width] at `times` [positions] to the head's input."""
        rotated = self._rotation(times)
        sizes = [self.heads + self.key_heads, self.key_heads]

        def project(n: int, name: str, x: tf.Tensor) -> tf.Tensor:
            y = self.blocks[n][name].times(x)
            return y + adapters[n][name](x) if adapters else y

        for n, block in enumerate(self.blocks):
            y = project(n, "attention_in", self._normed(x, block["attention_norm"]))
            y, values = tf.split(tf.reshape(y, [-1, sum(sizes), self.head_size]), sizes, axis=1)
            queries, keys = tf.split(rotated(y), [self.heads, self.key_heads], axis=1)
            x += project(n, "attention_out", attention(n, queries, keys, values))
            gates, y = tf.split(project(n, "mlp_in", self._normed(x, block["mlp_norm"])), 2, axis=1)
            x += project(n, "mlp_out", gates * tf.sigmoid(gates) * y)
        return self._normed(x, self.final_norm)

    def _rotation(self, times: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
        """Rotary positions (Su et al. 2021), for vectors [positions, heads, size]."""
        angles = tf.cast(times, tf.float32)[:, None, None] * self._frequencies
        cos, sin = tf.cos(angles), tf.sin(angles)
        cos, sin = tf.concat([cos, cos], axis=2), tf.concat([-sin, sin], axis=2)
        return lambda x: x * cos + tf.concat(tf.split(x, 2, axis=2)[::-1], axis=2) * sin

    def _normed(self, x: tf.Tensor, gain: keras.Variable) -> tf.Tensor:
        mean = tf.reduce_mean(x * x, axis=-1, keepdims=True)
        return x * tf.math.rsqrt(mean + self.epsilon) * gain

    def _frozen(self, name: str, value: np.ndarray) -> keras.Variable:
        weight = self.add_weight(value.shape, "zeros", trainable=False, name=name)
        weight.assign(value)
        return weight
