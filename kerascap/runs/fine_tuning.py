"""The defaults of a run with --init, which follow the set's size and distance from the start."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from kerascap._support.parts import part_defaults
from kerascap.layers.decoder import Decoder
from kerascap.runs.defaults import epochs_for

FEW_PHOTOS = 200  # from fewer, a model learns its photos by heart and forgets all others
_LOSSES = 4.5, 6.0  # of captions in the start's language, and in another
_PHRASES = 3.5, 4.5  # losses of everyday phrases, and of those of a trade
_SHIFTS = 0.1, 0.4  # of everyday photos, and of aerial ones
_STEPS_AN_EPOCH = 5  # at least
_LEAST_STEPS = 200
_FEW_CAPTIONS = 1000


class Distance(NamedTuple):
    """How far a set lies from the start, before any training.

    Attributes:
        loss: the start's cross-entropy on its captions, in nats a word.
        shift: of its photos' mean features from those of the start's, in variances.
    """

    loss: float
    shift: float = 0.0

    @property
    def of_words(self) -> float:
        """From 0, to 1 for captions that the start cannot write at all."""
        return float(np.interp(self.loss, _LOSSES, (0, 1)))

    @property
    def of_photos(self) -> float:
        """From 0 to 1."""
        return float(np.interp(self.shift, _SHIFTS, (0, 1)))


def fine_tuning(
    decoder: type[Decoder], usual: Mapping[str, Any], images: int, distance: Distance
) -> dict[str, Any]:
    """Those that differ from the `usual` ones, which suit a decoder that learns from nothing."""
    batch_size = min(usual["batch_size"], math.ceil(images / _STEPS_AN_EPOCH))
    share = (1 + max(distance.of_words, distance.of_photos)) / 2
    least = max(2, math.ceil(share * part_defaults(decoder)["epochs"]))
    steps = min(decoder.least_steps, _LEAST_STEPS)
    values = {
        "batch_size": batch_size,
        "epochs": max(least, epochs_for(steps, images, batch_size)),
        "learning_rate": usual["learning_rate"] * (1 + distance.of_words / 2),
        # Photos like the start's own would only overwrite what it knows of images.
        "image_rate_share": round(0.1 + 0.9 * distance.of_photos, 2),
    }
    # Samples that are near to a search's captions make the most of a short RL stage. With more
    # spread, all that a pretrained decoder learns in its one epoch is to stop early.
    temperature, rate = (0.5, 1.5e-4) if decoder.base_model else (0.7, 4e-4)
    values |= {"method_options": {"temperature": temperature}, "rl_learning_rate": rate}
    if images < FEW_PHOTOS and can_replay(decoder) and distance.of_words < 1:
        # A new domain, with photos and phrases of its own, needs room. New names do not.
        new_domain = distance.of_photos * np.interp(distance.loss, _PHRASES, (0, 1))
        values["replay_weight"] = round(float(0.05**new_domain), 2)
    return values


def can_replay(decoder: type[Decoder]) -> bool:
    return decoder.other_images is not Decoder.other_images


def min_count(captions: int) -> int:
    """A name may stand in only a few captions, and a new word costs a trained model little."""
    return 1 if captions < _FEW_CAPTIONS else 2
