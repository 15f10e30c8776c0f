"""A pretrained matrix that no training changes."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascap.layers import onednn
from kerascap.layers.basic import product
from kerascap.layers.onednn import BFLOAT16, has_bfloat16


class FrozenDense(keras.layers.Layer):
    """`x @ weight.T` in float32, for `weight` [out, in].

    The matrix is kept, and multiplied, in `product_dtype`: a cast at each step would cost more than
    the product.
    """

    def __init__(self, weight: np.ndarray, product_dtype: str, **kwargs: Any) -> None:
        super().__init__(dtype="float32", trainable=False, **kwargs)
        self.units, self.width = weight.shape
        self._by_onednn = product_dtype == BFLOAT16 and has_bfloat16()
        # On a roll-out's few rows, each library is up to twice as fast with its own layout.
        weight = np.ascontiguousarray(weight if self._by_onednn else weight.T)
        self.kernel = self.add_weight(
            weight.shape, "zeros", product_dtype, trainable=False, name="kernel"
        )
        self.kernel.assign(tf.cast(weight, product_dtype))
        self.built = True

    @property
    def _is_fast(self) -> bool:
        return self._by_onednn and not tf.executing_eagerly()

    def times(self, x: tf.Tensor) -> tf.Tensor:
        """Of rows [n, in]."""
        kernel = tf.convert_to_tensor(self.kernel)
        if not self._is_fast:
            return product(x, tf.transpose(kernel) if self._by_onednn else kernel, kernel.dtype)

        return tf.cast(onednn.product(tf.cast(x, BFLOAT16), kernel, False, True), tf.float32)

    def affine(self, x: tf.Tensor, bias: np.ndarray, gelu: bool = False) -> tf.Tensor:
        """`times(x) + bias`, and GELU if asked, for no gradient. It may be left in bfloat16."""
        if self._is_fast:
            x, bias = tf.cast(x, BFLOAT16), tf.constant(bias, BFLOAT16)
            return onednn.affine(x, tf.convert_to_tensor(self.kernel), bias, gelu)
        y = self.times(x) + bias
        return tanh_gelu(y) if gelu else y


def tanh_gelu(x: Any) -> Any:
    """`ops.gelu(x, approximate=True)`, which takes four times as long on a CPU."""
    scale = 2 * math.sqrt(2 / math.pi)
    return x * keras.ops.sigmoid(x * (keras.ops.square(x) * (0.044715 * scale) + scale))
