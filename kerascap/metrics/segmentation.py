"""What counts as a word in a script without spaces."""

from collections.abc import Iterable
from itertools import groupby

from kerascap.errors import InputError
from kerascap.metrics.punctuation import unicode_words
from kerascap.text.repeats import is_unspaced

CHARACTERS = "characters"


def chinese_words(text: str) -> list[str]:
    """`unicode_words`, with the characters joined into words by jieba. It ignores spaces."""
    try:
        from rjieba import cut
    except ImportError:
        raise InputError(
            '--protocol chinese needs jieba: pip install "kerascap[chinese]"'
        ) from None
    runs = groupby(unicode_words(text), is_unspaced)
    return [word for unspaced, run in runs for word in (cut("".join(run)) if unspaced else run)]


def unit_of(captions: Iterable[str], protocol: str) -> str:
    """What `protocol` counts in these captions: mostly "words", or mostly "characters"."""
    if protocol == "chinese":
        return "words"
    captions = list(captions)
    counts = [
        is_unspaced(w) for text in captions if not text.isascii() for w in unicode_words(text)
    ]
    others = sum(len(text.split()) for text in captions if text.isascii())
    return CHARACTERS if 2 * sum(counts) > len(counts) + others else "words"
