"""Holding an export to the Keras model before it is kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from kerascap._support.console import say
from kerascap.data import load_image
from kerascap.decoders import caption_mask
from kerascap.errors import InputError
from kerascap.export.photos import photo_files, scene_files
from kerascap.inference.captioner import Captioner
from kerascap.search import greedy_search
from kerascap.text import SpecialIds

# The most by which logits may differ from Keras's: the root mean square of the differences, as a
# share of the logits' own deviation. Quantisation moves them; a faulty graph replaces them.
TOLERANCES = {"savedmodel": 0.002, "none": 0.002, "float16": 0.02, "int8": 0.15}
_NAMES = {"savedmodel": "SavedModel", "none": "float32"}
CPU = "/CPU:0"  # a GPU's TF32 products are rounded by more than a float export may differ


@dataclass(frozen=True)
class KerasOutputs:
    """Attributes:
    images: PNG files, none of the encoder's size.
    source: what they are, for the user.
    features: what the decoder reads of them.
    tokens: Keras's greedy captions, [images, time].
    logits: its teacher-forced logits for them, [images, time, vocabulary].
    exact: false if rounding can change one of its inputs, as it can a photo's tags.
    """

    images: list[bytes]
    source: str
    features: Any
    tokens: np.ndarray
    logits: np.ndarray
    special: SpecialIds
    exact: bool = True

    @classmethod
    def of(
        cls, model: Captioner, max_length: int, photos: Sequence[str | Path], rounded: bool
    ) -> Self:
        """`rounded` says whether the export rounds features to float16, as the cache does."""
        images = photo_files(photos) if photos else scene_files()
        source = f"{len(images)} of your photos" if photos else "built-in images"
        pixels = np.stack([load_image(image, model.encoder.size) for image in images])
        with tf.device(CPU):
            # Not through `encode`, whose threads would leave the CPU. Outside a graph Keras keeps
            # every layer's output, which for SmolVLM is over 2 GB an image.
            each = [model.encode_pixels(tf.constant(one[None]), rounded) for one in pixels]
            features = tf.nest.map_structure(lambda *rows: tf.concat(rows, axis=0), *each)
            tokens = greedy_search(*model.decoder.start(features), max_length)
            logits = model.decoder(features, tokens[:, None])[:, 0]
        arrays = tf.nest.map_structure(np.asarray, features), tokens.numpy(), logits.numpy()
        exact = all(need.exact for need in model.decoder.needs)
        return cls(images, source, *arrays, model.vocabulary.special, exact)

    def check_logits(self, logits: np.ndarray, form: str) -> None:
        """An InputError unless an export's `logits` for `tokens` are within `form`'s tolerance."""
        words = np.delete(np.arange(self.logits.shape[-1]), self.special.banned)
        inside = caption_mask(tf.constant(self.tokens), self.special).numpy()
        expected, found = self.logits[inside][:, words], logits[inside][:, words]
        errors = found - expected
        if form == "int8":  # rounding can shift all of a step's logits, which changes no caption
            errors -= errors.mean(axis=1, keepdims=True)
        gap = np.sqrt(np.mean(errors**2)) / max(expected.std(), 1e-6)
        source = self.source
        if not self.exact and form in ("float16", "int8"):  # other tags are another prompt
            by_image = np.split(errors, np.cumsum(inside.sum(axis=1))[:-1])
            gap = np.sqrt(np.min([np.mean(x**2) for x in by_image])) / max(expected.std(), 1e-6)
            source = f"the best of {source}"
        measured = (
            f"on {source}, the logits of the {_NAMES.get(form, form)} export differ from the "
            f"Keras model's by {gap:.2%} of their spread ({TOLERANCES[form]:.1%} allowed)"
        )
        if not gap <= TOLERANCES[form]:
            raise disagreement(measured)
        say(f"Checked: {measured}.")


def disagreement(cause: str) -> InputError:
    return InputError(
        f"The export is wrong, so nothing was written: {cause}. If it is quantised, try a finer "
        "--quantize; else check that TensorFlow and Keras have the versions that kerascap requires."
    )
