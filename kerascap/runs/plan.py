"""A run's settings once every choice is made, in a share for each stage."""

from dataclasses import dataclass
from typing import Any, Self

from kerascap._support.parts import DECODERS, METHODS, REWARDS, part_defaults
from kerascap.decoders import Decoder
from kerascap.encoders import encoder_name
from kerascap.features.base_model import BaseModel, base_model_class
from kerascap.formats import EncoderSpec, Search
from kerascap.formats.model_folder import ModelFolder
from kerascap.layers.decoder import find_decoder
from kerascap.layers.inputs import Input
from kerascap.rewards.making import needs_captions, reward_defaults
from kerascap.runs.defaults import RL_ALONE
from kerascap.runs.resolving import Facts, Terms, resolved, reward_terms
from kerascap.runs.settings import Settings
from kerascap.training import EmbeddingTrainer, ValueTrainer, XETrainer
from kerascap.training.methods import find_method, reinforces, uses_critic
from kerascap.training.replay import ReplayTrainer

_CRITIC_RATE = 2e-3
# Of the default KL weight. Under 1, since captions also drift a little for nothing.
_PRICE_SHARE = 1 / 6


@dataclass(frozen=True)
class Schedule:
    """How one stage is fitted. With no epochs, the run does not have it."""

    stage: str
    epochs: int
    learning_rate: float
    batch_size: int
    patience: int
    seed: int
    image_rate_share: float = 1.0


@dataclass(frozen=True)
class NewDecoder:
    normalization: str
    options: dict[str, Any]


@dataclass(frozen=True)
class ModelPlan:
    """`start` is the model to begin from, or how to make one.

    Attributes:
        keeps_trained: whether a run with too few images to validate takes its last epoch. The
            recipe is safe then, or the start cannot write these captions.
    """

    decoder: type[Decoder]
    base: BaseModel
    start: ModelFolder | NewDecoder
    tokenizer: str
    min_count: int | None  # None follows the captions
    search: Search
    choose_search: bool
    keeps_trained: bool
    feature_file: str | None


@dataclass(frozen=True)
class TrainerPlan:
    """A stage's trainer: its class, and the keyword arguments that are known beforehand."""

    schedule: Schedule
    method: Any
    options: dict[str, Any]

    @property
    def uses_critic(self) -> bool:
        return uses_critic(self.method, self.options.get("baseline"))


@dataclass(frozen=True)
class JudgePlan:
    """What chooses among RL's epochs, beside CIDEr or without it.

    Attributes:
        terms: those of the reward that need no captions, weighted as beside a CIDEr of weight 1.
        price: of a nat by which RL's start finds a caption less likely than its own.
    """

    terms: Terms
    price: float


@dataclass(frozen=True)
class Plan:
    """Attributes:
    reward: (function, object or class; weight) pairs.
    judge: None if CIDEr alone chooses the model.
    precision: in which the training images are encoded.
    saved: the settings that give this plan again, for the run's folder.
    """

    model: ModelPlan
    xe: TrainerPlan
    embedding: TrainerPlan
    value: TrainerPlan
    rl: TrainerPlan
    reward: Terms
    judge: JudgePlan | None
    precision: str
    saved: Settings

    @classmethod
    def of(cls, settings: Settings, facts: Facts) -> Self:
        """The same arguments give the same plan, or the same InputError. Nothing is changed."""
        chosen: Any = resolved(settings, facts)
        method = find_method(chosen.method)
        reward = reward_terms(chosen)
        rewarded = chosen.rl_epochs or chosen.value_epochs
        embeds = rewarded and any(getattr(term, "needs_embedding", False) for term, _ in reward)

        def stage(name: str, epochs: int, rate: float, kind: Any, **options: Any) -> TrainerPlan:
            shared = chosen.batch_size, chosen.patience, chosen.seed
            share = chosen.image_rate_share if name in ("xe", "rl") else None
            schedule = Schedule(name, epochs, rate, *shared, 1.0 if share is None else share)
            return TrainerPlan(schedule, kind, {k: v for k, v in options.items() if v is not None})

        sampling = {"samples": chosen.samples, "max_length": chosen.max_length}
        rl = sampling | {"xe_weight": chosen.xe_weight, "baseline": chosen.baseline}
        xe: type = XETrainer
        smoothing = {"label_smoothing": chosen.label_smoothing}
        if reinforces(method):
            rl |= {"kl_weight": chosen.kl_weight or None} | chosen.method_options
        else:
            xe, smoothing = method, smoothing | chosen.method_options
        if chosen.replay_weight:
            xe = ReplayTrainer
            smoothing |= {"replay_weight": chosen.replay_weight, "max_length": chosen.max_length}
        embedding_epochs = chosen.embedding_epochs if embeds else 0
        return cls(
            _model_plan(chosen, facts),
            stage("xe", chosen.epochs, chosen.learning_rate, xe, **smoothing),
            stage("embedding", embedding_epochs, _CRITIC_RATE, EmbeddingTrainer),
            stage("value", chosen.value_epochs, _CRITIC_RATE, ValueTrainer, **sampling),
            stage("rl", chosen.rl_epochs, chosen.rl_learning_rate, method, **rl),
            reward,
            _judge_plan(reward) if rewarded else None,
            chosen.encoder_precision,
            chosen,
        )

    @property
    def is_rewarded(self) -> bool:
        return bool(self.rl.schedule.epochs or self.value.schedule.epochs)

    @property
    def stages(self) -> list[TrainerPlan]:
        """Those that the run has, in order."""
        later = [self.value, self.rl] if self.rl.uses_critic else [self.rl, self.value]
        return [stage for stage in (self.xe, self.embedding, *later) if stage.schedule.epochs]

    @property
    def needs(self) -> list[Input]:
        """The inputs that its parts declare, beside the encoder's features."""
        parts = [self.model.decoder, *(term for term, _ in self.reward if self.is_rewarded)]
        return [need for part in parts for need in getattr(part, "needs", ())]

    @property
    def has_users_parts(self) -> bool:
        parts = [(DECODERS, self.model.decoder), (METHODS, self.rl.method)]
        parts += [(REWARDS, term) for term, _ in self.reward]
        return not all(registry.has(part) for registry, part in parts)


def _judge_plan(reward: Terms) -> JudgePlan | None:
    """--kl-weight has no say in it, so a run with a loose anchor is judged as strictly."""
    unit = next((abs(weight) for part, weight in reward if part is REWARDS["cider"]), 0) or 1
    terms = tuple((part, w / unit) for part, w in reward if w and not needs_captions(part))
    usual = reward_defaults(terms).get("kl_weight", RL_ALONE["kl_weight"])
    return JudgePlan(terms, _PRICE_SHARE * usual) if terms else None


def _keeps_trained(chosen: Any, decoder: type[Decoder], facts: Facts) -> bool:
    if facts.distance is None:
        return False
    safe_rate = chosen.learning_rate <= 2 * part_defaults(decoder)["learning_rate"]
    is_held = chosen.replay_weight and safe_rate and not chosen.rl_epochs
    return bool(is_held) or facts.distance.of_words == 1


def _model_plan(chosen: Any, facts: Facts) -> ModelPlan:
    decoder, init = find_decoder(chosen.decoder), facts.init
    asked = EncoderSpec(encoder_name(chosen.encoder), "", chosen.grid)
    reads = facts.reads or (init.about.encoder if init else asked)
    base = base_model_class(decoder).of(reads, chosen.encoder_weights)
    options = chosen.decoder_options | base.decoder_arguments()
    return ModelPlan(
        decoder=decoder,
        base=base,
        start=init or NewDecoder(chosen.normalization, options),
        tokenizer=chosen.tokenizer,
        min_count=chosen.min_count,
        search=chosen.search,
        choose_search=chosen.choose_search,
        keeps_trained=_keeps_trained(chosen, decoder, facts),
        feature_file=chosen.data.features,
    )
