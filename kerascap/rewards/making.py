"""From what `--reward` names to one reward."""

from collections.abc import Iterable, Mapping
from typing import Any

from kerascap._support.parts import REWARDS
from kerascap.critics import JointEmbedding
from kerascap.decoders import Decoder
from kerascap.errors import InputError
from kerascap.features.batches import TrainingSet
from kerascap.metrics.chair import Objects
from kerascap.rewards.reward import Reward, RewardContext
from kerascap.rewards.weighted import WeightedSum


def find_reward(term: Any) -> Any:
    """The function, object or class that a name or `module:name` means."""
    part = REWARDS.find(term)
    if not (callable(part) or hasattr(part, "for_training")):
        raise InputError(
            f"The reward {REWARDS.name_of(term)} is a {type(part).__name__}. It must be a "
            "function or class that takes (samples, batch)."
        )
    return part


def make_reward(
    weights: Mapping[Any, float] | Iterable[tuple[Any, float]],
    data: TrainingSet,
    decoder: Decoder,
    embedding: JointEmbedding | None = None,
    objects: Objects | None = None,
) -> Reward:
    """The rewards, weighted and added up. `decoder` is the model that RL starts from.

    Each is a name, `module:name` or the reward itself. A class is made with no arguments, unless
    it has a `for_training`.
    """
    context = RewardContext(data, decoder, embedding, objects)

    def made(part: Any) -> Reward:
        if hasattr(part, "for_training"):
            return part.for_training(context)
        return part() if isinstance(part, type) else part

    terms = weights.items() if isinstance(weights, Mapping) else weights
    return WeightedSum((made(find_reward(term)), weight) for term, weight in terms)
