"""The start and end markers that other programs leave in the captions they save."""

import re
from collections.abc import Sequence

_START = r"start|begin|beg|sos|bos"
_END = r"end|stop|eos"
_KIND = r"[_ ]?(?:of[_ ]?)?(?:seq|sequence|sen|sentence|text|caption|token)"


def _spellings(words: str, bracketed: str) -> str:
    """A word that brackets, underscores or an ending mark as no word of a sentence."""
    inside = rf"(?:(?:{words})(?:{_KIND})?|{bracketed})"
    return (
        rf"<\|?{inside}\|?>|\[{inside}\]|\#{inside}\#"
        rf"|\b(?:_+(?:{words})_*|(?:{words})_+|(?:{words}){_KIND.replace('[_ ]', '_')})\b"
    )


_FIRST = re.compile(rf"(?:(?:{_spellings(_START, 's|cls')})\s*)+", re.IGNORECASE)
_LAST = re.compile(rf"(?:(?:{_spellings(_END, '/s|sep|pad')})\s*)+\.?$", re.IGNORECASE)
# Searching every caption for _LAST would take longer than reading the file.
_MAY_END = re.compile(r"[>\]#_]|end\B|stop\B|eos", re.IGNORECASE)
_BARE_PAIR = re.compile(rf"(?:{_START}|ssss) (.+) (?:{_END}|eeee)", re.IGNORECASE)
_LONGEST = 24  # characters of a marker


def without_markers(captions: Sequence[str]) -> list[str]:
    """The captions without `<start>`, `endseq`, `[SEP]` and their like at either end.

    A bare `start ... end` can be prose, so it is dropped only if most of the captions have it.
    """
    pairs = [_BARE_PAIR.fullmatch(caption) for caption in captions]
    if 2 * sum(map(bool, pairs)) > max(len(captions), 2):
        captions = [pair[1] if pair else text for pair, text in zip(pairs, captions, strict=True)]
    return [_unmarked(caption) for caption in captions]


def _unmarked(caption: str) -> str:
    if first := _FIRST.match(caption):
        caption = caption[first.end() :]
    if _MAY_END.search(caption[-_LONGEST:]) and (last := _LAST.search(caption)):
        caption = caption[: last.start()].rstrip()
    return caption
