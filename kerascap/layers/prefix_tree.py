"""The fast layout for a CPU: no padding, and each distinct prefix of an image's captions once.

Captions of one image often begin alike, and a policy's samples mostly do. Their common words
are one node of a tree, so the recurrence and the vocabulary projection compute them once.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kerascap.layers.activations import joined, written
from kerascap.layers.layout import Embedding, Layout
from kerascap.layers.lstm import CaptionLSTM, Cell, FedImage, Memory, lstm_cell
from kerascap.layers.precision import matmul, rounded


class PrefixTree(Layout):
    """Positions are the nodes of the tree, level by level. Level t holds prefixes of t + 1 inputs.

    Attributes:
        starts: [levels + 1], where each level begins.
        parents: [positions], each node's parent within the level above; its image on level 0.
    """

    def __init__(self, inputs: tf.Tensor, mask: tf.Tensor) -> None:
        self.mask = mask
        time, image, caption = tf.unstack(tf.where(tf.transpose(mask, [2, 0, 1])), 3, axis=1)
        places = tf.stack([image, caption, time], axis=1)
        _, nodes = tf.unique(tf.gather_nd(_prefix_hashes(inputs), places))
        count = tf.reduce_max(tf.pad(nodes + 1, [[1, 0]]))
        first = tf.math.unsorted_segment_min(tf.range(tf.size(nodes)), nodes, count)
        places = tf.cast(places, tf.int32)
        self.index = tf.scatter_nd(places, nodes, tf.shape(inputs))

        places = tf.gather(places, first)
        self.words = tf.gather_nd(inputs, places)
        self.images, depths = places[:, 0], places[:, 2]
        _, captions, length = tf.unstack(tf.shape(inputs))
        self.sources = (self.images * captions + places[:, 1]) * length + depths
        levels = tf.reduce_max(tf.pad(depths + 1, [[1, 0]]))
        self.starts = tf.searchsorted(depths, tf.range(levels + 1))
        above = tf.maximum(places - [0, 0, 1], 0)
        parents = tf.gather_nd(self.index, above) - tf.gather(self.starts, above[:, 2])
        self.parents = tf.where(depths == 0, self.images, parents)

    def lstm(
        self,
        layer: CaptionLSTM,
        inputs: tf.Tensor,
        image: FedImage | None = None,
        memory: Memory | None = None,
        rows: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """`rows` [positions], if given, is each position's row of `inputs`."""
        gates = layer.word_gates(inputs)
        if rows is not None:
            gates = tf.gather(gates, rows)
        if image is not None:
            gates += tf.gather(image[1], self.images)
        h, c = memory or layer.blank(tf.shape(self.mask)[0])
        return tree_lstm(gates, layer.recurrent_kernel, h, c, self.parents, self.starts)

    def word_lstm(
        self, layer: CaptionLSTM, embedding: Embedding, image: FedImage | None = None
    ) -> tf.Tensor:
        words, rows = tf.unique(self.words)
        return self.lstm(layer, embedding(words), image, rows=rows)


def _prefix_hashes(inputs: tf.Tensor) -> tf.Tensor:
    """64 bits that tell apart (image, inputs so far): a sum of ids times random odd numbers."""
    shape = tf.shape(inputs)
    factors = tf.random.stateless_uniform([shape[2] + 1], [1, 2], None, None, dtype=tf.int64)
    factors = tf.bitwise.bitwise_or(factors, 1)
    images = tf.range(tf.cast(shape[0], tf.int64))[:, None, None] * factors[0]
    return images + tf.cumsum(tf.cast(inputs + 1, tf.int64) * factors[1:], axis=2)


def tree_lstm(
    gates: tf.Tensor,
    kernel: tf.Tensor,
    h: tf.Tensor,
    c: tf.Tensor,
    parents: tf.Tensor,
    starts: tf.Tensor,
) -> tf.Tensor:
    """An LSTM down a tree: the inputs' share of the `gates` [positions, 4 * units] to outputs.

    The gradient is written out because automatic differentiation forms the recurrent kernel's
    gradient at every level, and adds them up; here it is one product after the loop.
    """
    units = kernel.shape[0]
    rows = tf.TensorShape([None, units])

    @tf.custom_gradient
    def run(
        gates: tf.Tensor, kernel: tf.Tensor, h0: tf.Tensor, c0: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[..., Any]]:
        factor = rounded(kernel)

        def down(t: tf.Tensor, h: tf.Tensor, c: tf.Tensor, cells: Cell) -> tuple[Any, ...]:
            level = slice(starts[t], starts[t + 1])
            above = (tf.gather(part, parents[level]) for part in (h, c))
            cell, c = lstm_cell(gates[level], factor, *above)
            return t + 1, cell.h, c, written(cells, t, cell)

        unknown = Cell(*[tf.TensorShape(None)] * len(Cell._fields))
        *_, cells = tf.while_loop(
            lambda t, *_: t < tf.size(starts) - 1,
            down,
            (0, h0, c0, Cell.blank(units)),
            shape_invariants=(tf.TensorShape([]), rows, rows, unknown),
        )

        def gradient(d_outputs: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return tree_lstm_gradient(d_outputs, cells, kernel, tf.shape(h0)[0], parents, starts)

        return joined(cells.h, units), gradient

    return run(gates, kernel, h, c)


def tree_lstm_gradient(
    d_outputs: tf.Tensor,
    cells: Cell,
    kernel: tf.Tensor,
    images: tf.Tensor,
    parents: tf.Tensor,
    starts: tf.Tensor,
) -> tuple[tf.Tensor, ...]:
    """For `tree_lstm`'s gates, kernel, h and c, from the `cells` of its levels."""
    units, levels = kernel.shape[0], tf.size(starts) - 1
    d_outputs = tf.convert_to_tensor(d_outputs)
    sizes = tf.concat([[images], starts[1:] - starts[:-1]], axis=0)
    transposed = tf.transpose(rounded(kernel))  # `transpose_b` would halve each level's speed
    d_sigmoid, d_tanh = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad

    def up(t: tf.Tensor, dh: tf.Tensor, dc: tf.Tensor, d_gates: Any) -> tuple[Any, ...]:
        level = slice(starts[t], starts[t + 1])
        c_in, i, f, g, o, squashed = (array.read(t) for array in cells[2:])
        dh += d_outputs[level]
        dc += d_tanh(y=squashed, dy=dh * o)
        parts = [
            d_sigmoid(y=i, dy=dc * g),
            d_sigmoid(y=f, dy=dc * c_in),
            d_tanh(y=g, dy=dc * i),
            d_sigmoid(y=o, dy=dh * squashed),
        ]
        d_level = tf.concat(parts, axis=1)
        dh, dc = (
            tf.math.unsorted_segment_sum(part, parents[level], sizes[t])
            for part in (matmul(d_level, transposed), dc * f)
        )
        return t - 1, dh, dc, d_gates.write(t, d_level)

    zeros, rows = tf.zeros([sizes[-1], units]), tf.TensorShape([None, units])
    blank = tf.TensorArray(tf.float32, levels, infer_shape=False, element_shape=[None, 4 * units])
    _, dh, dc, d_gates = tf.while_loop(
        lambda t, *_: t >= 0,
        up,
        (levels - 1, zeros, zeros, blank),
        shape_invariants=(tf.TensorShape([]), rows, rows, tf.TensorShape(None)),
    )
    d_gates = joined(d_gates, 4 * units)
    return d_gates, matmul(joined(cells.h_in, units), d_gates, transpose_a=True), dh, dc
