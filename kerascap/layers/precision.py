"""In which precision a run multiplies. Trained weights, and all between products, stay float32."""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from contextvars import ContextVar

import keras
import tensorflow as tf

from kerascap._support.context import set_to
from kerascap.layers import onednn
from kerascap.layers.onednn import BFLOAT16, has_bfloat16

_ASKED = ContextVar("asked", default="float32")
_IN_STEP = ContextVar("in_step", default=False)
_LOOP: ContextVar[tuple[tf.Graph, dict[Hashable, tf.Tensor]] | None]
_LOOP = ContextVar("loop", default=None)


def precision(name: str) -> AbstractContextManager[None]:
    """That of the trainers and the pretrained networks that are made inside."""
    return set_to(_ASKED, name)


def frozen_dtype() -> str:
    """Of a pretrained network's matrices. A mixed-precision policy comes first."""
    dtype = keras.config.dtype_policy().compute_dtype
    return _ASKED.get() if dtype == "float32" else dtype


def wants_bfloat16() -> bool:
    return _ASKED.get() == BFLOAT16 and has_bfloat16()


def training_step(in_bfloat16: bool) -> AbstractContextManager[None]:
    """Only a training step rounds trained weights, so validation sees the model as it ships."""
    return set_to(_IN_STEP, in_bfloat16)


def is_rounding() -> bool:
    return _IN_STEP.get() and not tf.executing_eagerly()


def fixed_weights() -> AbstractContextManager[None]:
    """For tracing a loop that changes no weight, and needs no gradient."""
    return set_to(_LOOP, (tf.compat.v1.get_default_graph(), {}) if is_rounding() else None)


def factor(key: Hashable, read: Callable[[], tf.Tensor]) -> tf.Tensor:
    """`read()`, a weight for `matmul`. `fixed_weights` rounds it once, before the loop."""
    if not (loop := _LOOP.get()):
        return read()
    graph, known = loop
    if key not in known:
        with graph.as_default():
            known[key] = rounded(read())
    return known[key]


def factor_dtype() -> str:
    return BFLOAT16 if is_rounding() else "float32"


def rounded(x: tf.Tensor) -> tf.Tensor:
    """As `matmul` would round it."""
    return tf.cast(x, BFLOAT16) if is_rounding() else x


def matmul(
    a: tf.Tensor, b: tf.Tensor, transpose_a: bool = False, transpose_b: bool = False
) -> tf.Tensor:
    """`tf.matmul` of two float32 matrices, in the precision of the training step under way."""
    if not is_rounding():
        return tf.matmul(a, b, transpose_a, transpose_b)
    a, b = rounded(a), rounded(b)
    if a.shape[0] is not None or (transpose_a and transpose_b):
        y = onednn.product(a, b, transpose_a, transpose_b)
    elif transpose_a:
        y = onednn.product(_padded(a), _padded(b), True, False)
    else:
        y = _first_rows(onednn.product(_padded(a), b, False, transpose_b), tf.shape(a)[0])
    # The reshape sums a sparse gradient, as of a gather, while that is still in float32.
    return tf.reshape(tf.cast(y, tf.float32), [-1 if n is None else n for n in y.shape])


def batch_matmul(a: tf.Tensor, b: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """`matmul` of two stacks of matrices, whose shapes should take few values."""
    if not is_rounding():
        return tf.matmul(a, b, transpose_b=transpose_b)
    return tf.cast(onednn.product(rounded(a), rounded(b), False, transpose_b), tf.float32)


def _padded(x: tf.Tensor) -> tf.Tensor:
    """`x` and rows of zeros, up to one of a few sizes: finer ones for a roll-out's few rows.

    For each new shape, oneDNN takes a millisecond to compile a product, and keeps a megabyte.
    """
    rows, width = tf.unstack(tf.shape(x))
    zeros = tf.zeros([-rows % tf.where(rows > 128, 64, 8), width], x.dtype)
    return tf.concat([x, zeros], axis=0)  # `tf.pad` takes several times as long


def _first_rows(x: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """`x[:count]`, as a split, whose gradient is a `tf.concat` and not a `tf.pad`."""
    return tf.ensure_shape(tf.split(x, tf.stack([count, -1]), num=2)[0], [None, x.shape[1]])
