"""A caption as tokens that keep its case and punctuation."""

import unicodedata

import regex

from kerascap.text.tokenizer import JOINER
from kerascap.text.treebank import UNSPACED

_LETTER = rf"(?:(?!{UNSPACED.pattern})[\p{{L}}\p{{N}}]\p{{M}}*)"
_TOKEN = regex.compile(rf"(\s*)({_LETTER}+(?:[-.\u200c]{_LETTER}+)*|['’]{_LETTER}+|(?!\s)\X)")
_CONTROLS = regex.compile(r"[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069\ufeff]")
_CLOSING = frozenset([".", ",", ")", "'s"])  # Flickr8k, for one, has a space before these


def spell_cased(text: str) -> list[str]:
    """Words and marks as written. One that follows no space has `##` in front."""
    text = unicodedata.normalize("NFC", _CONTROLS.sub(" ", text))
    return [
        JOINER + match[2] if _joins(match) else match[2] for match in _TOKEN.finditer(f" {text}")
    ]


def _joins(match: regex.Match[str]) -> bool:
    space, token = match.groups()
    if not space or (match.start() == 0 and UNSPACED.match(token)):
        return True
    return token in _CLOSING and not match.string[match.end() : match.end() + 1].strip()
