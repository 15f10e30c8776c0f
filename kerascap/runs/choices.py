"""What each setting may be. Nothing here imports TensorFlow."""

import math
from collections.abc import Mapping
from typing import Any, get_args, get_origin

import msgspec
import numpy as np

from kerascap._support.parts import REWARDS
from kerascap.encoders.presets import MAX_GRID, PRECISIONS
from kerascap.errors import InputError
from kerascap.formats.model_folder import NORMALIZATIONS
from kerascap.text import TOKENIZERS
from kerascap.text.vocabulary import PRETRAINED

CHOICES = {
    "encoder_precision": PRECISIONS,
    "precision": ("float32", "bfloat16"),
    "normalization": NORMALIZATIONS,
    "tokenizer": (*TOKENIZERS, PRETRAINED),
    "strategy": ("single", "mirrored", "multi-worker"),
}
_RANGES = {
    "grid": (0, MAX_GRID),
    "min_count": (1, 10**6),
    "samples": (1, 64),
    "xe_weight": (0, 10**6),
    "kl_weight": (0, 1000),
    "epochs": (0, 10**5),
    "rl_epochs": (0, 10**5),
    "value_epochs": (0, 10**5),
    "embedding_epochs": (1, 10**5),
    "batch_size": (1, 4096),
    "learning_rate": (0, 1e30),
    "image_rate_share": (0, 1),
    "replay_weight": (0, 1000),
    "rl_learning_rate": (0, 1e30),
    "label_smoothing": (0, 0.9),
    "patience": (1, 10**5),
    "seed": (0, 2**31 - 1),
}
_KINDS = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_type(name: str, value: Any, hint: Any) -> Any:
    """`value` as the plain type of `hint`. A whole number may have a point."""
    value = value.item() if isinstance(value, np.generic) else value
    try:
        return msgspec.convert(value, hint, strict=not isinstance(value, float))
    except msgspec.ValidationError:
        kind = _KINDS.get((get_args(hint) or [hint])[0]) if get_origin(hint) is not dict else None
        raise InputError(f"{name} must be {kind or 'an object'}, not {value!r}.") from None


def check_choice(name: str, value: Any) -> None:
    if name in CHOICES and value not in CHOICES[name]:
        raise InputError(f"{flag(name)} is one of {', '.join(CHOICES[name])}, not {value!r}.")
    least, most = _RANGES.get(name, (None, None))
    if least is not None and not least <= value <= most:
        raise InputError(f"{flag(name)} must be {least:,} to {most:,}, not {value}.")


def parse_reward(spec: Any) -> list[tuple[Any, float]]:
    """(term, weight) pairs, from `cider=1,mine:brevity=0.5`, such a mapping, or one reward."""
    if isinstance(spec, str):
        parts = (term.partition("=") for term in spec.split(","))
        terms = [(name.strip(), weight.strip() if equals else 1) for name, equals, weight in parts]
    else:
        terms = list(spec.items()) if isinstance(spec, Mapping) else [(spec, 1)]
    weights: list[tuple[Any, float]] = []
    for term, weight in terms:
        if isinstance(term, str):
            REWARDS.check(term)
        elif not (callable(term) or hasattr(term, "for_training")):
            raise InputError(
                f"A reward is a name, a function, or a mapping of those to weights; not {term!r}."
            )
        if any(term == earlier for earlier, _ in weights):
            raise InputError(f"--reward names {term} twice.")
        try:
            number = float(weight)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"--reward: the weight of {term} must be a number, not {weight!r}.")
        weights.append((term, number))
    if not any(weight for _, weight in weights):
        raise InputError("--reward: every weight is 0, so there is nothing to learn from.")
    return weights
