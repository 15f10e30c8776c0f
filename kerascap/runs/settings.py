"""The settings of a run, each checked before any work. Nothing here imports TensorFlow."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from kerascap.data.source import DEMO, DataSource, whole_path
from kerascap.formats.search import Search
from kerascap.encoders.presets import MAX_GRID, PRESETS
from kerascap.formats.model_folder import NORMALIZATIONS
from kerascap.errors import InputError
from kerascap.formats.model_folder import DEFAULT_MODEL, POOLED_MODEL, Description, shipped_models
from kerascap.text import TOKENIZERS


class Schedule(NamedTuple):
    epochs: int
    learning_rate: float
    grid: int = 0
    label_smoothing: float = 0.0


# What suits each decoder on a set of Flickr8k's size.
SCHEDULES = {
    "merge": Schedule(8, 2e-3),
    "policy": Schedule(6, 2e-3),
    "attention": Schedule(6, 2e-3, grid=8, label_smoothing=0.1),
    "transformer": Schedule(6, 1e-3, grid=4),
}
DEFAULT_DECODER, DEFAULT_ENCODER = "attention", "dinov2-small"
POOLED_DECODER = "policy"  # the default where there is no grid to read
RL_EPOCHS, CRITIC_EPOCHS, SAMPLES = 7, 2, 5
# The demo's scenes need less: it is there to finish in a minute.
DEMO_EPOCHS, DEMO_RL_EPOCHS = 6, 3
DEMO_POLICY = {"text_units": 96, "image_units": 256, "units": 128}
FINE_TUNING_RATE = 5e-4
# A small set gets more epochs, to reach this many updates.
LEAST_STEPS, MOST_EPOCHS = 300, 40

# The first baseline of a method is its default.
BASELINES = {
    "xe": (),
    "reinforce": ("moving-average", "none"),
    "scst": ("leave-one-out", "greedy"),
    "actor-critic": (),
}
REWARDS = ("cider", "bleu4", "rouge", "loss", "euclidean", "embedding")
STRATEGIES = ("single", "mirrored", "multi-worker")
CHOICES = {
    "encoder": tuple(PRESETS),
    "decoder": tuple(SCHEDULES),
    "normalization": NORMALIZATIONS,
    "tokenizer": TOKENIZERS,
    "method": tuple(BASELINES),
    "strategy": STRATEGIES,
}
_RANGES = {
    "grid": (0, MAX_GRID),
    "min_count": (1, 10**6),
    "samples": (1, 64),
    "xe_weight": (0, 10**6),
    "epochs": (0, 10**5),
    "rl_epochs": (0, 10**5),
    "value_epochs": (0, 10**5),
    "embedding_epochs": (1, 10**5),
    "batch_size": (1, 4096),
    "learning_rate": (0, 1e30),
    "rl_learning_rate": (0, 1e30),
    "label_smoothing": (0, 0.9),
    "patience": (1, 10**5),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True)
class Settings:
    """Each field is the flag of the same name. None leaves the choice to `resolved` and `sized`.

    `decoder_options` has no flag: it holds further arguments of the decoder, such as `units`.
    """

    data: DataSource = field(default_factory=DataSource)
    encoder: str | None = None
    encoder_weights: str | None = None
    grid: int | None = None
    normalization: str | None = None
    decoder: str | None = None
    decoder_options: dict[str, Any] = field(default_factory=dict)
    tokenizer: str | None = None
    min_count: int | None = None
    init: str | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    method: str = "scst"
    reward: str = "cider"
    baseline: str | None = None
    samples: int = SAMPLES
    xe_weight: float = 0.0
    rl_epochs: int | None = None
    rl_learning_rate: float = 2e-4
    value_epochs: int | None = None
    embedding_epochs: int = 4
    batch_size: int = 20
    patience: int | None = None
    max_length: int | None = None
    beam: int | None = None
    length_penalty: float | None = None
    seed: int = 0
    strategy: str = "single"
    label_smoothing: float | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise InputError(f"{flag(name)} is one of {', '.join(choices)}, not {value!r}.")
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                raise InputError(f"{flag(name)} must be {least:,} to {most:,}, not {value}.")
        parse_reward(self.reward)
        _ = self.search

    @property
    def search(self) -> Search:
        return Search().overridden(
            beam=self.beam, length_penalty=self.length_penalty, max_length=self.max_length
        )

    @property
    def start(self) -> str | None:
        """The model that `init` means. The default one reads a grid; its stand-in needs none."""
        pooled = self._without_grid or self.decoder == POOLED_DECODER
        return POOLED_MODEL if self.init == DEFAULT_MODEL and pooled else self.init

    @property
    def _without_grid(self) -> bool:
        return self.grid == 0 or (self.grid is None and bool(self.data.features))

    def absolute(self) -> Self:
        """With paths that hold in any working directory."""
        shipped = self.init in shipped_models() and not Path(str(self.init)).exists()
        return replace(
            self,
            data=self.data.absolute(),
            encoder_weights=whole_path(self.encoder_weights),
            init=self.init if shipped else whole_path(self.init),
        )

    def resolved(self, init: Description | None = None) -> Self:
        """With the choices made that need no data. `init` describes the --init model."""
        if init:
            inherited = {
                "encoder": init.encoder.name,
                "grid": init.encoder.grid,
                "decoder": init.decoder,
                "tokenizer": init.tokenizer,
                "normalization": init.networks["decoder"]["normalization"],
            }
            for name, value in inherited.items():
                if getattr(self, name) not in (None, value):
                    raise InputError(
                        f"{flag(name)} {getattr(self, name)} does not go with --init, whose "
                        f"{name} is {value}. Leave {flag(name)} out."
                    )
            if self.decoder_options:
                raise InputError("decoder_options do not go with --init, whose decoder is made.")
            self = self._filled(**inherited, learning_rate=FINE_TUNING_RATE, label_smoothing=0.0)
        if self.data.features and not self.encoder:
            raise InputError("--features needs --encoder (or --init), to say what made them.")
        search = init.search if init else Search()
        demo = self.data.data == DEMO
        encoder = self.encoder or ("pixels" if demo else DEFAULT_ENCODER)
        # Settings that give `decoder_options` and no decoder were written for the policy.
        pooled = demo or self._without_grid or self.decoder_options
        decoder = self.decoder or (POOLED_DECODER if pooled else DEFAULT_DECODER)
        if demo and decoder == "policy" and not (init or self.decoder_options):
            self = replace(self, decoder_options=dict(DEMO_POLICY))
        rl_epochs = 0 if self.method == "xe" else DEMO_RL_EPOCHS if demo else RL_EPOCHS
        self = self._filled(
            encoder=encoder,
            grid=0 if self.data.features else min(SCHEDULES[decoder].grid, PRESETS[encoder].grid),
            beam=search.beam,
            length_penalty=search.length_penalty,
            normalization=PRESETS[encoder].normalization,
            decoder=decoder,
            tokenizer="word",
            learning_rate=SCHEDULES[decoder].learning_rate,
            epochs=DEMO_EPOCHS if demo else None,
            rl_epochs=rl_epochs,
            label_smoothing=SCHEDULES[decoder].label_smoothing,
            baseline=next(iter(BASELINES[self.method]), None),
            value_epochs=CRITIC_EPOCHS if self.method == "actor-critic" else 0,
        )
        check_baseline(self.method, self.baseline, self.samples)
        if self.method == "xe" and self.rl_epochs:
            raise InputError("--method xe has no RL stage. Leave --rl-epochs out.")
        critic = self.value_epochs or (init and "value" in init.networks and self.epochs == 0)
        if self.method == "actor-critic" and self.rl_epochs and not critic:
            raise InputError("Actor-critic needs a fitted critic: give --value-epochs 1 or more.")
        if self.epochs == 0 and not (self.rl_epochs or self.value_epochs):
            raise InputError("There is nothing to train: --epochs and --rl-epochs are both 0.")
        return self

    def sized(self, images: int, max_length: int) -> Self:
        """With the choices made that depend on the number of training images and their captions."""
        steps = math.ceil(images / self.batch_size)
        enough = min(math.ceil(LEAST_STEPS / steps), MOST_EPOCHS)
        self = self._filled(epochs=max(SCHEDULES[str(self.decoder)].epochs, enough))
        return self._filled(patience=max(4, (self.epochs or 0) // 3), max_length=max_length)

    def _filled(self, **defaults: Any) -> Self:
        return replace(self, **{k: v for k, v in defaults.items() if getattr(self, k) is None})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_baseline(method: str, baseline: str | None, samples: int) -> None:
    choices = BASELINES[method]
    if baseline is not None and baseline not in choices:
        takes = f"--baseline {' or '.join(choices)}" if choices else "no --baseline"
        raise InputError(f"--method {method} takes {takes}, not {baseline!r}.")
    if baseline == "leave-one-out" and samples < 2:
        raise InputError(
            "The leave-one-out baseline needs --samples 2 or more. For 1, use --baseline greedy."
        )


def parse_reward(spec: str) -> dict[str, float]:
    """`cider`, or `cider=1,embedding=0.5`, as each reward's weight."""
    weights: dict[str, float] = {}
    for term in spec.split(","):
        name, equals, number = (part.strip() for part in term.partition("="))
        if name not in REWARDS:
            raise InputError(f"--reward is made of {', '.join(REWARDS)}; not {name!r}.")
        if name in weights:
            raise InputError(f"--reward names {name} twice.")
        try:
            weights[name] = float(number) if equals else 1.0
        except ValueError:
            weights[name] = math.nan
        if not math.isfinite(weights[name]):
            raise InputError(f"--reward: the weight of {name} must be a number, not {number!r}.")
    if not any(weights.values()):
        raise InputError("--reward: every weight is 0, so there is nothing to learn from.")
    return weights
