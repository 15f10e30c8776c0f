"""The built-in decoders, methods and rewards: a line each, which imports nothing until it is used.

The encoders' table, `PRESETS`, is in their own package.
"""

from typing import Any

from kerascap._support.registry import Registry

DECODERS: Registry[Any] = Registry(
    "decoder",
    {
        "merge": "kerascap.decoders.merge:MergeDecoder",
        "policy": "kerascap.decoders.policy:PolicyDecoder",
        "attention": "kerascap.decoders.attention:AttentionDecoder",
        "attention-tags": "kerascap.decoders.attention_tags:TaggedAttentionDecoder",
        "transformer": "kerascap.decoders.transformer:TransformerDecoder",
        "smolvlm": "kerascap.decoders.smolvlm:SmolVLMDecoder",
        "smolvlm-tags": "kerascap.decoders.smolvlm_tags:TaggedSmolVLMDecoder",
    },
)
METHODS: Registry[Any] = Registry(
    "method",
    {
        "xe": "kerascap.training.xe:XETrainer",
        "reinforce": "kerascap.training.reinforce:ReinforceTrainer",
        "scst": "kerascap.training.scst:SCSTTrainer",
        "actor-critic": "kerascap.training.actor_critic:ActorCriticTrainer",
        "ppo": "kerascap.training.ppo:PPOTrainer",
    },
)
REWARDS: Registry[Any] = Registry(
    "reward",
    {
        "cider": "kerascap.rewards.cider:CiderReward",
        "bleu4": "kerascap.rewards.bleu:BleuReward",
        "rouge": "kerascap.rewards.rouge:RougeReward",
        "loss": "kerascap.rewards.loss:LossReward",
        "euclidean": "kerascap.rewards.euclidean:EuclideanReward",
        "embedding": "kerascap.rewards.embedding:EmbeddingReward",
        "siglip": "kerascap.rewards.siglip:SiglipReward",
        "tags": "kerascap.rewards.tags:TagsReward",
        "chair": "kerascap.rewards.chair:ChairReward",
    },
)


def part_defaults(kind: type, below: type = object) -> dict[str, Any]:
    """A decoder's or method's `defaults`, over those of its parents that are `below` a class."""
    bases = (base for base in reversed(kind.__mro__) if base not in below.__mro__)
    layers = (vars(base).get("defaults", {}) for base in bases)
    return {name: value for layer in layers for name, value in layer.items()}
