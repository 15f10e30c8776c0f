"""Captioning with a .tflite export, through LiteRT. Only `as_keras_model` imports TensorFlow."""

import threading
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from kerascap._support.last_image import LastImage
from kerascap._support.paths import user_path
from kerascap._support.startup import start_tensorflow
from kerascap.data import load_image
from kerascap.errors import InputError
from kerascap.formats.calibration import Evidence
from kerascap.formats.manifest import read_lite_manifest
from kerascap.formats.search import Caption, Search
from kerascap.inference.base import BaseCaptioner
from kerascap.inference.candidates import Writer, best_caption
from kerascap.inference.lite_search import beam_search
from kerascap.litert.runner import Arrays
from kerascap.litert.workers import THREADS


def refuse_lookahead(weight: float | str | None) -> None:
    if weight not in (None, 1):
        raise InputError("A .tflite file has no value network. Leave --lookahead out.")


class LiteCaptioner(BaseCaptioner):
    """`LiteCaptioner("x.tflite").caption("photo.jpg")`. Threads that share one take turns."""

    def __init__(self, path: str | Path, threads: int = THREADS) -> None:
        path = user_path(path)
        self.manifest = read_lite_manifest(path)
        self.search, self.calibration = self.manifest.search, self.manifest.calibration
        self.trained_on = self.manifest.trained_on
        self._lock, self._last = threading.Lock(), LastImage[Arrays]()
        try:
            # By content, as on Windows LiteRT cannot open a path with letters outside ASCII.
            self._interpreter = Interpreter(model_content=path.read_bytes(), num_threads=threads)
            self._interpreter.allocate_tensors()
            self._encode = self._interpreter.get_signature_runner("encode")
            self._step = self._interpreter.get_signature_runner("step")
        except (ValueError, RuntimeError, TypeError) as error:
            raise InputError(f"LiteRT cannot load {path}: {str(error).strip()}") from error

    @property
    def image_size(self) -> int:
        return self.manifest.image_size

    def choose_search(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> Search:
        refuse_lookahead(lookahead)
        return self.search.overridden(beam=beam)

    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        return [self.start_writing(image, search)[0] for image in images]

    def start_writing(self, image: Any, search: Search) -> tuple[Caption, Writer]:
        refuse_lookahead(search.lookahead)
        if search.max_length > self.search.max_length:
            raise InputError(f"This export writes at most {self.search.max_length} tokens.")
        if search.block_repeats and not self.search.block_repeats:
            raise InputError("This export cannot block repeats. Export it with such a search.")
        context, state = self.encode(image)
        writer = Writer(partial(self.step, context), state, self.manifest.special, self.text)
        return best_caption(writer, search), writer

    def as_keras_model(self, beam: int | None = None, lookahead: float | str | None = None) -> Any:
        """A `keras.Model` from pixels to token ids, which calls LiteRT through Python."""
        search, special = self.choose_search(beam, lookahead), self.manifest.special
        start_tensorflow()
        import tensorflow as tf

        from kerascap.inference.token_model import TokenModel

        @tf.numpy_function(Tout=tf.int32)
        def tokens(pixels: np.ndarray) -> np.ndarray:
            rows = np.full((len(pixels), search.max_length), special.pad, np.int32)
            for row, (context, state) in zip(rows, map(self.encode, pixels), strict=True):
                steps = partial(map, partial(self.step, context))
                best = beam_search(steps, state, search, special).tokens
                row[: len(best)] = best
            return rows

        return TokenModel(tokens, self.image_size, search.max_length, self.text)

    def encode(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        """The `encode` signature: the image's context, and the state before the start token."""
        outputs = self._encoded(image)
        return outputs["context"].copy(), outputs["state"].copy()

    def evidence(self, image: Any) -> Evidence:
        has_any = len(self._encode.get_output_details()) > 2
        return Evidence.of(self._encoded(image) if has_any else {}, self.text)

    def step(
        self, context: np.ndarray, state: np.ndarray, token: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `step` signature: the logits [vocabulary] after `token`, and the new state."""
        with self._lock:
            outputs = self._step(context=context, state=state, token=np.array([token], np.int32))
        return outputs["logits"][0], outputs["next_state"]

    def greedy_tokens(self, image: Any) -> np.ndarray:
        """The `caption` signature: int32 [max_length], padded after the end token."""
        pixels = self._pixels(image)
        with self._lock:
            return self._interpreter.get_signature_runner("caption")(image=pixels)["tokens"][0]

    def logits(self, image: Any, tokens: Sequence[int]) -> np.ndarray:
        """[tokens, vocabulary]: the logits from which each of `tokens` would be chosen."""
        context, state = self.encode(image)
        rows = []
        for token in [self.manifest.special.start, *tokens[:-1]]:
            logits, state = self.step(context, state, token)
            rows.append(logits)
        return np.stack(rows)

    def text(self, tokens: Iterable[int]) -> str:
        return self.manifest.text(tokens)

    def _encoded(self, image: Any) -> Arrays:
        pixels = self._pixels(image)
        with self._lock:
            return self._last.get(pixels, lambda pixels: self._encode(image=pixels))

    def _pixels(self, image: Any) -> np.ndarray:
        return load_image(image, self.image_size)[None]
