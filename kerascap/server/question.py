"""What a request asks, whichever protocol it came in."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgspec

from kerascap.errors import InputError

MAX_TEXT = 8_000  # characters
_DATA_URL = re.compile(r"data:[^,]{0,100};base64,", re.IGNORECASE)
_URL_SAFE = str.maketrans("-_", "+/", " \t\r\n")


class Turn(NamedTuple):
    """A message of a chat. Its images are still in base64."""

    role: str
    text: str
    images: Sequence[str] = ()


class Schema(msgspec.Struct):
    """As much of a JSON Schema as an answer's shape depends on. An empty one is any JSON."""

    type: Any = None
    properties: dict[str, "Schema"] = {}
    required: list[str] = []
    items: "Schema | None" = None
    any_of: list["Schema"] = msgspec.field(default_factory=list, name="anyOf")

    def without_null(self) -> "Schema":
        """An optional field is a choice between its type and null, spelt in either of two ways."""
        types = self.type if isinstance(self.type, list) else []
        choices = self.any_of or [Schema(kind, items=self.items) for kind in types]
        return next((choice for choice in choices if choice.type != "null"), self)


@dataclass(frozen=True)
class Question:
    """`schema` is None unless the request's format is JSON."""

    image: bytes
    text: str
    system: str
    schema: Schema | None

    @classmethod
    def of(cls, turns: Iterable[Turn], schema: Schema | None) -> Self:
        """The user's latest text, about the latest photo. The model remembers no other turn."""
        images: Sequence[str] = ()
        text = system = ""
        for turn in turns:
            if turn.role == "user":
                images = turn.images or images
                text = turn.text or text
            elif turn.role in ("system", "developer"):
                system = turn.text
            else:  # the text so far has had its answer
                text = ""
        if len(images) != 1:
            raise InputError(
                f"kerascap answers about one photo a request, and this has {len(images)}. "
                "Attach one to the user's message, in base64."
            )
        if len(text) > MAX_TEXT:
            raise InputError(f"The text is over the limit of {MAX_TEXT:,} characters. Shorten it.")
        return cls(_decoded(images[0]), text.strip(), system[:MAX_TEXT], schema)


def _decoded(image: str) -> bytes:
    start = found.end() if (found := _DATA_URL.match(image)) else 0
    try:
        digits = image[start:].translate(_URL_SAFE).rstrip("=")
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise InputError(
            "The image is not base64. kerascap never fetches a URL or opens a path: send the "
            "file's bytes in base64, or as data:image/jpeg;base64,..."
        ) from None
