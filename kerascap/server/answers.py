"""From a question to its answer: a caption, the model's reply, or JSON with labels."""

import json
import math
from typing import Any

from kerascap.data.images import ImageError, load_image
from kerascap.errors import InputError
from kerascap.formats.search import Search
from kerascap.inference import asking
from kerascap.inference.base import BaseCaptioner
from kerascap.server import wording
from kerascap.server.question import Question, Schema
from kerascap.tags.nouns import MAX_TAGS
from kerascap.tags.tagger import Tagger

LABELS = 5
_LABEL_FIELDS = ("labels", "tags", "keywords")
_TEXT_FIELDS = ("caption", "description", "alt", "alt_text", "answer")
# Logistic regression of "the tag names the photo's subject" on the tag's score, over the first
# five tags of the 300 photos of docs/tags.md.
_BIAS, _SLOPE = -3.5, 12.9


class Unavailable(Exception):
    """The question is good, but the server lacks something that the answer needs."""


class Answerer:
    def __init__(self, model: BaseCaptioner, search: Search) -> None:
        self._model, self._search, self._tagger = model, search, Tagger(MAX_TAGS)

    def answer(self, question: Question) -> str:
        """JSON is put together here, as a small model cannot be trusted to write it."""
        said = f"{question.system}\n{question.text}"
        if question.schema is None and not wording.asks_for_json(said):
            return self._reply(question.image, question.text)
        found: dict[str, Any] = {}
        text = wording.without_json(question.text)
        for name, shape in _fields(question.schema or Schema(), text, said).items():
            if name in _LABEL_FIELDS:
                labels = self._labels(question.image, wording.label_count(said) or LABELS)
                as_names = shape.items and shape.items.type == "string"
                found[name] = [label["name"] for label in labels] if as_names else labels
            elif name == "answer":
                found[name] = self._reply(question.image, text)
            else:
                found[name] = self._caption(question.image, wording.plain_style(text))
        return json.dumps(found, ensure_ascii=False)

    def _reply(self, image: bytes, text: str) -> str:
        if style := wording.plain_style(text):
            return self._caption(image, style)
        if self._model.follows_prompts:
            if len(text) > asking.MAX_TEXT:
                limit = f"{asking.MAX_TEXT:,} characters"
                raise InputError(f"The model replies to a text of at most {limit}. Shorten it.")
            return self._model.describe(self._readable(image), prompt=text).text
        if wording.asks_for_caption(text):
            return self._caption(image, "short")
        raise InputError(
            'This model writes captions, and follows no other prompt. Send no text or "Describe '
            'this image", or start the server with --model general.'
        )

    def _caption(self, image: bytes, style: wording.Style | None) -> str:
        style = style if style and self._model.follows_prompts else "short"
        return self._model.describe(self._readable(image), self._search, style=style).text

    def _readable(self, image: bytes) -> Any:
        """As `caption_rows` gives it, so that an export takes every format here too."""
        return image if self._model.reads_files else load_image(image, self._model.image_size)

    def _labels(self, image: bytes, count: int) -> list[dict[str, Any]]:
        """As PhotoPrism reads them."""
        try:
            scores = list(self._tagger.scores(image).items())[:count]
        except ImageError:
            raise
        except InputError as error:
            raise Unavailable(f"Labels need SigLIP. {error}") from error
        chances = {name: 1 / (1 + math.exp(-_BIAS - _SLOPE * score)) for name, score in scores}
        best = max(chances.values())
        return [
            # PhotoPrism takes a 0 for a missing figure, and puts 0.5 in its place.
            {"name": name, "confidence": _figure(chance), "topicality": _figure(chance / best)}
            for name, chance in chances.items()
        ]


def _figure(share: float) -> float:
    return max(round(share, 2), 0.01)


def _fields(schema: Schema, text: str, said: str) -> dict[str, Schema]:
    """Those of the answer's object: the schema's, or else what the words ask for."""
    if not schema.properties and schema.type in (None, "object"):
        if wording.asks_for_labels(said):
            names = ["labels", "caption"] if wording.asks_for_caption(text) else ["labels"]
        else:
            names = ["caption" if wording.plain_style(text) else "answer"]
        return dict.fromkeys(names, Schema())
    shapes = {name: shape.without_null() for name, shape in schema.properties.items()}
    known = {
        name: shape
        for name, shape in shapes.items()
        if name in _LABEL_FIELDS + _TEXT_FIELDS
        and shape.type in (None, "array" if name in _LABEL_FIELDS else "string")
    }
    if not known or set(schema.required) - set(known):
        raise InputError(
            f"kerascap can only fill an object with the arrays {', '.join(_LABEL_FIELDS)} and the "
            f"strings {', '.join(_TEXT_FIELDS)}. Require no other field in the schema."
        )
    return known
