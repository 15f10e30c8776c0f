"""A run's settings once every choice is made, in a share for each stage."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from kerascap._support.parts import DECODERS, METHODS, REWARDS
from kerascap.decoders import Decoder
from kerascap.formats import EncoderSpec, Search
from kerascap.layers.decoder import find_decoder
from kerascap.layers.pretrained import PretrainedDecoder
from kerascap.rewards.making import find_reward
from kerascap.runs.choices import parse_reward
from kerascap.runs.settings import Settings
from kerascap.training import EmbeddingTrainer, ValueTrainer, XETrainer
from kerascap.training.methods import find_method, reinforces

_CRITIC_RATE = 2e-3


@dataclass(frozen=True)
class Schedule:
    """How one stage is fitted. With no epochs, the run does not have it."""

    stage: str
    epochs: int
    learning_rate: float
    batch_size: int
    patience: int
    seed: int


@dataclass(frozen=True)
class NewDecoder:
    normalization: str
    options: dict[str, Any]


@dataclass(frozen=True)
class ModelPlan:
    """`start` is the folder of the model to begin from, or how to make one."""

    decoder: type[Decoder]
    start: Path | NewDecoder
    encoder: EncoderSpec
    search: Search
    encoder_weights: Path | None = None


@dataclass(frozen=True)
class TrainerPlan:
    """A stage's trainer: its class, and the keyword arguments that are known beforehand."""

    schedule: Schedule
    method: Any
    options: dict[str, Any]


@dataclass(frozen=True)
class Plan:
    """`reward` has (function, object or class; weight) pairs."""

    model: ModelPlan
    xe: TrainerPlan
    embedding: TrainerPlan
    value: TrainerPlan
    rl: TrainerPlan
    reward: tuple[tuple[Any, float], ...]

    @classmethod
    def of(cls, settings: Settings, encoder: EncoderSpec, init: Path | None) -> Self:
        """`settings` have been `resolved` and `sized`."""
        said: Any = settings
        method = find_method(said.method)
        reward = tuple((find_reward(term), weight) for term, weight in parse_reward(said.reward))
        rewarded = said.rl_epochs or said.value_epochs
        embeds = rewarded and any(getattr(term, "needs_embedding", False) for term, _ in reward)

        def stage(name: str, epochs: int, rate: float, kind: Any, **options: Any) -> TrainerPlan:
            schedule = Schedule(name, epochs, rate, said.batch_size, said.patience, said.seed)
            return TrainerPlan(schedule, kind, {k: v for k, v in options.items() if v is not None})

        decoder, options = find_decoder(said.decoder), said.decoder_options
        if issubclass(decoder, PretrainedDecoder):
            options = options | {"base": said.encoder, "base_weights": said.encoder_weights}
        start = init or NewDecoder(said.normalization, options)
        sampling = {"samples": said.samples, "max_length": said.max_length}
        rl = sampling | {"xe_weight": said.xe_weight, "baseline": said.baseline}
        xe = XETrainer if reinforces(method) else method
        embedding_epochs = said.embedding_epochs if embeds else 0
        return cls(
            ModelPlan(decoder, start, encoder, said.search, said.weights_folder),
            stage("xe", said.epochs, said.learning_rate, xe, label_smoothing=said.label_smoothing),
            stage("embedding", embedding_epochs, _CRITIC_RATE, EmbeddingTrainer),
            stage("value", said.value_epochs, _CRITIC_RATE, ValueTrainer, **sampling),
            stage("rl", said.rl_epochs, said.rl_learning_rate, method, **rl),
            reward,
        )

    @property
    def has_users_parts(self) -> bool:
        parts = [(DECODERS, self.model.decoder), (METHODS, self.rl.method)]
        parts += [(REWARDS, term) for term, _ in self.reward]
        return any(registry.name_of(part) not in registry for registry, part in parts)
