"""A pretrained matrix that no training changes, and the precision in which it is multiplied."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascap.layers import onednn
from kerascap.layers.basic import product
from kerascap.layers.onednn import BFLOAT16, has_bfloat16

_PRECISION = ContextVar("precision", default="float32")


@contextmanager
def frozen_precision(precision: str) -> Iterator[None]:
    """That of the pretrained networks that are made inside. Trained weights stay float32."""
    token = _PRECISION.set(precision)
    try:
        yield
    finally:
        _PRECISION.reset(token)


def frozen_dtype() -> str:
    """A mixed-precision policy comes first."""
    dtype = keras.config.dtype_policy().compute_dtype
    return _PRECISION.get() if dtype == "float32" else dtype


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

        def multiplied(x: tf.Tensor, transpose: bool) -> tf.Tensor:
            return tf.cast(onednn.product(tf.cast(x, BFLOAT16), kernel, transpose), tf.float32)

        @tf.custom_gradient
        def forward(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return multiplied(x, True), lambda upstream: multiplied(upstream, False)

        return forward(x)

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
