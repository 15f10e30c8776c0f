"""The names and defaults of scoring, apart from NumPy so that `--help` stays quick."""

from dataclasses import dataclass

from kerascap.errors import InputError

PROTOCOLS = ("coco", "tutorial", "unicode", "chinese")
METRICS = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider")
CHAIR = ("chair_s", "chair_i")
SIGLIP = "siglip_score"
MAX_RESAMPLES = 100_000


@dataclass(frozen=True)
class Bootstrap:
    resamples: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.resamples <= MAX_RESAMPLES or self.seed < 0:
            raise InputError(f"Use 1 to {MAX_RESAMPLES:,} resamples, and a seed of 0 or more.")
