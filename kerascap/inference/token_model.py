"""Any captioner as one `keras.Model`, from pixels to token ids."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from kerascap.errors import InputError

Run = Callable[[tf.Tensor], tf.Tensor]


class TokenModel(keras.Model):
    """uint8 [images, size, size, 3] -> int32 [images, max_length], padded after the end token.

    Args:
        run: the same, as a function.
        text: a caption from its token ids.
        networks: the layers that hold the weights of `run`.
    """

    def __init__(
        self,
        run: Run,
        size: int,
        max_length: int,
        text: Callable[[Iterable[int]], str],
        networks: Sequence[keras.Layer] = (),
    ) -> None:
        pixels = keras.Input((size, size, 3), dtype="uint8", name="pixels")
        tokens = _Search(run, max_length, networks)(pixels)
        super().__init__(inputs=pixels, outputs=tokens, name="captioner")
        self._text = text
        self.jit_compile = False  # a GPU would get XLA, which cannot compile every search

    def call(self, inputs: Any, training: Any = None, mask: Any = None, **options: Any) -> Any:
        # Keras would cast 0..1 to black, and every photo would get the same caption.
        for pixels in tf.nest.flatten(inputs):
            if (dtype := keras.backend.standardize_dtype(pixels.dtype)) != "uint8":
                raise InputError(f"Pixels are uint8, not {dtype}. Scale them to 0..255, and cast.")
        return super().call(inputs, training, mask, **options)

    def decode(self, tokens: Any) -> list[str]:
        """The captions that [images, max_length] token ids spell."""
        return [self._text(row) for row in np.asarray(tokens).tolist()]

    def get_config(self) -> NoReturn:
        raise InputError(
            "A .keras file cannot hold a search. Save the model with `Captioner.save`, and call "
            "`as_keras_model` after loading it."
        )


class _Search(keras.Layer):
    def __init__(self, run: Run, max_length: int, networks: Sequence[keras.Layer]) -> None:
        super().__init__(name="search", dtype="float32")
        self.networks, self.max_length = list(networks), max_length
        self._run = tf.function(run, autograph=False, reduce_retracing=True)
        self.supports_jit, self.built = False, True

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(self._run(pixels), [None, self.max_length])

    def compute_output_spec(self, pixels: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor((pixels.shape[0], self.max_length), "int32")
