"""Low-rank adaptation (LoRA, Hu et al. 2021) of a frozen matrix that is kept elsewhere."""

from typing import Any

import keras
import tensorflow as tf


class LowRankAdapter(keras.layers.Layer):
    """What to add to the frozen matrix's output. It starts at zero.

    Keras's `enable_lora` adds the adapter to the kernel at every call, and saves the sum.
    """

    def __init__(self, inputs: int, outputs: int, rank: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        spread = keras.initializers.RandomUniform(-(inputs**-0.5), inputs**-0.5)
        self.down = self.add_weight((inputs, rank), spread, name="down")
        self.up = self.add_weight((rank, outputs), "zeros", name="up")
        self.built = True

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.matmul(tf.matmul(x, self.down), self.up), tf.float32)
