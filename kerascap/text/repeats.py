"""Which tokens would repeat a word or a trigram. `search/repeats.py` is the same in TensorFlow."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from kerascap.text.vocabulary import Vocabulary


def is_word(piece: str) -> bool:
    return not piece.isascii() or any(map(str.isalnum, piece))


def can_be_blocked(piece: str, vocabulary: Vocabulary) -> bool:
    """Outside ASCII, a piece is often a letter, which begins many more words than it spells."""
    return piece[:1] == " " and is_word(piece) and (vocabulary.whole_words or piece.isascii())


def repeating_tokens(vocabulary: Vocabulary, written: Sequence[int]) -> list[int]:
    """Those that may not follow the tokens `written`. Only a word of one token is ruled out."""
    words: list[tuple[str, ...]] = [(), ()]
    for piece in filter(is_word, (vocabulary.pieces[token].lower() for token in written)):
        words += [(piece,)] if piece[0] == " " else [(*words.pop(), piece)]
    after_pair = (words[n + 2] for n in range(len(words) - 2) if words[n : n + 2] == words[-2:])
    ruled_out = (word[0] for word in {words[-1], *after_pair} if len(word) == 1)
    pieces, spellings = vocabulary.pieces, _spellings(vocabulary)
    tokens = (token for word in ruled_out for token in spellings.get(word, ()))
    return [token for token in tokens if can_be_blocked(pieces[token], vocabulary)]


@lru_cache(1)
def _spellings(vocabulary: Vocabulary) -> dict[str, list[int]]:
    tokens: dict[str, list[int]] = defaultdict(list)
    for token, piece in enumerate(vocabulary.pieces):
        tokens[piece.lower()].append(token)
    return tokens
