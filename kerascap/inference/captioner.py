"""A trained model as users hold it: load, save, caption."""

import copy
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap._support.registry import import_path, is_import_path
from kerascap._support.storage import staged
from kerascap.critics import ValueNetwork
from kerascap.data import Example, load_image
from kerascap.decoders import DECODERS, Decoder
from kerascap.encoders import Encoder, encoder_revision, load_encoder
from kerascap.errors import InputError
from kerascap.features.examples import example_features
from kerascap.features.table import with_pooled
from kerascap.formats.calibration import Calibration
from kerascap.formats.manifest import Manifest
from kerascap.formats.model_folder import (
    FLICKR8K_MODEL,
    KERAS_SUFFIX,
    VOCABULARY,
    Description,
    EncoderSpec,
    find_model,
    pack_into_keras_file,
)
from kerascap.formats.search import Caption, Search
from kerascap.formats.versions import damaged
from kerascap.inference.base import BaseCaptioner, checked_search
from kerascap.inference.candidates import Writer
from kerascap.inference.stepping import StaticSteps
from kerascap.layers.decoder import find_decoder
from kerascap.layers.network import ImageTextNetwork
from kerascap.layers.pretrained import PretrainedDecoder
from kerascap.layers.weights import load_weights, save_weights
from kerascap.search import Lookahead, beam_search, greedy_search
from kerascap.search.repeats import RepeatBlocker
from kerascap.search.step import State, Step
from kerascap.text import Vocabulary

_IMAGES_AT_ONCE = 8


@dataclass(eq=False)
class Captioner(BaseCaptioner):
    """A decoder with all that it needs to caption a photo.

    Attributes:
        search: the default search.
        value: the value network, which lookahead needs.
        lookahead_weight: what `lookahead="auto"` means.
        encoder_weights: a folder to take the encoder from, where it cannot be downloaded.
        calibration: of `confidence`, which a run fits on its validation split.
    """

    decoder: Decoder
    vocabulary: Vocabulary
    encoder_spec: EncoderSpec
    search: Search = field(default_factory=Search)
    value: ValueNetwork | None = None
    lookahead_weight: float | None = None
    encoder_weights: Path | None = None
    calibration: Calibration | None = None
    _graphs: dict[Any, Callable[..., Any]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for network in self._networks.values():
            network.special = self.vocabulary.special

    @classmethod
    def load(
        cls,
        model: str | Path = FLICKR8K_MODEL,
        encoder_weights: str | Path | None = None,
        decoder: type[Decoder] | None = None,
    ) -> Self:
        """Open a model folder, a run's best checkpoint, or a shipped model by name.

        A user's decoder is imported from its module, unless its class is given as `decoder`.
        """
        folder = find_model(model)
        about = Description.read(folder)
        kinds: dict[str, Any] = {
            "decoder": stored_decoder(about, folder, decoder),
            "value": ValueNetwork,
        }
        weights, configs = user_path(encoder_weights) if encoder_weights else None, about.networks
        if issubclass(kinds["decoder"], PretrainedDecoder):
            vocabulary = kinds["decoder"].vocabulary_of(about.encoder.name, weights)
            about.encoder.check_revision(encoder_revision(about.encoder.name, weights))
            configs["decoder"]["base_weights"] = weights and str(weights)
        else:
            vocabulary = Vocabulary.load(folder / VOCABULARY, about.tokenizer)
        try:
            networks = {name: kinds[name].from_config(c) for name, c in configs.items()}
            for name, network in networks.items():
                load_weights(network, folder / f"{name}.safetensors")
            network = networks["decoder"]
        except (KeyError, TypeError, ValueError) as error:
            if isinstance(error, InputError) and issubclass(kinds["decoder"], PretrainedDecoder):
                raise  # it is about the frozen model
            if about.decoder in DECODERS and decoder is None:
                raise damaged(folder, f"its weights do not fit model.json: {error}") from error
            raise InputError(
                f"{folder} does not fit {import_path(kinds['decoder'])} ({type(error).__name__}: "
                f"{error}). Use the class as it was when the model was saved."
            ) from error
        return cls(
            network,
            vocabulary,
            about.encoder,
            about.search,
            networks.get("value"),
            about.lookahead_weight,
            weights,
            about.calibration,
        )

    def save(self, folder: str | Path) -> None:
        """Write a new model folder, whole or not at all.

        A name that ends in .keras gives one file, which `keras.saving.load_model` also opens, as
        the decoder.
        """
        path = user_path(folder)
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"{path} already exists. Save the model to a new folder.")
        with staged(path) as draft:
            if path.suffix != KERAS_SUFFIX or path.is_dir():
                draft.mkdir()
                self._write(draft)
                return
            self.decoder.save(draft)
            with tempfile.TemporaryDirectory() as scratch:
                self._write(Path(scratch))
                pack_into_keras_file(Path(scratch), draft)

    def _write(self, folder: Path) -> None:
        configs = {name: network.get_config() for name, network in self._networks.items()}
        if isinstance(self.decoder, PretrainedDecoder):
            configs["decoder"]["base_weights"] = None  # `load` is told where they are
        else:
            self.vocabulary.save(folder / VOCABULARY)
        for name, network in self._networks.items():
            save_weights(network, folder / f"{name}.safetensors")
        Description(
            DECODERS.name_of(type(self.decoder)),
            configs,
            self.encoder_spec,
            self.vocabulary.tokenizer,
            self.search,
            self.lookahead_weight,
            calibration=self.calibration,
        ).write(folder)

    def manifest(self, quantize: str, search: Search) -> Manifest:
        """What an export of this model says of itself."""
        names = self.encoder_spec.name, DECODERS.name_of(type(self.decoder))
        words = self.vocabulary
        manifest = Manifest(*names, quantize, self.encoder.size, search, list(words.pieces))
        manifest = replace(manifest, special=words.special, byte_level=words.byte_level)
        return replace(manifest, calibration=self.calibration)

    def in_float32(self) -> Self:
        """As it is exported: without the mixed precision that it may have been made under."""
        plain = copy.copy(self)
        plain.decoder, plain._graphs = self.decoder.in_float32(), {}
        plain.value = self.value and self.value.in_float32()
        return self if plain._networks == self._networks else plain

    @property
    def _networks(self) -> dict[str, ImageTextNetwork]:
        return {"decoder": self.decoder} | ({"value": self.value} if self.value else {})

    @cached_property
    def encoder(self) -> Encoder:
        """The image encoder, loaded when it is first needed."""
        spec = self.encoder_spec
        spec.check_reads_photos()
        encoder = load_encoder(spec.name, self.encoder_weights, spec.grid)
        spec.check_revision(encoder.revision)
        return encoder

    @property
    def image_size(self) -> int:
        return self.encoder.size

    def choose_search(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> Search:
        if self.value is None and lookahead not in (None, 1):
            raise InputError(
                "Lookahead needs a value network, and this model has none. Fit one with: kerascap "
                "train DATA --init MODEL --epochs 0 --rl-epochs 0 --value-epochs 2"
            )
        if isinstance(lookahead, str):
            if lookahead != "auto" or self.lookahead_weight is None:
                raise InputError(f"This model has no lookahead weight {lookahead!r}. Give 0 to 1.")
            lookahead = self.lookahead_weight
        return self.search.overridden(beam=beam, lookahead=lookahead)

    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        features = []
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            pixels = [
                load_image(x, self.encoder.size) for x in images[start : start + _IMAGES_AT_ONCE]
            ]
            features.append(self.encoder.encode(np.stack(pixels)))
        return self.describe_features(np.concatenate(features), search) if features else []

    def start_writing(self, image: Any, search: Search) -> tuple[Caption, Writer]:
        features = self.encoder.encode(load_image(image, self.encoder.size)[None])
        [caption] = self.describe_features(features, search)
        if (key := (StaticSteps, search)) not in self._graphs:
            self._graphs[key] = StaticSteps(self.decoder, self.vocabulary, search)
        step, state = self._graphs[key](features)
        return caption, Writer(step, state, self.vocabulary.special, self.vocabulary.decode)

    def describe_examples(
        self, examples: Sequence[Example], features: str | None, search: Search
    ) -> list[Caption]:
        """Caption a data set's images through the cache, or from the .npz file `features`."""
        spec, weights = self.encoder_spec, self.encoder_weights
        found = example_features(examples, spec, weights, features, or_pooled=True)
        return self.describe_features(found, search)

    def describe_features(self, features: Any, search: Search | None = None) -> list[Caption]:
        """Caption images from their encoder's features, [images, ...].

        A model that reads a grid also takes pooled vectors alone, and captions worse from them.
        """
        search = checked_search(search) or self.search
        features = features if hasattr(features, "shape") else np.asarray(features)
        graph = self._graph(search, lambda features: self.run_search(features, search))
        return [
            Caption(self.vocabulary.decode(tokens), float(score))
            for rows in self._batches(features, search.beam)
            for tokens, score in zip(*(part.numpy().tolist() for part in graph(rows)), strict=True)
        ]

    def greedy_captions(self, features: Any) -> list[str]:
        """As `describe_features` with beam 1, without scores; quicker, for use between epochs."""
        search = self.search
        graph = self._graph(
            None, lambda rows: greedy_search(*self._start(rows, search), search.max_length)
        )
        batches = (graph(rows).numpy().tolist() for rows in self._batches(features, 1))
        return [self.vocabulary.decode(tokens) for batch in batches for tokens in batch]

    def run_search(self, features: tf.Tensor, search: Search) -> tuple[tf.Tensor, tf.Tensor]:
        """Tokens [images, max_length] and log-probabilities [images], as TensorFlow ops."""
        lookahead = None
        if search.lookahead < 1:
            if self.value is None:
                raise ValueError("Lookahead needs a value network")
            lookahead = Lookahead(*self.value.start(features), search.lookahead)
        step, state = self._start(features, search)
        return beam_search(
            step, state, search.max_length, search.beam, search.length_penalty, lookahead
        )

    def _start(self, features: tf.Tensor, search: Search) -> tuple[Step, State]:
        step, state = self.decoder.start(features)
        if search.block_repeats:
            return RepeatBlocker(self.vocabulary, search.max_length).start(step, state)
        return step, state

    def _graph(self, key: Search | None, function: Callable[..., Any]) -> Callable[..., Any]:
        if key not in self._graphs:
            spec = tf.TensorSpec([None, *self.decoder.feature_shape])
            self._graphs[key] = tf.function(function, input_signature=[spec], autograph=False)
        return self._graphs[key]

    @property
    def _reads_regions(self) -> bool:
        spec = self.encoder_spec
        return spec.foreign and not spec.grid and len(self.decoder.feature_shape) > 1

    def _batches(self, features: Any, beam: int) -> Iterable[np.ndarray]:
        size, shape = max(self.decoder.rows_at_once // beam, 1), self.decoder.feature_shape
        for start in range(0, len(features), size):
            rows = np.asarray(features[np.arange(start, min(start + size, len(features)))], "f4")
            if self._reads_regions and rows.shape[1:] == (shape[0] - 1, shape[1]):
                rows = with_pooled(rows)
            elif len(shape) > 1 and rows.shape[1:] == shape[1:]:
                if not start:
                    warn("this model reads a grid, and captions worse from pooled features alone.")
                rows = np.repeat(rows[:, None], shape[0], axis=1)
            if rows.shape[1:] != shape:
                raise InputError(
                    f"These features have the shape {rows.shape[1:]}, but the model reads "
                    f"{self.encoder_spec.name}'s, {(shape[0] - self._reads_regions, *shape[1:])}."
                )
            yield rows


def stored_decoder(about: Description, folder: Path, given: Any = None) -> type[Decoder]:
    """The class of a model folder's decoder, unless one is `given`."""
    if not (given or about.decoder in DECODERS or is_import_path(about.decoder)):
        raise InputError(
            f"{folder} has the decoder {about.decoder!r}, which this kerascap does not know. "
            "Upgrade kerascap; or, if it is your own, write its module:Name in model.json."
        )
    try:
        return find_decoder(given or about.decoder)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error
