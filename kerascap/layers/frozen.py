"""A pretrained matrix that no training changes, and the precision in which it is multiplied."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerascap.layers.basic import product

BFLOAT16 = "bfloat16"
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


@cache
def has_bfloat16() -> bool:
    """Whether this processor does the work, and has bfloat16 products that TensorFlow can reach."""
    about = Path("/proc/cpuinfo")
    if tf.config.get_visible_devices("GPU") or not about.exists():
        return False
    if "avx512_bf16" not in about.read_text():
        return False
    ones = tf.ones([2, 2], BFLOAT16)
    try:
        tf.function(_onednn_product, autograph=False)(ones, ones, True)
    except tf.errors.OpError:  # a build without oneDNN
        return False
    return True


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

    def times(self, x: tf.Tensor) -> tf.Tensor:
        """Of rows [n, in]."""
        if not self._by_onednn:
            return product(x, self.kernel, self.kernel.dtype)
        kernel = tf.convert_to_tensor(self.kernel)

        def multiplied(x: tf.Tensor, transpose: bool) -> tf.Tensor:
            return tf.cast(_onednn_product(tf.cast(x, BFLOAT16), kernel, transpose), tf.float32)

        @tf.custom_gradient
        def forward(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            return multiplied(x, True), lambda upstream: multiplied(upstream, False)

        return forward(x)


def _onednn_product(a: tf.Tensor, b: tf.Tensor, transpose: bool) -> tf.Tensor:
    """`tf.matmul` widens bfloat16 to float32, unless TF_ENABLE_ONEDNN_OPTS changes every op."""
    if tf.executing_eagerly():
        return tf.matmul(a, b, transpose_b=transpose)
    value = tf.compat.v1.AttrValue
    attributes = {
        "T": value(type=a.dtype.as_datatype_enum),
        "transpose_a": value(b=False),
        "transpose_b": value(b=transpose),
        "_kernel": value(s=b"MklNameChangeOp"),
    }
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op("_MklMatMul", [a, b], name="product", attrs=attributes).outputs[0]
