"""A trained model as users hold it: load, save, caption."""

import copy
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from kerascap._support.console import warn
from kerascap._support.last_image import LastImage
from kerascap._support.paths import user_path
from kerascap._support.registry import import_path, is_import_path
from kerascap._support.storage import staged
from kerascap.critics import ValueNetwork
from kerascap.data import Example, load_image
from kerascap.decoders import DECODERS, Decoder
from kerascap.decoders.smolvlm_base import SmolVLM
from kerascap.encoders import Encoder
from kerascap.encoders.presets import FLOAT32
from kerascap.errors import InputError
from kerascap.features.base_model import BaseModel, base_model_class
from kerascap.features.provenance import check_same_network
from kerascap.features.siglip import SiglipVector
from kerascap.features.table import with_pooled
from kerascap.formats.calibration import Calibration, Evidence
from kerascap.formats.domain import Domain
from kerascap.formats.manifest import Manifest
from kerascap.formats.model_folder import (
    DEFAULT_MODEL,
    DOMAIN,
    KERAS_SUFFIX,
    Description,
    EncoderSpec,
    ModelFolder,
    pack_into_keras_file,
)
from kerascap.formats.search import Caption, Search
from kerascap.formats.versions import damaged
from kerascap.inference.attention_maps import AttentionMap, attention_maps
from kerascap.inference.base import BaseCaptioner, checked_search
from kerascap.inference.candidates import Writer
from kerascap.inference.stepping import StaticSteps
from kerascap.inference.token_model import TokenModel
from kerascap.layers.decoder import find_decoder
from kerascap.layers.inputs import split_inputs, with_inputs
from kerascap.layers.network import ImageTextNetwork, Tensors
from kerascap.layers.weights import load_weights, save_weights
from kerascap.litert.smolvlm import LiteSmolVLM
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
        domain: of its training photos. The confidence falls to 0 far from them.
    """

    decoder: Decoder
    vocabulary: Vocabulary
    encoder_spec: EncoderSpec
    search: Search = field(default_factory=Search)
    value: ValueNetwork | None = None
    lookahead_weight: float | None = None
    encoder_weights: Path | None = None
    calibration: Calibration | None = None
    trained_on: str | None = field(default=None, repr=False)
    folder: Path | None = None
    domain: Domain | None = field(default=None, repr=False)
    _graphs: dict[Any, Callable[..., Any]] = field(default_factory=dict, init=False, repr=False)
    _last: LastImage[np.ndarray] = field(default_factory=LastImage, init=False, repr=False)

    def __post_init__(self) -> None:
        for network in self._networks.values():
            network.special = self.vocabulary.special

    @classmethod
    def load(
        cls,
        model: str | Path = DEFAULT_MODEL,
        encoder_weights: str | Path | None = None,
        decoder: type[Decoder] | None = None,
        trust_code: bool = False,
    ) -> Self:
        """Open a model folder, a run's best checkpoint, a shipped model or hf://OWNER/NAME.

        A user's decoder or encoder is imported from its module only with `trust_code`. The
        decoder's class may be given as `decoder` instead.
        """
        stored = ModelFolder.open(model, trust_code, own_decoder=bool(decoder))
        return cls.of(stored, encoder_weights, decoder)

    @classmethod
    def of(
        cls, stored: ModelFolder, weights: str | Path | None, decoder: type[Decoder] | None = None
    ) -> Self:
        folder, about = stored.path, stored.about
        kind = _stored_decoder(stored, decoder)
        base = base_model_class(kind).of(about.encoder, weights)
        vocabulary = base.load_vocabulary(folder, about.tokenizer)
        try:
            config = about.networks["decoder"] | base.decoder_arguments()
            networks = {"decoder": kind.from_config(config)}
            if "value" in about.networks:
                networks["value"] = ValueNetwork.from_config(about.networks["value"])
            for name, network in networks.items():
                load_weights(network, folder / f"{name}.safetensors")
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            if about.decoder in DECODERS and decoder is None:
                raise damaged(folder, f"its weights do not fit model.json: {error}") from error
            raise InputError(
                f"{folder} does not fit {import_path(kind)} ({type(error).__name__}: {error}). "
                "Use the class as it was when the model was saved."
            ) from error
        return cls(
            networks["decoder"],
            vocabulary,
            about.encoder,
            about.search,
            networks.get("value"),
            about.lookahead_weight,
            base.weights,
            about.calibration,
            about.trained_on,
            folder,
            stored.domain,
        )

    def in_keras(self) -> Self:
        return self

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

    def push_to_hub(
        self,
        repo_id: str,
        *,
        card: str | Path | None = None,
        private: bool | None = None,
        token: str | None = None,
    ) -> str:
        """Send the model to OWNER/NAME on the Hugging Face Hub. Returns hf://OWNER/NAME@COMMIT.

        Args:
            card: a Markdown file. By default the repository keeps its card, or gets the README.md
                of the model's folder. A section on using the model is added either way.
            private: a new repository is private unless this is False.
            token: by default HF_TOKEN, or that of `hf auth login`.
        """
        from kerascap.inference.publishing import push

        with tempfile.TemporaryDirectory() as scratch:
            self._write(Path(scratch))
            return push(Path(scratch), repo_id, card, self.folder, private, token)

    def as_keras_model(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> TokenModel:
        """The encoder and the search as one model, which shares this captioner's weights."""
        search = self.choose_search(beam, lookahead)
        return TokenModel(
            lambda pixels: self.run_search(self.encode_pixels(pixels, rounded=True), search)[0],
            self.image_size,
            search.max_length,
            self.vocabulary.decode,
            [self.encoder, *self._networks.values()],
        )

    def _write(self, folder: Path) -> None:
        configs = {name: network.get_config() for name, network in self._networks.items()}
        # A path on this computer is no part of the model: `load` is told where the weights are.
        configs["decoder"] |= replace(self.base, weights=None).decoder_arguments()
        self.base.save_vocabulary(self.vocabulary, folder)
        for name, network in self._networks.items():
            save_weights(network, folder / f"{name}.safetensors")
        if self.domain:
            self.domain.write(folder / DOMAIN)
        Description(
            DECODERS.name_of(type(self.decoder)),
            configs,
            self.encoder_spec,
            self.vocabulary.tokenizer,
            self.search,
            self.lookahead_weight,
            calibration=self.calibration,
            trained_on=self.trained_on,
        ).write(folder)

    def manifest(self, quantize: str, search: Search) -> Manifest:
        """What an export of this model says of itself."""
        names = self.encoder_spec.name, DECODERS.name_of(type(self.decoder))
        words = self.vocabulary
        manifest = Manifest(*names, quantize, self.encoder.size, search, list(words.pieces))
        manifest = replace(manifest, special=words.special, byte_level=words.byte_level)
        return replace(manifest, calibration=self.calibration, trained_on=self.trained_on)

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
    def base(self) -> BaseModel:
        return base_model_class(type(self.decoder)).of(self.encoder_spec, self.encoder_weights)

    @property
    def encoder(self) -> Encoder:
        """The image encoder, loaded when it is first needed."""
        return self.base.encoder

    @property
    def image_size(self) -> int:
        return self.encoder.size

    @property
    def reads_files(self) -> bool:
        return bool(self.decoder.needs)

    @property
    def follows_prompts(self) -> bool:
        return isinstance(self.base, SmolVLM)

    @cached_property
    def chat_model(self) -> LiteSmolVLM:
        return LiteSmolVLM(self.encoder_spec, self.base.weights)

    @property
    def has_attention_maps(self) -> bool:
        return getattr(self.decoder, "gives_attention_maps", False) and self.encoder_spec.grid > 0

    def attention_maps(self, image: Any, caption: str) -> list[AttentionMap]:
        return attention_maps(self, self.encode_images([image]), caption)

    def features_of(self, examples: Sequence[Example], file: str | None = None) -> Any:
        """All that the decoder reads of a data set's images: through the cache, or from a file."""
        features = self.base.features(examples, file, or_pooled=True)
        if file:
            check_same_network(self.base, self.decoder.normalization, features, examples)
        return self._with_inputs(features, [example.path for example in examples], FLOAT32)

    def encode_images(self, images: Sequence[Any]) -> Any:
        """All that the decoder reads of these images, computed now."""
        features = []
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            some = images[start : start + _IMAGES_AT_ONCE]
            pixels = [load_image(image, self.image_size) for image in some]
            features.append(self._last.get(np.stack(pixels), self.encoder.encode))
        return self._with_inputs(np.concatenate(features), images)

    def encode_pixels(self, pixels: tf.Tensor, rounded: bool = False) -> Any:
        """The same in TensorFlow ops, for an export. `rounded` is to float16, as the cache is."""
        features = self.encoder(pixels)
        if rounded:
            features = tf.cast(tf.cast(features, tf.float16), tf.float32)
        inputs = {need.name: need.compute(pixels, self.vocabulary) for need in self.decoder.needs}
        return with_inputs(features, inputs)

    def evidence(self, image: Any) -> Evidence:
        if self.domain is None and type(self.decoder).tag_evidence is Decoder.tag_evidence:
            return Evidence()
        return self.evidence_of(self.encode_images([image]))[0]

    def evidence_of(self, features: Any) -> list[Evidence]:
        """Each image's, from features as `describe_features` takes them."""
        found = []
        for rows in self._batches(features, 1):
            outputs = self.run_evidence(tf.nest.map_structure(tf.constant, rows))
            found += [
                Evidence.of({k: x[n : n + 1] for k, x in outputs.items()}, self.vocabulary.decode)
                for n in range(len(split_inputs(rows)[0]))
            ]
        return found

    def run_evidence(self, features: Any) -> Tensors:
        """The same in TensorFlow ops, for an export."""
        outputs = self.decoder.tag_evidence(features)
        if self.domain:
            outputs["familiarity"] = self.domain.familiarity(domain_vectors(features), keras.ops)
        return outputs

    def _with_inputs(
        self, features: Any, photos: Sequence[Any], precision: str | None = None
    ) -> Any:
        inputs = self.base.inputs(self.decoder.needs, photos, self.vocabulary, precision)
        return with_inputs(features, inputs)

    def choose_search(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> Search:
        if self.value is None and lookahead not in (None, 1):
            raise InputError(
                "Lookahead needs a value network, and this model has none. Give --model "
                "general-small, or fit one with: kerascap train DATA"
                " --init MODEL --epochs 0 --rl-epochs 0 --value-epochs 2"
            )
        if isinstance(lookahead, str):
            if lookahead != "auto" or self.lookahead_weight is None:
                raise InputError(f"This model has no lookahead weight {lookahead!r}. Give 0 to 1.")
            lookahead = self.lookahead_weight
        return self.search.overridden(beam=beam, lookahead=lookahead)

    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        return self.describe_features(self.encode_images(images), search) if images else []

    def start_writing(self, image: Any, search: Search) -> tuple[Caption, Writer]:
        features = self.encode_images([image])
        [caption] = self.describe_features(features, search)
        if (key := (StaticSteps, search)) not in self._graphs:
            self._graphs[key] = StaticSteps(self.decoder, self.vocabulary, search)
        step, state = self._graphs[key](features)
        return caption, Writer(step, state, self.vocabulary.special, self.vocabulary.decode)

    def describe_examples(
        self, examples: Sequence[Example], features: str | None, search: Search
    ) -> list[Caption]:
        """Caption a data set's images through the cache, or from the .npz file `features`."""
        return self.describe_features(self.features_of(examples, features), search)

    def describe_features(self, features: Any, search: Search | None = None) -> list[Caption]:
        """Caption images from their encoder's features, [images, ...].

        A model that reads a grid also takes pooled vectors alone, and captions worse from them.
        One that `needs` further inputs takes a dict, with the encoder's features under "image".
        """
        search = checked_search(search) or self.search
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
            spec = self.decoder.feature_spec()
            self._graphs[key] = tf.function(function, input_signature=[spec], autograph=False)
        return self._graphs[key]

    @property
    def _reads_regions(self) -> bool:
        spec = self.encoder_spec
        return spec.foreign and not spec.grid and len(self.decoder.feature_shape) > 1

    def _batches(self, features: Any, beam: int) -> Iterable[Any]:
        features, inputs = split_inputs(features)
        features = features if hasattr(features, "shape") else np.asarray(features)
        if missing := [need.name for need in self.decoder.needs if need.name not in inputs]:
            raise InputError(f"This model also needs {missing[0]!r}. Use its `features_of`.")
        size, shape = max(self.decoder.rows_at_once // beam, 1), self.decoder.feature_shape
        for start in range(0, len(features), size):
            images = np.arange(start, min(start + size, len(features)))
            rows = np.asarray(features[images], np.float32)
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
            yield with_inputs(rows, {n.name: inputs[n.name][images] for n in self.decoder.needs})


def domain_vectors(features: Any) -> Any:
    """[images, width]: SigLIP's vectors where a decoder reads those, or else the pooled ones."""
    image, inputs = split_inputs(features)
    return inputs.get(SiglipVector.name, image if len(image.shape) == 2 else image[:, 0])


def _stored_decoder(stored: ModelFolder, given: Any = None) -> type[Decoder]:
    """The class of a model folder's decoder, unless one is `given`."""
    folder, about = stored.path, stored.about
    if not (given or about.decoder in DECODERS or is_import_path(about.decoder)):
        raise InputError(
            f"{folder} has the decoder {about.decoder!r}, which this kerascap does not know. "
            "Upgrade kerascap; or, if it is your own, write its module:Name in model.json."
        )
    try:
        return find_decoder(given or about.decoder)
    except InputError as error:
        raise InputError(f"{folder}: {error}") from error
