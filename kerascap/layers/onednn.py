"""oneDNN's bfloat16 products, which TensorFlow ships but does not use.

`tf.matmul` widens bfloat16 to float32, unless TF_ENABLE_ONEDNN_OPTS changes every op. These ops run
only inside a `tf.function`, and only `product` has a gradient.
"""

from functools import cache
from pathlib import Path
from typing import Any

import tensorflow as tf

BFLOAT16 = "bfloat16"
_Value = tf.compat.v1.AttrValue
_FLAGS = {"_MklMatMul": ("transpose_a", "transpose_b"), "_MklBatchMatMulV2": ("adj_x", "adj_y")}


@cache
def has_bfloat16() -> bool:
    """Whether this processor does the work, and has bfloat16 products that TensorFlow can reach."""
    about = Path("/proc/cpuinfo")
    if tf.config.get_visible_devices("GPU") or not about.exists():
        return False
    if "avx512_bf16" not in about.read_text():
        return False

    def probe() -> tf.Tensor:
        x = tf.ones([2, 2], BFLOAT16)
        x = affine(product(x, x, False, True), x, x[0], gelu=True)[None]
        return product(x, x, False, True)

    try:
        with tf.init_scope():
            tf.function(probe, autograph=False)()
    except tf.errors.OpError:  # a build without oneDNN
        return False
    return True


def product(a: tf.Tensor, b: tf.Tensor, transpose_a: bool, transpose_b: bool) -> tf.Tensor:
    """Of two matrices, or of two stacks of them."""
    kind = "_MklMatMul" if a.shape.rank == 2 else "_MklBatchMatMulV2"
    flags = dict(zip(_FLAGS[kind], (transpose_a, transpose_b), strict=True))
    y = _op(kind, [a, b], **{name: _Value(b=flag) for name, flag in flags.items()})
    # As TensorFlow's own wrappers tell a tape. `tf.custom_gradient` is slow to trace.
    tf.__internal__.record_gradient(kind, [a, b], sum(flags.items(), ()), [y])
    return y


@tf.RegisterGradient("_MklMatMul")
@tf.RegisterGradient("_MklBatchMatMulV2")
def _product_gradient(op: tf.Operation, upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    (a, b), (of_a, of_b) = op.inputs, map(op.get_attr, _FLAGS[op.type])
    return (
        product(b, upstream, of_b, True) if of_a else product(upstream, b, False, not of_b),
        product(upstream, a, True, of_a) if of_b else product(a, upstream, not of_a, False),
    )


def affine(x: tf.Tensor, weight: tf.Tensor, bias: tf.Tensor, gelu: bool) -> tf.Tensor:
    """`x @ weight.T + bias`, and then GELU's tanh form if asked, in one pass."""
    fused = [b"BiasAdd", b"GeluApproximate"][: 1 + gelu]
    return _op(
        "_MklNativeFusedMatMul",
        [x, weight, bias],
        transpose_a=_Value(b=False),
        transpose_b=_Value(b=True),
        is_filter_const=_Value(b=False),
        num_args=_Value(i=1),
        fused_ops=_Value(list=_Value.ListValue(s=fused)),
    )


def _op(kind: str, inputs: list[tf.Tensor], **attributes: Any) -> tf.Tensor:
    attributes["T"] = _Value(type=inputs[0].dtype.as_datatype_enum)
    attributes["_kernel"] = _Value(s=b"MklNameChangeOp")
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(kind, inputs, name="product", attrs=attributes).outputs[0]
