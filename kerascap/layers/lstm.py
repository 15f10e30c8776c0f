"""An LSTM over words that may also be fed the image, run by the step or over whole captions."""

from functools import partial
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from kerascap.layers.activations import record, step_array
from kerascap.layers.basic import product
from kerascap.layers.precision import factor, matmul

Memory = tuple[tf.Tensor, tf.Tensor]  # h and c, each [rows, units]
FedImage = tuple[tf.Tensor, tf.Tensor]  # the image's vector, and its `image_gates`


class Cell(NamedTuple):
    """What a step's gradient needs, each [rows, units]; or a TensorArray of each, over steps."""

    h: Any
    h_in: Any
    c_in: Any
    i: Any
    f: Any
    g: Any
    o: Any
    squashed: Any

    @classmethod
    def blank(cls, units: int) -> Self:
        return cls(*(step_array(units) for _ in cls._fields))


def lstm_cell(
    gates: tf.Tensor, kernel: tf.Tensor, h: tf.Tensor, c: tf.Tensor
) -> tuple[Cell, tf.Tensor]:
    """One step in plain ops, which every export format has, and its c. gates: the input's share."""
    i, f, g, o = tf.split(gates + matmul(h, kernel), 4, axis=1)
    i, f, g, o = tf.sigmoid(i), tf.sigmoid(f), tf.tanh(g), tf.sigmoid(o)
    c_out = f * c + i * g
    squashed = tf.tanh(c_out)
    return Cell(o * squashed, h, c, i, f, g, o, squashed), c_out


class CaptionLSTM(keras.layers.Layer):
    """A Keras LSTM whose input is a word vector followed by `image_width` values of the image.

    The image's share of the gates is the same at every step, so it is computed once.
    """

    def __init__(self, units: int, word_width: int, image_width: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.word_width, self.image_width = units, word_width, image_width
        self.lstm = keras.layers.LSTM(units, return_sequences=True, name="lstm")
        self.build(None)

    def build(self, input_shape: Any) -> None:
        self.lstm.build((None, None, self.word_width + self.image_width))

    @property
    def recurrent_kernel(self) -> tf.Tensor:
        kernel = self.lstm.cell.recurrent_kernel
        return factor(id(kernel), partial(tf.convert_to_tensor, kernel))

    @property
    def word_kernel(self) -> tf.Tensor:
        return factor((id(self), "words"), partial(self._kernel_part, 0))

    @property
    def bias(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.lstm.cell.bias)

    def word_gates(self, words: tf.Tensor) -> tf.Tensor:
        """[rows, word_width] to [rows, 4 * units], with the bias."""
        return tf.nn.bias_add(product(words, self.word_kernel, self.compute_dtype), self.bias)

    def image_gates(self, image: tf.Tensor) -> tf.Tensor:
        """[images, image_width] to [images, 4 * units]."""
        return product(image, self._kernel_part(1), self.compute_dtype)

    def blank(self, rows: tf.Tensor) -> Memory:
        zeros = tf.zeros([rows, self.units])
        return zeros, zeros

    def first_step(self, gates: tf.Tensor) -> Memory:
        """`step` from a blank memory, which spares the recurrent product."""
        i, _, g, o = tf.split(gates, 4, axis=1)
        c = tf.sigmoid(i) * tf.tanh(g)
        return tf.sigmoid(o) * tf.tanh(c), c

    def step(self, gates: tf.Tensor, h: tf.Tensor, c: tf.Tensor) -> Memory:
        """gates: the input's share."""
        cell, c = lstm_cell(gates, self.recurrent_kernel, h, c)
        record(self.name, cell)
        return cell.h, c

    def _kernel_part(self, number: int) -> tf.Tensor:
        """The kernel's rows for the words (0) or the image (1). A slice's gradient is slower."""
        kernel = tf.convert_to_tensor(self.lstm.cell.kernel)
        if not self.image_width:
            return kernel
        return tf.split(kernel, [self.word_width, self.image_width])[number]
