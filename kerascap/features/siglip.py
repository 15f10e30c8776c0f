"""SigLIP (Zhai et al. 2023), whose vectors of a photo and of a text are near if they match."""

import os
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import tensorflow as tf
from PIL import Image

from kerascap._support.downloads import from_the_hub
from kerascap.data import load_image
from kerascap.encoders import Encoder, find_preset, load_encoder
from kerascap.encoders.presets import FLOAT32, Preset
from kerascap.encoders.siglip_text import PIECES, SiglipText
from kerascap.features.extraction import count_uncached, extract_features
from kerascap.layers.inputs import Input
from kerascap.layers.precision import frozen_dtype
from kerascap.text import Vocabulary

NAME = "siglip"
_TEXTS_AT_ONCE = 32
_TOWERS: WeakValueDictionary[tuple[object, ...], SiglipText] = WeakValueDictionary()


class Siglip:
    """Both towers of the encoder `siglip`. Each is loaded when it is first needed."""

    @property
    def encoder(self) -> Encoder:
        with from_the_hub():
            return _encoder(find_preset(NAME))

    @cached_property
    def text_tower(self) -> SiglipText:
        """A run's reward and its validation share one."""
        checkpoint: Any = find_preset(NAME).checkpoint
        with from_the_hub():
            file = replace(checkpoint, beside=(PIECES,)).locate(NAME)
        key = file, tf.distribute.get_strategy(), frozen_dtype()
        if (tower := _TOWERS.get(key)) is None:
            tower = _TOWERS[key] = SiglipText(file)
        return tower

    def photos(self, photos: Sequence[Any], precision: str | None = FLOAT32) -> np.ndarray:
        """Unit vectors [photos, width]. Files go through the feature cache, given a `precision`."""
        if precision and all(isinstance(photo, str | os.PathLike) for photo in photos):
            with from_the_hub():
                vectors = extract_features(photos, NAME, precision=precision)[:]
        else:
            pixels = (load_image(photo, self.encoder.size)[None] for photo in photos)
            vectors = np.concatenate(list(map(self.encoder.encode, pixels)))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def texts(self, texts: Sequence[str], advance: Callable[[int], object] = int) -> np.ndarray:
        """Unit vectors [texts, width]. `advance` is told how many more are done."""
        tower, encoded = self.text_tower, [text.encode(errors="replace") for text in texts]
        vectors = np.empty((len(texts), tower.width), np.float32)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = slice(start, start + _TEXTS_AT_ONCE)
            vectors[some] = tower(tf.constant(encoded[some]))
            advance(len(encoded[some]))
        return vectors


@lru_cache(1)
def _encoder(preset: Preset) -> Encoder:
    return load_encoder(preset)


class SiglipInput(Input):
    """One that follows from SigLIP's vector of the photo."""

    exact = False
    _precision: str | None = None

    def for_split(self, precision: str) -> Self:
        cached = copy(self)
        cached._precision = precision
        return cached

    def vectors(self, photos: Sequence[Any]) -> np.ndarray:
        return Siglip().photos(photos, self._precision)

    def graph_vectors(self, pixels: tf.Tensor) -> tf.Tensor:
        """`vectors`, for an export."""
        with tf.init_scope():  # the tower's weights outlive the graph that is being traced
            encoder = Siglip().encoder
        return tf.math.l2_normalize(encoder(resized(pixels, encoder.size)), axis=1)

    def uncached_operations(self, photos: Sequence[Path], precision: str) -> float:
        return find_preset(NAME).operations * count_uncached(photos, NAME, None, 0, precision)


class SiglipVector(SiglipInput):
    """SigLIP's unit vector of each photo."""

    name = NAME
    dtype = "float32"

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return find_preset(NAME).shape()

    def read(self, photos: Sequence[Any], size: int, vocabulary: Vocabulary) -> np.ndarray:
        return self.vectors(photos)

    def compute(self, pixels: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
        return self.graph_vectors(pixels)


def resized(pixels: tf.Tensor, size: int) -> tf.Tensor:
    """uint8 squares at another size, as Pillow makes them. TFLite's resize has no antialiasing."""
    old = pixels.shape[1]
    if old == size:
        return pixels
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    weights = np.asarray(identity.resize((size, old), Image.Resampling.BILINEAR))
    x = tf.cast(pixels, tf.float32)
    for order in ([0, 3, 1, 2], [0, 1, 3, 2]):  # each brings an axis last, where it is resized
        x = tf.transpose(x, order)
        x = tf.reshape(tf.reshape(x, [-1, old]) @ weights, [-1, *x.shape[1:3], size])
    return tf.cast(tf.transpose(x, [0, 3, 2, 1]) + 0.5, tf.uint8)
