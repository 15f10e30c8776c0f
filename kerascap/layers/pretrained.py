"""What a decoder that adapts a pretrained model adds to the one interface."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from kerascap.layers.decoder import Decoder
from kerascap.text.vocabulary import PRETRAINED, Vocabulary


class Operations(NamedTuple):
    """The floating-point operations of one forward pass over each."""

    image: float  # in the encoder
    prefix: float
    token: float


class PretrainedDecoder(Decoder):
    """It implies its encoder and vocabulary, and its weights are only those that training changes.

    Its constructor takes `base`, the encoder's name, and `base_weights`, a folder or None.
    """

    defaults: ClassVar[dict[str, Any]] = {"tokenizer": PRETRAINED}
    least_steps = 40
    rows_at_once = 48

    @classmethod
    def vocabulary_of(cls, base: str, base_weights: str | Path | None = None) -> Vocabulary:
        raise NotImplementedError(f"{cls.__name__} needs a `vocabulary_of` method")

    @classmethod
    def operations(cls, base: str, base_weights: str | Path | None = None) -> Operations | None:
        """For an estimate of a run's time."""
        return None

    def start_from_frequencies(self, counts: np.ndarray) -> None:
        """It knows them."""
