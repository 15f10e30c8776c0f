"""Which tokens would be a repeat. `search/repeats.py` is the same in TensorFlow.

A repeat is a word twice in a row, or a run of three words twice. In a script without spaces each
character counts as a word, but many words double one, and most have two. So there a repeat is a
pair twice in a row, or a run of four twice.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeVar

from kerascap.text.treebank import UNSPACED
from kerascap.text.vocabulary import Vocabulary

Word = TypeVar("Word")


def is_word(piece: str) -> bool:
    return not piece.isascii() or any(map(str.isalnum, piece))


def is_unspaced(piece: str) -> bool:
    """Whether it is one character of a script without spaces."""
    return not piece.isascii() and bool(UNSPACED.fullmatch(piece.lstrip()))


def starts_word(piece: str) -> bool:
    return (piece[:1] == " " and is_word(piece)) or is_unspaced(piece)


def can_be_blocked(piece: str, vocabulary: Vocabulary) -> bool:
    """Outside ASCII, a piece is often a letter, which begins many more words than it spells."""
    whole = vocabulary.whole_words or piece.isascii() or is_unspaced(piece)
    return starts_word(piece) and whole


def next_in_repeats(words: Sequence[Word], unspaced: bool) -> list[Word]:
    """The words, of one kind of script, that would be a repeat after `words`."""
    run = 2 + unspaced
    found = [words[n + run] for n in range(len(words) - run) if words[n : n + run] == words[-run:]]
    if not unspaced:
        return [*found, *words[-1:]]
    return [*found, words[-2]] if len(words) > 2 and words[-3] == words[-1] else found


def repeating_tokens(vocabulary: Vocabulary, written: Sequence[int]) -> list[int]:
    """Those that may not follow the tokens `written`. Only a word of one token is ruled out."""
    words: list[tuple[str, ...]] = [()]
    for piece in filter(is_word, (vocabulary.pieces[token].lower() for token in written)):
        words += [(piece,)] if starts_word(piece) else [(*words.pop(), piece)]
    pieces, spellings = vocabulary.pieces, _spellings(vocabulary)
    return [
        token
        for unspaced in (False, True)
        for word in set(next_in_repeats(words, unspaced))
        if len(word) == 1 and is_unspaced(word[0]) == unspaced
        for token in spellings[word[0]]
        if can_be_blocked(pieces[token], vocabulary)
    ]


@lru_cache(1)
def _spellings(vocabulary: Vocabulary) -> dict[str, list[int]]:
    tokens: dict[str, list[int]] = defaultdict(list)
    for token, piece in enumerate(vocabulary.pieces):
        tokens[piece.lower()].append(token)
    return tokens
