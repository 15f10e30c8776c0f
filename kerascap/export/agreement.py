"""Holding an export to the Keras model, on built-in images, before it is kept."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
import tensorflow as tf
from PIL import Image

from kerascap._support.console import say
from kerascap.data import load_image, sample_scenes
from kerascap.decoders import caption_mask
from kerascap.errors import InputError
from kerascap.inference.captioner import Captioner
from kerascap.search import greedy_search
from kerascap.text import SpecialIds

# The most by which logits may differ from Keras's: the root mean square of the differences, as a
# share of the logits' own deviation. Quantisation moves them; a faulty graph replaces them.
TOLERANCES = {"savedmodel": 0.002, "none": 0.002, "float16": 0.02, "int8": 0.2}
_IMAGES, _PICTURE, _GRAIN = 3, (300, 200), 25


@dataclass(frozen=True)
class KerasOutputs:
    """Attributes:
    images: PNG files, none of the encoder's size.
    tokens: Keras's greedy captions, [images, time].
    logits: its teacher-forced logits for them, [images, time, vocabulary].
    """

    images: list[bytes]
    tokens: np.ndarray
    logits: np.ndarray
    special: SpecialIds

    @classmethod
    def of(cls, model: Captioner, max_length: int, rounded: bool) -> Self:
        """`rounded` says whether the export rounds features to float16, as the cache does."""
        images = [_png(scene) for scene in sample_scenes(_IMAGES)]
        pixels = np.stack([load_image(image, model.encoder.size) for image in images])
        features = tf.constant(model.encoder.encode(pixels)) if rounded else model.encoder(pixels)
        tokens = greedy_search(*model.decoder.start(features), max_length)
        logits = model.decoder(features, tokens[:, None])[:, 0]
        return cls(images, tokens.numpy(), logits.numpy(), model.vocabulary.special)

    def check_logits(self, logits: np.ndarray, form: str) -> None:
        """An InputError unless an export's `logits` for `tokens` are within `form`'s tolerance."""
        words = np.delete(np.arange(self.logits.shape[-1]), self.special.banned)
        inside = caption_mask(tf.constant(self.tokens), self.special).numpy()
        expected, found = self.logits[inside][:, words], logits[inside][:, words]
        gap = np.sqrt(np.mean((found - expected) ** 2)) / max(expected.std(), 1e-6)
        measured = f"differ from the Keras model's by {gap:.2%} of their spread"
        if not gap <= TOLERANCES[form]:
            raise disagreement(f"its logits {measured}, where {TOLERANCES[form]:.1%} is allowed")
        say(f"On built-in images, the export's logits {measured} ({TOLERANCES[form]:.1%} allowed).")


def disagreement(cause: str) -> InputError:
    return InputError(
        f"The export is wrong, so nothing was written: {cause}. If it is quantised, try a finer "
        "--quantize; else check that TensorFlow and Keras have the versions that kerascap requires."
    )


def _png(pixels: np.ndarray) -> bytes:
    """With grain: on flat colour, quantising moves a grid's cells far more than on any photo."""
    flat, stream = np.asarray(Image.fromarray(pixels).resize(_PICTURE)), io.BytesIO()
    grain = np.random.default_rng(0).integers(-_GRAIN, _GRAIN + 1, flat.shape)
    Image.fromarray((flat + grain).clip(0, 255).astype(np.uint8)).save(stream, "PNG")
    return stream.getvalue()
