"""Holding an int8 file's weights to those of the float file of the same graph.

Logits cannot do that: sound rounding moves one model's by more than a damaged layer does another's.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from kerascap.export.agreement import disagreement

_SMALLEST = 32  # smaller constants are the converter's own, and may differ between conversions
_TYPES = {getattr(schema.TensorType, name.upper()): name for name in ("float32", "int32", "int8")}


def check_weights(quantized: bytes, plain: bytes) -> None:
    """An InputError unless each tensor is, to a rounding step, one of `plain`'s of its shape.

    The converter's names and order differ between conversions, so they cannot pair them.
    """
    originals = defaultdict(list)
    for _, values, _ in _constants(plain):
        originals[values.shape].append(values)
    for name, values, step in _constants(quantized):
        if values.shape in originals and not any(
            _within(values[:1], original[:1], step[:1]) and _within(values, original, step)
            for original in originals[values.shape]
        ):
            raise disagreement(f"its weights {name} {list(values.shape)} are not the model's")


def _within(values: np.ndarray, original: np.ndarray, step: np.ndarray) -> bool:
    return bool(np.isclose(values, original, rtol=1e-4, atol=step + 1e-7).all())


def _constants(content: bytes) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each stored tensor's name, its values as floats, and each value's rounding step."""
    model = schema.ModelT.InitFromPackedBuf(content)
    tensors = {tensor.buffer: tensor for graph in model.subgraphs for tensor in graph.tensors}
    for buffer, tensor in tensors.items():
        data = model.buffers[buffer].data
        if data is None or tensor.type not in _TYPES or np.prod(tensor.shape) < _SMALLEST:
            continue
        values, step = data.view(_TYPES[tensor.type]).reshape(tensor.shape), np.float32(0)
        if (rounding := tensor.quantization) and rounding.scale is not None:
            channels = [-1 if n == rounding.quantizedDimension else 1 for n in range(values.ndim)]
            step = rounding.scale.reshape(channels)
            values = (values - rounding.zeroPoint.astype(np.float32).reshape(channels)) * step
        yield tensor.name.decode()[:80], values, np.broadcast_to(step, values.shape)
