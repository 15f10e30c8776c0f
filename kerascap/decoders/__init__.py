"""Decoders turn an image's features into a distribution over the next word."""

from kerascap._support.parts import DECODERS
from kerascap.decoders.attention import AttentionDecoder
from kerascap.decoders.attention_tags import TaggedAttentionDecoder
from kerascap.decoders.merge import MergeDecoder
from kerascap.decoders.policy import PolicyDecoder
from kerascap.decoders.smolvlm import SmolVLMDecoder
from kerascap.decoders.smolvlm_tags import TaggedSmolVLMDecoder
from kerascap.decoders.transformer import TransformerDecoder
from kerascap.layers.decoder import Decoder
from kerascap.layers.tokens import caption_mask

DECODERS.import_all()

__all__ = [
    "DECODERS",
    "AttentionDecoder",
    "Decoder",
    "MergeDecoder",
    "PolicyDecoder",
    "SmolVLMDecoder",
    "TaggedAttentionDecoder",
    "TaggedSmolVLMDecoder",
    "TransformerDecoder",
    "caption_mask",
]
