"""Captions that stop in mid-phrase ("a man with a"), or repeat themselves: how RL games CIDEr."""

import re

from kerascap.metrics.ngrams import Words
from kerascap.text.repeats import is_unspaced, next_in_repeats

_NEVER_LAST = re.compile(
    "an?|the|its|their|my|your|our|and|or|but|as|while|than|which|who|whose|that|is|are|has|very"
    "|of|with|at|from|into|onto|to|for|towards?|during|beside|between|among|against|near|atop"
    "|in|on|by"
)
# Where such a word does close a sentence, as in "a crowd looks on" or "with his hat on".
_COMPLETE = re.compile(
    r"""(?:^|\ )(?:
        (?:look|watch|cheer|turn|switch|hold|hang|go)(?:e?s|\w?ing|ed)?\ on
        | (?:them|it|him|her)\ (?:on|in|by)
        | (?:with|without|has|have|puts|putting)\ .*
            (?:shirt|hat|cap|helmet|jacket|coat|sweater|vest|suit|dress|costume|uniform|clothe|short
            |pant|jean|shoe|boot|glove|scarf|tie|glasse|goggle|mask|makeup|paint|collar|muzzle|leash
            |harness|backpack|headphone|light)s?\ on
        | (?:(?:jump|div|look|com|roll|tuck|zoom|lean|peek|peer|get|go|join|mov|clos|plug|fenc)
            (?:e?s|\w?ing|e?d|e)?)\ in
        | (?:walk|pass|go|rid|driv|run|stand|fl[yi]|speed|rac|roll|float|sail|skat|stroll|zoom|rush
            |mov|swim|jog|cruis|near|clos)(?:e?s|\w?ing|e?d|e)?\ by
        | (?:looked|pointed|to\ look)\ at | (?:played|to\ play)\ with | (?:cared|tended)\ (?:for|to)
        | to\ (?:sit|stand|walk|sleep|play|swim|ride|climb)\ (?:on|in)
        | (?:letter|capital|vitamin)\ a
    )$""",
    re.VERBOSE,
)


def dangles(words: Words) -> bool:
    """Whether an English caption's last word needs something after it."""
    ending = " ".join(words[-8:]).removesuffix(".")
    return bool(_NEVER_LAST.fullmatch(ending.rpartition(" ")[2]) and not _COMPLETE.search(ending))


def repeats(words: Words) -> bool:
    """Whether a caption has a repeat of the kind that a search can block."""
    if "".join(words).isascii():  # the same, in less time
        trigrams = list(zip(words, words[1:], words[2:], strict=False))
        return any(map(str.__eq__, words, words[1:])) or len(set(trigrams)) < len(trigrams)
    return any(
        word in next_in_repeats(words[:n], is_unspaced(word)) for n, word in enumerate(words)
    )
