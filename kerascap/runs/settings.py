"""What the user said of a run, checked at once. Nothing here imports TensorFlow."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, Self, get_type_hints

from kerascap._support.parts import DECODERS, METHODS
from kerascap.data.source import DataSource, whole_path
from kerascap.encoders import check_encoder, encoder_name
from kerascap.formats.model_folder import FOREIGN, is_name
from kerascap.formats.search import Search
from kerascap.runs.choices import as_type, check_choice, parse_reward

PARTS = ("encoder", "decoder", "method", "reward")


@dataclass(frozen=True)
class Settings:
    """Each field is the flag of the same name. None leaves the choice to the run's `Plan`.

    The encoder, decoder, method and reward are each a name, `module:Name`, or the object itself;
    the reward may also be a mapping of those to weights.
    `decoder_options` and `method_options` have no flag: they go to those classes.
    """

    data: DataSource = field(default_factory=DataSource)
    encoder: Any = None
    encoder_weights: str | None = None
    grid: int | None = None
    normalization: str | None = None
    decoder: Any = None
    decoder_options: dict[str, Any] = field(default_factory=dict)
    tokenizer: str | None = None
    min_count: int | None = None
    init: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    method: Any = "scst"
    reward: Any = "cider"
    baseline: str | None = None
    samples: int | None = None
    xe_weight: float | None = None
    rl_epochs: int | None = None
    rl_learning_rate: float | None = None
    value_epochs: int | None = None
    embedding_epochs: int = 4
    batch_size: int | None = None
    patience: int | None = None
    max_length: int | None = None
    beam: int | None = None
    length_penalty: float | None = None
    seed: int = 0
    strategy: str = "single"
    label_smoothing: float | None = None
    objects: str | None = None
    method_options: dict[str, Any] = field(default_factory=dict)
    block_repeats: bool | None = None
    encoder_precision: str | None = None
    choose_search: bool | None = None
    kl_weight: float | None = None
    unlabelled: str | None = None
    image_rate_share: float | None = None
    replay_weight: float | None = None
    precision: str | None = None

    def __post_init__(self) -> None:
        for name, hint in _TYPES.items():
            value = getattr(self, name)
            if name == "data":
                value = DataSource.of(value)
            elif isinstance(value, os.PathLike):  # Path("general") is a folder, not our model
                value = whole_path(os.fspath(value))
            if name not in ("data", *PARTS):
                value = as_type(name, value, hint)
            if value is not None:
                check_choice(name, value)
            object.__setattr__(self, name, value)
        for registry, part in (DECODERS, self.decoder), (METHODS, self.method):
            if isinstance(part, str):
                registry.check(part)
        if isinstance(self.encoder, str) and self.encoder != FOREIGN:
            check_encoder(self.encoder)
        parse_reward(self.reward)
        _ = self.search

    @property
    def search(self) -> Search:
        return Search().overridden(
            beam=self.beam,
            length_penalty=self.length_penalty,
            max_length=self.max_length,
            block_repeats=self.block_repeats,
        )

    def absolute(self) -> Self:
        """With paths that hold in any working directory."""
        return replace(
            self,
            data=self.data.absolute(),
            encoder=self.encoder if self.encoder in (None, FOREIGN) else encoder_name(self.encoder),
            encoder_weights=whole_path(self.encoder_weights),
            objects=whole_path(self.objects),
            unlabelled=whole_path(self.unlabelled),
            init=self.init if is_name(self.init or "") else whole_path(self.init),
        )


_TYPES = get_type_hints(Settings)
