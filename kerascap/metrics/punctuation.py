"""Punctuation that the official scorer counts as words: the danda, the Arabic comma, `。`."""

import regex

from kerascap.text import tokenize

_PUNCTUATION = regex.compile(r"(?:-[lr][rsc]b-|\p{P})+")


def unicode_words(text: str) -> list[str]:
    """The official scorer's words, less those that are only punctuation, in any script."""
    return [word for word in tokenize(text) if not _PUNCTUATION.fullmatch(word)]


def counted_marks(text: str) -> set[str]:
    """The punctuation of other scripts that `tokenize` gives as words."""
    words = () if text.isascii() else tokenize(text)
    return {word for word in words if not word.isascii() and _PUNCTUATION.fullmatch(word)}
