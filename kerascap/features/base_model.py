"""The frozen model under a decoder: its encoder, its vocabulary, and where its weights are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from kerascap._support.console import warn
from kerascap._support.paths import user_path
from kerascap.data import Example
from kerascap.encoders import Encoder, Preset, encoder_revision, find_preset, load_encoder
from kerascap.encoders.preprocessing import DEFAULT_SIZE
from kerascap.encoders.presets import FLOAT32
from kerascap.encoders.revisions import pinned, reopened
from kerascap.errors import InputError
from kerascap.features.extraction import extract_features
from kerascap.features.precomputed import read_features
from kerascap.features.table import Features
from kerascap.formats.model_folder import FOREIGN, VOCABULARY, EncoderSpec
from kerascap.layers.inputs import Input, read_inputs
from kerascap.text import TOKENIZERS, Vocabulary


class Operations(NamedTuple):
    """The floating-point operations of one forward pass over each."""

    image: float  # in the encoder
    prefix: float
    token: float


@dataclass(frozen=True)
class BaseModel:
    """An encoder alone, under a decoder that learns its words and its weights from nothing.

    A pretrained decoder names a subclass as its `base_model`, which overrides the methods from
    `new_vocabulary` on.

    Attributes:
        name: the encoder's.
        weights: a folder that stands in for its download.
        revision: of the weights that the decoder learnt from. A new decoder has none.
        tokenizers: what `--tokenizer` takes, the default first.
        is_pretrained: whether it also has a frozen language model.
        untrained_warning: for a run that has neither XE nor a model to start from.
    """

    name: str
    grid: int = 0
    weights: Path | None = None
    revision: str = ""

    tokenizers: ClassVar[tuple[str, ...]] = TOKENIZERS
    is_pretrained: ClassVar[bool] = False
    untrained_warning: ClassVar[str] = (
        "RL from untrained weights seldom gets anywhere. Give --epochs or --init."
    )

    @classmethod
    def of(cls, spec: EncoderSpec, weights: str | Path | None = None) -> Self:
        folder = user_path(weights) if weights else None
        spec = reopened(spec, folder) if spec.revision else spec
        return cls(spec.name, spec.grid, folder, spec.revision)

    @property
    def foreign(self) -> bool:
        """Whether the features come from a file, and we cannot compute them from a photo."""
        return self.name == FOREIGN

    @cached_property
    def spec(self) -> EncoderSpec:
        """What a model folder records."""
        if self.revision or self.foreign:
            return EncoderSpec(self.name, self.revision, self.grid)
        return pinned(self.name, self.weights, self.grid)

    @property
    def preset(self) -> Preset:
        EncoderSpec(self.name, self.revision).check_reads_photos()  # `spec` would read the weights
        return find_preset(self.name, self.weights)

    @cached_property
    def encoder(self) -> Encoder:
        self.spec.check_reads_photos()
        encoder = load_encoder(self.name, self.weights, self.grid)
        self.spec.check_revision(encoder.revision)
        return encoder

    def check_weights(self) -> None:
        """Refuse weights other than those that the decoder learnt from."""
        self.spec.check_reads_photos()
        self.spec.check_revision(encoder_revision(self.name, self.weights))

    def features(
        self,
        examples: Sequence[Example],
        file: str | None = None,
        shard: tuple[int, int] = (0, 1),
        or_pooled: bool = False,
        precision: str = FLOAT32,
    ) -> Features:
        """From the .npz `file` if there is one; else from the cache, encoding what it lacks.

        With `or_pooled`, the file may leave out the grid.
        """
        if file:
            features = read_features(Path(file), [example.name for example in examples])
            return self.as_read(features, file, or_pooled)
        self.check_weights()
        paths = [example.path for example in examples]
        return extract_features(paths, self.name, self.weights, self.grid, shard, precision)

    def inputs(
        self,
        needs: Sequence[Input],
        photos: Sequence[Any],
        vocabulary: Vocabulary,
        precision: str | None = None,
    ) -> dict[str, np.ndarray]:
        """The further inputs that parts on this model declare.

        A data set's split has the `precision` of its features. Photos to caption have none.
        """
        needs = [need.for_split(precision) if precision else need for need in needs]
        size = DEFAULT_SIZE if self.foreign or not needs else self.preset.size
        return read_inputs(needs, photos, size, vocabulary)

    def as_read(self, features: Features, file: str, or_pooled: bool = False) -> Features:
        """The `features` of `file` as the decoder reads them, if they have its shape."""
        if self.foreign and not self.grid:
            return features.as_regions() if len(features.shape) > 1 else features
        width = features.shape[-1] if self.foreign else self.preset.width
        expected = (1 + self.grid**2, width) if self.grid else (width,)
        if features.shape != expected and not (or_pooled and features.shape == (width,)):
            source = f"--grid {self.grid} needs" if self.foreign else f"{self.name} gives"
            raise InputError(
                f"{file} has features of shape {list(features.shape)}, but {source} "
                f"{list(expected)}. Check --encoder and --grid, or leave both out for features of "
                "another network."
            )
        return features

    def new_vocabulary(
        self, captions: Iterable[str], tokenizer: str, min_count: int | None
    ) -> Vocabulary:
        return Vocabulary.learn(captions, tokenizer, min_count)

    def load_vocabulary(self, folder: Path, tokenizer: str) -> Vocabulary:
        return Vocabulary.load(folder / VOCABULARY, tokenizer)

    def save_vocabulary(self, vocabulary: Vocabulary, folder: Path) -> None:
        vocabulary.save(folder / VOCABULARY)

    def decoder_arguments(self) -> dict[str, Any]:
        """What the decoder's constructor must be told of this model."""
        return {}

    def operations(self, tokens: int = 3000) -> Operations:
        """For an estimate of a run's time: about those of a built-in decoder with that many."""
        image = 0 if self.foreign else self.preset.operations
        return Operations(image, 1e6 + 5e5 * self.grid**2, 3e6 + 700 * tokens)

    def without_encoder(self, cause: str) -> Self:
        """For a run whose features turn out not to be this encoder's."""
        warn(f"the {cause}, so this model will caption such features, and refuse photos.")
        return replace(self, name=FOREIGN, revision="")

    @classmethod
    def applicable(cls, defaults: dict[str, Any]) -> dict[str, Any]:
        """Those of `defaults`, which were tuned on decoders that learn from nothing, that hold."""
        return defaults


def base_model_class(decoder: Any) -> type[BaseModel]:
    return decoder.base_model or BaseModel
