"""What the decoders that look at an image's grid share: its cells, and attention over them."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from kerascap.layers.basic import WordEmbedding, dense, dropout_layer
from kerascap.layers.decoder import Decoder
from kerascap.layers.layout import Layout, image_slots, image_tiles
from kerascap.layers.network import rescaled
from kerascap.layers.normalization import FeatureNormalization
from kerascap.layers.precision import batch_matmul, is_rounding, rounded


class GridDecoder(Decoder):
    """Attends to an image's locations: the pooled vector, then the grid's cells, if there are any.

    Its memory has `attention` [rows, locations], where it looked for the word that it is choosing.
    """

    def add_image_layers(
        self, units: int, image_units: int, heads: int, input_dropout: float
    ) -> None:
        """Those that `encode_image` runs. A subclass's constructor calls this first."""
        shape, width = self.feature_shape, self.feature_shape[-1]
        if units % heads:
            raise ValueError("units must be a multiple of heads")
        self.heads = heads
        self.locations = shape[0] if len(shape) > 1 else 1
        self.input_dropout = dropout_layer(input_dropout)
        self.image_layer = dense(width, image_units, "image", "relu")
        self.whole_layer = dense(image_units, units, "whole")
        if self.locations > 1:
            kind = self.normalization.kind
            self.cell_normalization = FeatureNormalization(width, kind, name="cell_scale")
            self.cell_layer = dense(width, units, "cell", "relu")
            self.cell_positions = WordEmbedding(self.locations - 1, units, name="cell_positions")

    @property
    def gives_attention_maps(self) -> bool:
        """Whether its state's `attention` [rows, 1 + cells] is over a grid."""
        return self.locations > 1

    def adapt(self, features: Any) -> None:
        super().adapt(features)
        if self.locations > 1:
            self.cell_normalization.adapt(features, slice(1, None))

    def encode_image(self, features: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """The whole image [images, units], and each location, `normed`: [images, n, units]."""
        pooled = self.input_dropout(self.pooled(features), training=training)
        whole = self.whole_layer(self.image_layer(pooled))
        if self.locations == 1:
            return whole, normed(whole[:, None])
        cells = rescaled(self.cell_normalization(features[:, 1:]))
        cells = self.cell_layer(self.input_dropout(cells, training=training))
        cells += self.cell_positions(tf.range(self.locations - 1))
        return whole, normed(tf.concat([whole[:, None], cells], axis=1))

    def blank_attention(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.zeros([rows, self.locations])


def normed(x: tf.Tensor) -> tf.Tensor:
    """To a root mean square of 1. It has no gain of its own, as a dense layer always follows."""
    return x * tf.math.rsqrt(tf.reduce_mean(x * x, axis=-1, keepdims=True) + 1e-5)


class ByHead(NamedTuple):
    """For many steps of a few queries each, on which `transpose_b` would take twice as long."""

    keys: tf.Tensor  # [n, heads, size, entries]
    values: tf.Tensor  # [n, heads, entries, size]

    @classmethod
    def of(cls, memory: tf.Tensor, heads: int) -> "ByHead":
        keys, values = _split_heads(rounded(memory), heads)
        return cls(tf.linalg.matrix_transpose(keys), values)


def _split_heads(memory: tf.Tensor, heads: int) -> list[tf.Tensor]:
    return [_by_head(part, heads) for part in tf.split(memory, 2, axis=-1)]


def _by_head(x: tf.Tensor, heads: int) -> tf.Tensor:
    shape = tf.shape(x)
    split = tf.reshape(x, [shape[0], shape[1], heads, x.shape[-1] // heads])
    return tf.transpose(split, [0, 2, 1, 3])


def attend(
    queries: tf.Tensor, memory: tf.Tensor | ByHead, heads: int, bias: tf.Tensor | float = 0.0
) -> tuple[tf.Tensor, tf.Tensor]:
    """Scaled dot-product attention: its output, and its weights averaged over the heads.

    Args:
        queries: [n, queries, units].
        memory: keys and values side by side, [n, entries, 2 * units], or `ByHead.of` those.
            If they are `rounded`, so are the products.
        bias: added to the scores, [n or 1, 1, queries, entries].
    """
    plain = not isinstance(memory, ByHead)
    keys, values = _split_heads(memory, heads) if plain else memory
    times = tf.matmul if keys.dtype == queries.dtype else batch_matmul
    scaled = _by_head(queries / math.sqrt(queries.shape[-1] // heads), heads)
    weights = tf.nn.softmax(times(scaled, keys, transpose_b=plain) + bias)
    mixed = tf.transpose(times(weights, values), [0, 2, 1, 3])
    return tf.reshape(mixed, tf.shape(queries)), tf.reduce_mean(weights, axis=1)


def attend_to_images(
    queries: tf.Tensor, locations: tf.Tensor, heads: int, layout: Layout
) -> tf.Tensor:
    """Each position [positions, units] over its image's `locations` [images, n, 2 * units]."""
    multiple = 16 if is_rounding() else 1  # oneDNN compiles a product for each shape
    places, images, size = image_tiles(layout.images, tf.shape(locations)[0], multiple)
    tiles, units = tf.size(images), queries.shape[-1]
    tiled = tf.reshape(
        tf.scatter_nd(places[:, None], queries, [tiles * size, units]), [tiles, size, units]
    )
    mixed, _ = attend(tiled, rounded(tf.gather(locations, images)), heads)
    return tf.gather(tf.reshape(mixed, [-1, units]), places)


def attend_by_row(
    queries: tf.Tensor, locations: tf.Tensor | ByHead, heads: int, images: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`attend_to_images` for one step, with the weights [rows, locations].

    `images` is each row's image. The rows are grouped by image, as a copy of the locations for each
    row would cost more than all the rest of a step.
    """
    first = locations.keys if isinstance(locations, ByHead) else locations
    if queries.shape[0] == first.shape[0] == 1:  # a TFLite step, whose shapes must stay static
        mixed, weights = attend(queries[:, None], locations, heads)
        return mixed[:, 0], weights[:, 0]
    count = tf.shape(first)[0]
    slots, most = image_slots(images, count)
    index = tf.stack([images, slots], axis=1)
    shape = [count, most, queries.shape[-1]]
    mixed, weights = attend(tf.scatter_nd(index, queries, shape), locations, heads)
    return tf.gather_nd(mixed, index), tf.gather_nd(weights, index)
