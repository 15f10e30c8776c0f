"""Keras's basic layers, built at once and giving float32.

Under a mixed-precision policy the matrix products run in 16 bits, and all between them in 32.
"""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from kerascap.layers.precision import factor, is_rounding, matmul


class Dense(keras.layers.Dense):
    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if is_rounding() and self.compute_dtype == "float32" and self.use_bias:
            y = tf.nn.bias_add(product(inputs, self.kernel, "float32"), self.bias)
            return self.activation(y)
        return tf.cast(super().call(inputs), tf.float32)


def dense(inputs: int, units: int, name: str, activation: str | None = None) -> keras.layers.Dense:
    layer = Dense(units, activation, name=name)
    layer.build((None, inputs))
    return layer


def dropout_layer(rate: float) -> keras.layers.Dropout:
    return keras.layers.Dropout(rate, dtype="float32")


def product(inputs: tf.Tensor, kernel: Any, dtype: str) -> tf.Tensor:
    """`inputs @ kernel` in float32, computed in `dtype`."""
    if is_rounding() and dtype == "float32":
        rows = tf.reshape(inputs, [-1, kernel.shape[0]])
        read = partial(tf.convert_to_tensor, kernel)
        y = matmul(rows, factor(id(kernel), read) if isinstance(kernel, keras.Variable) else kernel)
        if inputs.shape.rank == 2:
            return y
        y = tf.reshape(y, tf.concat([tf.shape(inputs)[:-1], [kernel.shape[1]]], 0))
        return tf.ensure_shape(y, [*inputs.shape[:-1], kernel.shape[1]])
    return tf.cast(tf.matmul(tf.cast(inputs, dtype), tf.cast(kernel, dtype)), tf.float32)


class WordEmbedding(keras.layers.Embedding):
    """An embedding that looks up with a bare gather."""

    def __init__(self, input_dim: int, output_dim: int, spread: float = 0.05, **kwargs: Any):
        kwargs.setdefault("embeddings_initializer", keras.initializers.RandomNormal(0, spread))
        kwargs.setdefault("name", "embedding")
        kwargs.setdefault("dtype", "float32")
        super().__init__(input_dim, output_dim, **kwargs)
        self.build()

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.convert_to_tensor(self.embeddings), tokens)
