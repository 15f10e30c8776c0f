"""Running a SavedModel as TF Serving does: in a session, by the names in its signatures."""

import glob
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from PIL import Image

from kerascap._support.console import warn
from kerascap._support.last_image import LastImage
from kerascap._support.paths import user_path
from kerascap._support.startup import without_python_notices
from kerascap.data.images import ImageError, image_name, load_image, open_image_file
from kerascap.errors import InputError
from kerascap.formats.calibration import Evidence
from kerascap.formats.manifest import EXTRAS, MANIFEST, Manifest, find_saved_model
from kerascap.formats.search import Caption, Search
from kerascap.formats.versions import damaged
from kerascap.inference.base import BaseCaptioner
from kerascap.inference.token_model import TokenModel

MAX_BYTES = 64_000_000
# Exports hold these words, and are recognised by them.
NO_WEBP = (
    "WebP is not supported by this export; convert it to JPEG or PNG, or export with --webp for "
    "TF Serving 2.20 or later"
)


class SavedModelCaptioner(BaseCaptioner):
    """One version of an export, or the newest in its base folder. `gpu=False` keeps to the CPU."""

    def __init__(self, path: str | Path, *, gpu: bool = True) -> None:
        folder = find_saved_model(user_path(path))
        if not (folder and (folder / EXTRAS / MANIFEST).is_file()):
            raise InputError(f"{path} is not a SavedModel that `kerascap export` wrote.")
        if glob.has_magic(str(folder)):
            raise InputError(f"TensorFlow takes [, * and ? in {folder} for a pattern. Move it.")
        self.manifest = Manifest.from_json((folder / EXTRAS / MANIFEST).read_bytes(), folder)
        self.search, self.calibration = self.manifest.search, self.manifest.calibration
        self.trained_on = self.manifest.trained_on
        self._warned_of_webp, self._last = False, LastImage[dict[str, np.ndarray]]()
        config = None if gpu else tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        try:
            with without_python_notices(), self._session.graph.as_default():
                graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        except (tf.errors.OpError, DecodeError, OSError, RuntimeError, ValueError) as error:
            raise damaged(folder, f"TensorFlow cannot load it: {type(error).__name__}") from error
        self._signatures, self._version = graph.signature_def, folder

    @property
    def reads_files(self) -> bool:
        return True

    @property
    def image_size(self) -> int:
        return self.manifest.image_size

    def choose_search(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> Search:
        asked = None if lookahead == "auto" and self.search.lookahead < 1 else lookahead
        if beam not in (None, self.search.beam) or asked not in (None, self.search.lookahead):
            raise self._fixed_search()
        return self.search

    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        if self.search not in (search, search.overridden(block_repeats=True)):
            raise self._fixed_search()
        found = map(self._outputs, images)
        return [Caption(one["caption"][0].decode(), float(one["score"][0])) for one in found]

    def evidence(self, image: Any) -> Evidence:
        return Evidence.of(self._outputs(image), self.manifest.text)

    def as_keras_model(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> TokenModel:
        """A `keras.Model` from pixels to token ids, over the `tokens` signature."""
        search = self.choose_search(beam, lookahead)
        if "tokens" not in self._signatures:
            raise InputError(f"{self._version} takes only encoded images. Export the model again.")
        with without_python_notices():
            layer = keras.layers.TFSMLayer(str(self._version), "tokens", trainable=False)
        size, text = self.image_size, self.manifest.text
        return TokenModel(lambda x: layer(x)["tokens"], size, search.max_length, text, [layer])

    def logits(self, images: Sequence[bytes], tokens: np.ndarray) -> np.ndarray:
        """[images, time, vocabulary]: the logits from which `tokens` would be chosen."""
        return self.run("logits", image_bytes=images, tokens=tokens)["logits"]

    def run(self, signature: str, **inputs: Any) -> dict[str, np.ndarray]:
        names = self._signatures[signature]
        return self._session.run(
            {name: tensor.name for name, tensor in names.outputs.items()},
            {names.inputs[name].name: value for name, value in inputs.items()},
        )

    def _outputs(self, image: Any) -> dict[str, np.ndarray]:
        name = image_name(image)
        signature = "evidence" if "evidence" in self._signatures else "serving_default"
        try:
            file = np.frombuffer(_encoded(image, self.image_size), np.uint8)
            found = self._last.get(file, lambda x: self.run(signature, image_bytes=[x.tobytes()]))
        except OSError as error:
            raise ImageError(name, str(error.strerror).lower()) from None
        except tf.errors.InvalidArgumentError:  # an export from before graphs caught this
            raise ImageError(name, "damaged image (TensorFlow cannot decode it)") from None
        refusal = found["error"][0].decode()
        if refusal == NO_WEBP:
            pixels = load_image(image, self.image_size)
            if not self._warned_of_webp:
                warn(f"WebP files are converted for this export. A server would answer: {refusal}.")
                self._warned_of_webp = True
            return self._outputs(pixels)
        if refusal:
            raise ImageError(name, refusal)
        return found

    def _fixed_search(self) -> InputError:
        return InputError(
            f"This SavedModel has its search inside it ({self.search}). `export` takes --beam and "
            "--lookahead; the length penalty is the model's own."
        )


def _encoded(image: Any, size: int) -> bytes:
    """A file goes as it is, so that the graph's own decoding is what runs."""
    if isinstance(image, str | os.PathLike | bytes | bytearray):
        with open_image_file(image) as file:
            return file.read(MAX_BYTES + 1)  # enough for the graph to refuse it
    stream = io.BytesIO()
    Image.fromarray(load_image(image, size)).save(stream, "PNG", compress_level=0)
    return stream.getvalue()
