"""Captions to words, words to ids, and back. Nothing here imports TensorFlow on import."""

from kerascap._aliases import with_released_names
from kerascap.text.special import SpecialIds
from kerascap.text.tokenizer import tokenize
from kerascap.text.vocabulary import SPECIALS, TOKENIZERS, Vocabulary

__all__ = ["SPECIALS", "TOKENIZERS", "SpecialIds", "Vocabulary", "tokenize"]
__getattr__, __all__ = with_released_names(__name__, __all__)
