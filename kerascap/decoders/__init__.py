"""Decoders turn an image's features into a distribution over the next word."""

from kerascap.decoders.attention import AttentionDecoder
from kerascap.decoders.merge import MergeDecoder
from kerascap.decoders.policy import PolicyDecoder
from kerascap.decoders.transformer import TransformerDecoder
from kerascap.layers.decoder import Decoder
from kerascap.layers.tokens import caption_mask

DECODERS: dict[str, type[Decoder]] = {
    "merge": MergeDecoder,
    "policy": PolicyDecoder,
    "attention": AttentionDecoder,
    "transformer": TransformerDecoder,
}

__all__ = [
    "DECODERS",
    "AttentionDecoder",
    "Decoder",
    "MergeDecoder",
    "PolicyDecoder",
    "TransformerDecoder",
    "caption_mask",
]
