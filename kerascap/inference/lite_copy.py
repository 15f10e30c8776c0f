"""Captioning through a model folder's LiteRT copy, which starts without TensorFlow."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from kerascap._support.caching import cached
from kerascap._support.console import say, warn
from kerascap._support.parts import DECODERS
from kerascap._support.paths import user_path
from kerascap._support.version import __version__
from kerascap.data import Example
from kerascap.encoders import encoder_revision, find_preset
from kerascap.errors import InputError
from kerascap.formats.calibration import Evidence
from kerascap.formats.model_folder import DESCRIPTION, ModelFolder
from kerascap.formats.search import Caption, Search
from kerascap.inference.attention_maps import AttentionMap
from kerascap.inference.base import BaseCaptioner
from kerascap.inference.candidates import Writer
from kerascap.inference.lite import LiteCaptioner
from kerascap.inference.lite_chat import LiteChat
from kerascap.litert.smolvlm import LiteSmolVLM

# Each is about 100 MB or less. Converting a larger one takes minutes, and gigabytes of memory.
_SMALL_ENCODERS = ("dinov2-small", "resnet18", "resnet50")
_CHAT = "smolvlm-tags"  # its copy is in int8, and needs no converter


def is_worth_copying(stored: ModelFolder) -> bool:
    """A user's decoder is not: its code can change while the folder does not."""
    decoder, encoder = stored.about.decoder, stored.about.encoder.name
    return decoder == _CHAT or (decoder in DECODERS and encoder in _SMALL_ENCODERS)


def _shared(name: str) -> Any:
    """A field that is the Keras model's own, once that is loaded."""
    return property(
        lambda self: getattr(self._keras or self._fields, name),
        lambda self, value: setattr(self._keras or self._fields, name, value),
    )


class CopyCaptioner(BaseCaptioner):
    """The copy is made for the first caption, and kept in the cache.

    What the copy cannot do, and every other member of a `Captioner`, goes to the Keras model. From
    then on that model also captions, as it may have been changed.
    """

    search, calibration = _shared("search"), _shared("calibration")
    trained_on, folder = _shared("trained_on"), _shared("folder")

    def __init__(
        self, stored: ModelFolder, weights: str | Path | None, load: Callable[[], Any]
    ) -> None:
        self._stored, self._load, self._keras = stored, load, None
        self._fields = SimpleNamespace()
        self.search, self.calibration = stored.about.search, stored.about.calibration
        self.trained_on, self.folder = stored.about.trained_on, stored.path
        self._weights = user_path(weights) if weights else None
        if weights:
            encoder = stored.about.encoder
            encoder.check_revision(encoder_revision(encoder.name, self._weights))

    def in_keras(self) -> Any:
        if not self._keras:
            self._keras = self._load()
            vars(self._keras).update(vars(self._fields))
        return self._keras

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.in_keras(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self.in_keras(), name, value)

    @property
    def image_size(self) -> int:
        return find_preset(self._stored.about.encoder.name, self._weights).size

    @property
    def follows_prompts(self) -> bool:
        return self._stored.about.decoder == _CHAT

    def runs_side_by_side(self, search: Search) -> bool:
        return self.follows_prompts and not self._keras and search.lookahead == 1

    @cached_property
    def chat_model(self) -> LiteSmolVLM:
        return LiteSmolVLM(self._stored.about.encoder, self._weights)

    @cached_property
    def chat_copy(self) -> LiteChat:
        """The copy of a model that `follows_prompts`."""
        return LiteChat(self._stored, self.chat_model)

    @property
    def has_attention_maps(self) -> bool:
        return self.follows_prompts or self.in_keras().has_attention_maps

    def attention_maps(self, image: Any, caption: str) -> list[AttentionMap]:
        runner = self.chat_copy if self.follows_prompts else self.in_keras()
        return runner.attention_maps(image, caption)

    def choose_search(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> Search:
        if lookahead is None:
            return self.search.overridden(beam=beam)
        return self.in_keras().choose_search(beam, lookahead)

    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        return self._runner(search).describe_images(images, search)

    def start_writing(self, image: Any, search: Search) -> tuple[Caption, Writer]:
        return self._runner(search).start_writing(image, search)

    def evidence(self, image: Any) -> Evidence:
        return self._runner(self.search).evidence(image)

    def describe_examples(
        self, examples: Sequence[Example], features: str | None, search: Search
    ) -> list[Caption]:
        """In Keras, which reads the cached features."""
        return self.in_keras().describe_examples(examples, features, search)

    def _runner(self, search: Search) -> BaseCaptioner | LiteChat:
        if self.follows_prompts:
            return self.chat_copy if self.runs_side_by_side(search) else self.in_keras()
        own = self._stored.about.search
        as_copied = (search.lookahead, search.block_repeats) == (1, own.block_repeats)
        fits = as_copied and search.max_length <= own.max_length and not self._keras
        return (fits and self._copy) or self.in_keras()

    @cached_property
    def _copy(self) -> LiteCaptioner | None:
        # model.json has the checksums of the weights, and the encoder's revision.
        digest = hashlib.sha256((self._stored.path / DESCRIPTION).read_bytes()).hexdigest()[:16]
        try:
            return LiteCaptioner(cached(f"litert/{digest}-{__version__}.tflite", self._convert))
        except (InputError, OSError) as error:
            _ = self.in_keras().encoder  # a failed download ends it here
            warn(f"captioning with Keras, which starts slowly. {error}")
            return None

    def _convert(self, file: Path) -> None:
        model = self._load().in_float32()
        from kerascap.inference.lite_conversion import write_checked_copy

        say("Converting this model for LiteRT, once, so that later calls start at once")
        write_checked_copy(model, file)
