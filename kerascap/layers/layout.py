"""How a teacher-forced pass lays the words of a batch out as rows, called positions.

A network's dense layers see only [positions, width], so one definition serves both layouts:
`Padded` here, and the faster `PrefixTree`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import tensorflow as tf

from kerascap.layers.lstm import CaptionLSTM, FedImage, Memory

Embedding = Callable[[tf.Tensor], tf.Tensor]


class Layout(ABC):
    """Made from `inputs` and `mask`, both [images, captions, time].

    Attributes:
        words: [positions], the token read at each position.
        images: [positions], the image that each position belongs to.
        index: [images, captions, time], the position of each input; any position where masked.
        sources: [positions], for each position one input that has it, in the flattened inputs.
    """

    words: tf.Tensor
    images: tf.Tensor
    index: tf.Tensor
    sources: tf.Tensor
    mask: tf.Tensor

    @property
    def times(self) -> tf.Tensor:
        """[positions], how many inputs come before each in its caption."""
        return self.sources % tf.shape(self.index)[2]

    def positions_of(self, values: tf.Tensor) -> tf.Tensor:
        """From a row for each input, [..., width], to [positions, width]."""
        return tf.gather(tf.reshape(values, [-1, values.shape[-1]]), self.sources)

    def word_lstm(
        self, layer: CaptionLSTM, embedding: Embedding, image: FedImage | None = None
    ) -> tf.Tensor:
        """`lstm` on the words' own vectors, whose share of the gates may be found once a word."""
        return self.lstm(layer, embedding(self.words), image)

    @abstractmethod
    def lstm(
        self,
        layer: CaptionLSTM,
        inputs: tf.Tensor,
        image: FedImage | None = None,
        memory: Memory | None = None,
    ) -> tf.Tensor:
        """Run `layer` along each caption: [positions, width] to [positions, units].

        `image` and the initial `memory` have one row an image.
        """


class Padded(Layout):
    """Every input is a position, padding too. Runs Keras's own LSTM, which is cuDNN on a GPU."""

    def __init__(self, inputs: tf.Tensor, mask: tf.Tensor) -> None:
        images, self.captions, self.time = tf.unstack(tf.shape(inputs))
        self.rows = images * self.captions
        self.mask = mask
        self.words = tf.reshape(inputs, [-1])
        self.sources = tf.range(tf.size(inputs))
        self.index = tf.reshape(self.sources, tf.shape(inputs))
        self.images = tf.repeat(tf.range(images), self.captions * self.time)

    def lstm(
        self,
        layer: CaptionLSTM,
        inputs: tf.Tensor,
        image: FedImage | None = None,
        memory: Memory | None = None,
    ) -> tf.Tensor:
        if image is not None:
            inputs = tf.concat([inputs, tf.gather(image[0], self.images)], axis=1)
        inputs = tf.reshape(inputs, [self.rows, self.time, layer.word_width + layer.image_width])
        initial = memory and [tf.repeat(part, self.captions, axis=0) for part in memory]
        # cuDNN refuses an empty batch, which a replica gets when images are fewer than devices.
        rows, time = ([0, tf.maximum(1 - size, 0)] for size in (self.rows, self.time))
        inputs = tf.pad(inputs, [rows, time, [0, 0]])
        initial = initial and [tf.pad(part, [rows, [0, 0]]) for part in initial]
        outputs = layer.lstm(inputs, initial_state=initial)[: self.rows, : self.time]
        return tf.reshape(tf.cast(outputs, tf.float32), [-1, layer.units])


def image_slots(images: tf.Tensor, count: int | tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's number among the rows of its image, and the most rows that an image has.

    `images` [rows] is each row's image, of `count`. With no rows, the most is still 1.
    """
    own = tf.one_hot(images, count, dtype=tf.int32)
    slots = tf.reduce_sum(own * tf.cumsum(own, exclusive=True), axis=1)
    return slots, tf.maximum(tf.reduce_max(slots), 0) + 1


def image_tiles(
    images: tf.Tensor, count: tf.Tensor, multiple: int = 1
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Rows cut into tiles of one size and one image each, with padding in proportion to them.

    `images` [rows] is each row's image, of `count`. It gives each row's place in the flattened
    tiles, each tile's image, and their size. Rounding that up to a `multiple` adds more padding.
    """
    counts = tf.math.unsorted_segment_sum(tf.ones_like(images), images, count)
    usual = 2 * tf.size(images) // tf.maximum(count, 1)
    size = tf.maximum(tf.minimum(tf.reduce_max(counts), usual), 1)
    size += -size % multiple
    tiles = -(-counts // size)
    gaps = tf.cumsum(tiles * size - counts, exclusive=True)
    order = tf.argsort(images, stable=True)
    places = tf.math.invert_permutation(order) + tf.gather(gaps, images)
    return places, tf.repeat(tf.range(count), tiles), size
