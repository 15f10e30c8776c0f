"""The trainer that a run's settings ask for."""

from typing import Any

from kerascap.inference.captioner import Captioner
from kerascap.rewards import Reward
from kerascap.training.actor_critic import ActorCriticTrainer
from kerascap.training.reinforce import ReinforceTrainer
from kerascap.training.rollouts import PolicyTrainer
from kerascap.training.scst import SCSTTrainer
from kerascap.runs.settings import Settings


def sampling_options(settings: Settings, seed: int) -> dict[str, Any]:
    return {"samples": settings.samples, "max_length": settings.search.max_length, "seed": seed}


def policy_trainer(
    settings: Settings, model: Captioner, reward: Reward, seed: int
) -> PolicyTrainer:
    """`settings` are resolved ones; for actor-critic, `model` has its value network."""
    options = sampling_options(settings, seed) | {"xe_weight": settings.xe_weight}
    if settings.method == "actor-critic":
        assert model.value is not None
        return ActorCriticTrainer(model.decoder, model.value, reward, **options)
    kind = {"reinforce": ReinforceTrainer, "scst": SCSTTrainer}[settings.method]
    return kind(model.decoder, reward, baseline=str(settings.baseline), **options)
