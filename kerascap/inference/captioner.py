"""A trained model as users hold it: load, save, caption."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf
from safetensors import SafetensorError

from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap._support.storage import staged
from kerascap.critics import ValueNetwork
from kerascap.data import Example, load_image
from kerascap.decoders import DECODERS, Decoder
from kerascap.encoders import Encoder, load_encoder
from kerascap.errors import InputError
from kerascap.features.examples import example_features
from kerascap.formats.model_folder import (
    DEFAULT_MODEL,
    VOCABULARY,
    Description,
    EncoderSpec,
    damaged,
    find_model,
)
from kerascap.formats.search import Caption, Search
from kerascap.inference.base import BaseCaptioner
from kerascap.layers.weights import load_weights, save_weights
from kerascap.search import Lookahead, beam_search, greedy_search
from kerascap.text import Vocabulary

_BEAMS_AT_ONCE = 384
_IMAGES_AT_ONCE = 8


@dataclass(eq=False)
class Captioner(BaseCaptioner):
    """A decoder with all that it needs to caption a photo.

    Attributes:
        search: the default search.
        value: the value network, which lookahead needs.
        lookahead_weight: what `lookahead="auto"` means.
        encoder_weights: a folder to take the encoder from, where it cannot be downloaded.
    """

    decoder: Decoder
    vocabulary: Vocabulary
    encoder_spec: EncoderSpec
    search: Search = field(default_factory=Search)
    value: ValueNetwork | None = None
    lookahead_weight: float | None = None
    encoder_weights: Path | None = None
    _graphs: dict[Search | None, Callable[..., Any]] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def load(
        cls, model: str | Path = DEFAULT_MODEL, encoder_weights: str | Path | None = None
    ) -> Self:
        """Open a model folder, a run's best checkpoint, or a shipped model by name."""
        folder = find_model(model)
        about = Description.read(folder)
        if about.decoder not in DECODERS:
            raise InputError(f"{folder} has the decoder {about.decoder!r}. Upgrade kerascap.")
        kinds: dict[str, Any] = {"decoder": DECODERS[about.decoder], "value": ValueNetwork}
        try:
            networks = {name: kinds[name].from_config(c) for name, c in about.networks.items()}
            for name, network in networks.items():
                load_weights(network, folder / f"{name}.safetensors")
            decoder = networks["decoder"]
        except (KeyError, TypeError, ValueError, SafetensorError) as error:
            raise damaged(folder, f"its weights do not fit model.json: {error}") from error
        return cls(
            decoder,
            Vocabulary.load(folder / VOCABULARY, about.tokenizer),
            about.encoder,
            about.search,
            networks.get("value"),
            about.lookahead_weight,
            user_path(encoder_weights) if encoder_weights else None,
        )

    def save(self, folder: str | Path) -> None:
        """Write a new model folder, whole or not at all."""
        folder = user_path(folder)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists. Save the model to a new folder.")
        networks = {"decoder": self.decoder} | ({"value": self.value} if self.value else {})
        with staged(folder) as draft:
            draft.mkdir()
            self.vocabulary.save(draft / VOCABULARY)
            for name, network in networks.items():
                save_weights(network, draft / f"{name}.safetensors")
            Description(
                self.decoder.name,
                {name: network.get_config() for name, network in networks.items()},
                self.encoder_spec,
                self.vocabulary.tokenizer,
                self.search,
                self.lookahead_weight,
            ).write(draft)

    @cached_property
    def encoder(self) -> Encoder:
        """The image encoder, loaded when it is first needed."""
        spec = self.encoder_spec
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

    def describe(self, images: Iterable[Any], search: Search | None = None) -> list[Caption]:
        images, features = list(images), []
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            pixels = [
                load_image(x, self.encoder.size) for x in images[start : start + _IMAGES_AT_ONCE]
            ]
            features.append(self.encoder.encode(np.stack(pixels)))
        return self.describe_features(np.concatenate(features), search) if features else []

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
        search = search or self.search
        graph = self._graph(search, lambda features: self.run_search(features, search))
        return [
            Caption(self.vocabulary.decode(tokens), float(score))
            for rows in self._batches(features, search.beam)
            for tokens, score in zip(*(part.numpy().tolist() for part in graph(rows)), strict=True)
        ]

    def greedy_captions(self, features: Any) -> list[str]:
        """As `describe_features` with beam 1, without scores; quicker, for use between epochs."""
        graph = self._graph(
            None, lambda rows: greedy_search(*self.decoder.start(rows), self.search.max_length)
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
        step, state = self.decoder.start(features)
        return beam_search(
            step, state, search.max_length, search.beam, search.length_penalty, lookahead
        )

    def _graph(self, key: Search | None, function: Callable[..., Any]) -> Callable[..., Any]:
        if key not in self._graphs:
            spec = tf.TensorSpec([None, *self.decoder.feature_shape])
            self._graphs[key] = tf.function(function, input_signature=[spec], autograph=False)
        return self._graphs[key]

    def _batches(self, features: Any, beam: int) -> Iterable[np.ndarray]:
        size, shape = _BEAMS_AT_ONCE // beam, self.decoder.feature_shape
        for start in range(0, len(features), size):
            rows = np.asarray(features[np.arange(start, min(start + size, len(features)))], "f4")
            if len(shape) > 1 and rows.shape[1:] == shape[1:]:
                if not start:
                    warn("this model reads a grid, and captions worse from pooled features alone.")
                rows = np.repeat(rows[:, None], shape[0], axis=1)
            if rows.shape[1:] != shape:
                raise InputError(
                    f"These features have the shape {rows.shape[1:]}, but the model reads "
                    f"{self.encoder_spec.name}'s, {shape}."
                )
            yield rows
