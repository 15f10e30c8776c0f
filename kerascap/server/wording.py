"""Which texts only ask for a caption, for more detail, or for JSON.

Apps word such requests for large models, at length. They get the caption that the model was
trained to write, and their words never reach it.
"""

import re
from typing import Literal

Style = Literal["short", "detailed"]

_SENTENCE_END = re.compile(r"(?<=[.?!:;])\s+|\n")
_FORBIDS = re.compile(r"(please )?(avoid|do not|don't|never|no|omit|skip)\b")
_MANNER = re.compile(
    r"(please )?(you are|you're|be|begin|start|keep|use|limit|make it|respond|reply|output|return|"
    r"if possible|only|describe only)\b(?!.*\?)"
)
_ASKS = re.compile(r"\b(descri|caption|alt\b|summar|what|tell|explain|analy)")
_LENGTH = re.compile(
    r"\b(?:(?P<short>brief|short|concise|(one|single).sentence|(no|less|without) detail)|detail|"
    r"long (caption|descri)|thorough|comprehensive|paragraph|([345]|three|four|few|several) sent)"
)
_ABOUT_THE_WHOLE = re.compile(
    r"\b(caption|description|alt.text|describe (it|(th(is|e)|my) (\w+ )?(image|photo|picture)))"
)
# A request in these words alone points at nothing in particular.
_GENERAL_TEXT = """
    a about accessibility accurate accurately action active all alt an analyse analyze and are as
    at attached be being brief briefly can caption capture clear clearly complete comprehensive
    concise concisely content could create depict depicted describe describing description
    descriptive detail detailed do does english essence everything exactly explain factual few
    fewer five focus for four frame full generate give given going good great happening have hello
    helpful here hi i image in is it its just key kindly less like line list long look main make
    max maximum me more most much my need of on one only or overall paragraph photo photograph pic
    picture plain please possible produce provide provided s scene see sentence setting several
    short show shown simple single subject summarise summarize summary take tell than thank that
    the there this thorough thoroughly three to two under up use using very visible visual voice
    want what whats with within word would write you
"""
_GENERAL = frozenset(_GENERAL_TEXT.split())
_JSON = re.compile(
    r"\b((answer|reply|respond) )?(in|as|with|only|return|output|emit)"
    r"( (an?|concise|only|raw|strict|valid))* json\b( format| object)?",
    re.IGNORECASE,
)
_LABELS = re.compile(r"\b(label objects|labels|tags|keywords)\b")
_COUNT = re.compile(r"\b([1-9]\d?) (?:[\w-]+ )?(?:label objects|labels|tags|keywords)\b")


def plain_style(text: str) -> Style | None:
    """The style that a plain request to describe the photo asks for. None for any other text."""
    sentences = [part.strip("-* ") for part in _SENTENCE_END.split(_folded(text))]
    wishes = [sentence for sentence in sentences if not _FORBIDS.match(sentence)]
    request = " ".join(wish for wish in wishes if not _MANNER.match(wish))
    words = re.findall(r"[^\W\d_]+", re.sub(r"\balt.text", "alt", request))
    is_general = all(word in _GENERAL or word.removesuffix("s") in _GENERAL for word in words)
    if text and not (is_general and _ASKS.search(request)):
        return None
    first = _LENGTH.search(" ".join(wishes))
    return "detailed" if first and not first["short"] else "short"


def asks_for_caption(text: str) -> bool:
    """Whether it asks for a description of the whole photo, whatever else it asks."""
    return bool(_ABOUT_THE_WHOLE.search(_folded(text)))


def asks_for_json(text: str) -> bool:
    return bool(_JSON.search(text))


def without_json(text: str) -> str:
    """Up to its wish for JSON, which a template often follows; or else all that comes after."""
    if not (wish := _JSON.search(text)):
        return text
    return text[: wish.start()].strip() or text[wish.end() :].lstrip(".,:; \n")


def asks_for_labels(text: str) -> bool:
    return bool(_LABELS.search(_folded(text)))


def label_count(text: str) -> int | None:
    """The 3 of "at most 3 labels"."""
    return int(found[1]) if (found := _COUNT.search(_folded(text))) else None


def _folded(text: str) -> str:
    return text.lower().replace("\u2019", "'")
