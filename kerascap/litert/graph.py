"""Writing a .tflite file op by op, in LiteRT's schema."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SIGNATURE = "run"


class Graph:
    """Float32 ops. With `int8`, matrices are stored and multiplied in 8 bits."""

    def __init__(self, int8: bool = True) -> None:
        self._int8, self._graph = int8, schema.SubGraphT(tensors=[], operators=[])
        self._inputs: dict[str, Tensor] = {}
        self._buffers = [schema.BufferT()]
        self._codes: list[int] = []

    def input(self, name: str, *shape: int) -> "Tensor":
        """A call may give it another shape of that rank."""
        self._inputs[name] = self._tensor(shape)
        return self._inputs[name]

    def op(
        self, name: str, inputs: Sequence[Any], shapes: Sequence[Sequence[int]], options: Any = None
    ) -> list["Tensor"]:
        """Its outputs, of those `shapes`. An input may be an array, or None."""
        if (code := getattr(schema.BuiltinOperator, name)) not in self._codes:
            self._codes.append(code)
        read = [-1 if x is None else self.constant(x).number for x in inputs]
        written = list(map(self._tensor, shapes))
        operator = schema.OperatorT(self._codes.index(code), read, [x.number for x in written])
        if options:
            kind = type(options).__name__.removesuffix("T")
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            operator.builtinOptions = options
        self._graph.operators.append(operator)
        return written

    def constant(self, x: Any) -> "Tensor":
        if isinstance(x, Tensor):
            return x
        x = np.asarray(x)
        return self._stored(x.astype(np.int32 if x.dtype.kind == "i" else np.float32))

    def matrix(self, weight: np.ndarray) -> "Tensor":
        """[out, in]. Each row has its own scale, and LiteRT rounds each input row as it comes."""
        if not self._int8:
            return self.constant(weight)
        steps = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
        rounding = schema.QuantizationParametersT(scale=steps, zeroPoint=np.zeros(len(steps), "i8"))
        return self._stored(np.rint(weight / steps[:, None]).astype(np.int8), quantization=rounding)

    def write(self, file: Path, outputs: Mapping[str, "Tensor"]) -> None:
        named = self._inputs, outputs
        self._graph.inputs, self._graph.outputs = ([x.number for x in n.values()] for n in named)
        maps = ([schema.TensorMapT(name, x.number) for name, x in n.items()] for n in named)
        model = schema.ModelT(
            version=3,
            operatorCodes=[schema.OperatorCodeT(min(c, 127), builtinCode=c) for c in self._codes],
            subgraphs=[self._graph],
            buffers=self._buffers,
            signatureDefs=[schema.SignatureDefT(*maps, SIGNATURE)],
        )
        builder = flatbuffers.Builder(sum(b.data.size for b in self._buffers[1:]) + 2**23)
        builder.Finish(model.Pack(builder), b"TFL3")
        file.write_bytes(builder.Output())

    def _stored(self, values: np.ndarray, **fields: Any) -> "Tensor":
        self._buffers.append(schema.BufferT(values.reshape(-1).view(np.uint8)))
        kind = getattr(schema.TensorType, values.dtype.name.upper())
        return self._tensor(values.shape, type=kind, buffer=len(self._buffers) - 1, **fields)

    def _tensor(self, shape: Sequence[int], **fields: Any) -> "Tensor":
        self._graph.tensors.append(schema.TensorT(shape, **fields))
        return Tensor(self, len(self._graph.tensors) - 1, tuple(shape))


@dataclass(frozen=True)
class Tensor:
    graph: Graph
    number: int
    shape: tuple[int, ...]

    def __add__(self, other: Any) -> "Tensor":
        return self._broadcast("ADD", other, schema.AddOptionsT())

    def __sub__(self, other: Any) -> "Tensor":
        return self._broadcast("SUB", other, schema.SubOptionsT())

    def __mul__(self, other: Any) -> "Tensor":
        return self._broadcast("MUL", other, schema.MulOptionsT())

    def __truediv__(self, other: Any) -> "Tensor":
        return self._broadcast("DIV", other, schema.DivOptionsT())

    def dense(self, weight: np.ndarray, bias: np.ndarray | None = None) -> "Tensor":
        """Of rows [n, in], by `weight` [out, in]."""
        others, shape = [self.graph.matrix(weight), bias], (self.shape[0], len(weight))
        options = schema.FullyConnectedOptionsT(asymmetricQuantizeInputs=True)
        return self._op("FULLY_CONNECTED", others, shape, options)

    def matmul(self, other: "Tensor", transpose: bool = False) -> "Tensor":
        shape = *self.shape[:-1], other.shape[-2 if transpose else -1]
        return self._op("BATCH_MATMUL", [other], shape, schema.BatchMatMulOptionsT(adjY=transpose))

    def reshape(self, *shape: int) -> "Tensor":
        return self._op("RESHAPE", [shape], np.empty(self.shape, "V0").reshape(shape).shape)

    def transpose(self, *axes: int) -> "Tensor":
        return self._op("TRANSPOSE", [axes], [self.shape[axis] for axis in axes])

    def split(self, parts: int, axis: int) -> list["Tensor"]:
        shapes = [self._sized(axis, self.shape[axis] // parts)] * parts
        return self.graph.op("SPLIT", [axis, self], shapes, schema.SplitOptionsT(parts))

    def concat(self, *others: "Tensor", axis: int) -> "Tensor":
        shape = self._sized(axis, sum(x.shape[axis] for x in (self, *others)))
        return self._op("CONCATENATION", others, shape, schema.ConcatenationOptionsT(axis))

    def softmax(self) -> "Tensor":
        return self._op("SOFTMAX", options=schema.SoftmaxOptionsT(1.0))

    def ordered_softmax(self, ones: "Tensor") -> "Tensor":
        """Of [a, b, n], with `ones` [a, n, 1]. Masked entries, wherever they are, change no bit.

        A product adds its terms in order, whereas `softmax` groups them by their places.
        """
        options = schema.ReducerOptionsT(keepDims=True)
        weights = (self - self._op("REDUCE_MAX", [[2]], self._sized(2, 1), options))._op("EXP")
        return weights / weights.matmul(ones)

    def gelu(self) -> "Tensor":
        return self._op("GELU", options=schema.GeluOptionsT(approximate=True))

    def silu(self) -> "Tensor":
        return self * self._op("LOGISTIC")

    def row_means(self) -> "Tensor":
        return self._op("MEAN", [[1]], self._sized(1, 1), schema.ReducerOptionsT(keepDims=True))

    def rms_norm(self, gain: np.ndarray, epsilon: float) -> "Tensor":
        return self * (self._op("SQUARE").row_means() + epsilon)._op("RSQRT") * gain

    def _op(
        self, name: str, others: Sequence[Any] = (), shape: Sequence[int] = (), options: Any = None
    ) -> "Tensor":
        return self.graph.op(name, [self, *others], [shape or self.shape], options)[0]

    def _broadcast(self, name: str, other: Any, options: Any) -> "Tensor":
        other = self.graph.constant(other)
        return self._op(name, [other], np.broadcast_shapes(self.shape, other.shape), options)

    def _sized(self, axis: int, size: int) -> tuple[int, ...]:
        return *self.shape[:axis], size, *self.shape[axis + 1 :]
