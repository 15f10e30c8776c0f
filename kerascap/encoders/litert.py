"""An encoder's TFLite copy, which LiteRT runs faster on a CPU than TensorFlow runs it."""

import ctypes
import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from kerascap._support.caching import cached
from kerascap._support.console import say
from kerascap._support.cores import usable_cores
from kerascap._support.startup import without_python_notices
from kerascap._support.storage import cache_folder
from kerascap.encoders.encoder import PASSES_AT_ONCE, Encoder, as_cached
from kerascap.encoders.presets import QuantizationError
from kerascap.errors import first_line

_TOLERANCE = 2e-3  # of the largest feature: two steps of float16
_INT8_TOLERANCE = 0.5  # of the features' norm: it tells a failed conversion, not a rough one
_MOST_WEIGHTS = 120_000_000  # converting VGG16's 134 million takes 8 GB


class LiteEncoder:
    """It encodes as `Encoder.encode` does."""

    def __init__(self, encoder: Encoder, content: bytes) -> None:
        self.preset_name, self.size = encoder.preset_name, encoder.size
        cores = tf.config.threading.get_intra_op_parallelism_threads() or usable_cores()
        passes = min(PASSES_AT_ONCE, cores)
        # By content, as LiteRT on Windows opens no path with letters beyond ASCII.
        copies = (
            Interpreter(model_content=content, num_threads=cores // passes) for _ in range(passes)
        )
        self._runners = [copy.get_signature_runner("encode") for copy in copies]

    def encode(self, images: np.ndarray) -> np.ndarray:
        def share(run: Interpreter, part: np.ndarray) -> list[np.ndarray]:
            return [run(image=image[None])["features"] for image in part]

        with ThreadPoolExecutor(len(self._runners)) as pool:
            parts = pool.map(share, self._runners, np.array_split(images, len(self._runners)))
            features = np.concatenate([row for part in parts for row in part])
        return as_cached(features, self.preset_name)


def fastest(encoder: Encoder, file: Path, images: np.ndarray) -> Encoder | LiteEncoder:
    """The copy in `file`, made if need be, if it gives Keras's features of `images`. Else Keras.

    `file` lies in the cache folder.
    """
    if tf.config.get_visible_devices("GPU") or not 0 < encoder.count_params() <= _MOST_WEIGHTS:
        return encoder
    expected = encoder.encode(images)

    def convert(draft: Path) -> None:
        say(f"Converting {encoder.preset_name} for LiteRT, which encodes faster")
        draft.write_bytes(_converted(encoder))

    name = file.relative_to(cache_folder()).as_posix()
    try:
        lite = LiteEncoder(encoder, cached(name, convert).read_bytes())
        if np.abs(lite.encode(images) - expected).max() > _TOLERANCE * np.abs(expected).max():
            raise ValueError("its features differ from Keras's")
        return lite
    except Exception as error:  # the converter's errors have no closer base, and Keras still works
        say(f"Encoding with Keras, as LiteRT cannot be used: {first_line(error)}.")
        with suppress(OSError):
            file.unlink()
        return encoder


def quantized(encoder: Encoder, images: np.ndarray) -> LiteEncoder:
    """With int8 weights and products. It is made anew for each job."""
    say(f"Converting {encoder.preset_name} to int8, which encodes faster")
    expected = encoder.encode(images)
    try:
        lite = LiteEncoder(encoder, _converted(encoder, int8=True))
        gap = np.linalg.norm(lite.encode(images) - expected)
        if gap > _INT8_TOLERANCE * np.linalg.norm(expected):
            raise ValueError("its features are far from Keras's")
    except Exception as error:  # the converter's errors have no closer base
        raise QuantizationError(
            f"{encoder.preset_name} cannot be run in int8: {first_line(error)}. "
            "Give --encoder-precision float32."
        ) from error
    return lite


def _converted(encoder: Encoder, int8: bool = False) -> bytes:
    archive = keras.export.ExportArchive()
    image = tf.TensorSpec([1, encoder.size, encoder.size, 3], tf.uint8, "image")
    archive.add_endpoint("encode", lambda image: {"features": encoder(image)}, [image])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as graph, without_python_notices():
        archive.write_out(graph, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(graph, ["encode"])
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
        content = converter.convert()
    del archive, converter
    gc.collect()
    with suppress(OSError):  # glibc would keep the converter's memory: five times the weights'
        ctypes.CDLL("libc.so.6").malloc_trim(0)
    return content
