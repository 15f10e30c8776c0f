"""Asking for more than a short caption. Nothing here imports TensorFlow."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import regex

from kerascap.data.images import load_image
from kerascap.errors import InputError
from kerascap.formats.search import Caption
from kerascap.inference.candidates import Writer
from kerascap.inference.lite_chat import chat_writer
from kerascap.inference.lite_search import next_log_probs
from kerascap.litert.smolvlm import LiteSmolVLM

STYLES = SHORT, DETAILED = "short", "detailed"
MAX_TEXT = 2000  # characters of a prompt or a prefix
_DESCRIBE = "Describe the picture in detail."
_SENTENCES, _MOST_TOKENS, _PROMPT_TOKENS = 2, 128, 640
_CUT = "…"
# Not after an initial, an abbreviation, or the number of an item in a list.
_SENTENCE_END = regex.compile(
    r"(?<!\b([A-Z]|Dr|Jr|Mrs?|Ms|St|vs|e\.g|i\.e)|(^|[.:] )\d)[.!?][\"”')]?$"
)


@dataclass(frozen=True)
class Request:
    """The base model answers a `prompt`, and adds the details: an adapter would ignore both.

    Attributes:
        style: `detailed` is the short caption and then up to two more sentences.
        prompt: what the model is asked, in the place of a caption.
        prefix: goes first, before a space.
    """

    style: str = SHORT
    prompt: str | None = None
    prefix: str | None = None

    def __post_init__(self) -> None:
        if self.style not in STYLES:
            raise InputError(f"--style is {' or '.join(STYLES)}, not {self.style!r}.")
        for name, text in (("prompt", self.prompt), ("prefix", self.prefix)):
            if text is not None and not (isinstance(text, str) and len(text) <= MAX_TEXT):
                raise InputError(f"--{name} must be text of at most {MAX_TEXT:,} characters.")
        if self.prompt is not None and not self.prompt.strip():
            raise InputError("--prompt is empty. Leave it out for a caption.")
        if self.prompt and self.style != SHORT:
            raise InputError("Give either --style or --prompt.")

    @property
    def changes(self) -> dict[str, str]:
        """The fields in which it differs from a plain caption's."""
        return {name: text for name, text in vars(self).items() if text != getattr(PLAIN, name)}

    @property
    def needs_base_model(self) -> bool:
        return bool(self.prompt) or self.style == DETAILED

    def prefixed(self, caption: Caption) -> Caption:
        return caption._replace(text=" ".join([*(self.prefix or "").split(), caption.text]))


PLAIN = Request()


def answer(base: LiteSmolVLM, image: Any, prompt: str) -> Caption:
    """One that is too long loses its unfinished sentence, if it has another."""
    texts = list(_greedy(_writer(base, image, prompt.strip(), "")))
    if texts[-1].text.endswith(_CUT):
        return next((text for text in texts[::-1] if _SENTENCE_END.search(text.text)), texts[-1])
    return texts[-1]


def in_detail(base: LiteSmolVLM, image: Any, caption: Caption) -> Caption:
    opening = caption.text + "." * (not caption.text.rstrip('"”').endswith((".", "!", "?")))
    more = Caption("", 0.0), *islice(continuations(base, image, _DESCRIBE, opening), _SENTENCES)
    return Caption(f"{opening} {more[-1].text}".strip(), caption.score + more[-1].score)


def continuations(base: LiteSmolVLM, image: Any, prompt: str, opening: str) -> Iterator[Caption]:
    """What follows an answer's `opening`, up to the end of each sentence in turn."""
    texts = _greedy(_writer(base, image, prompt, opening))
    ends = (text for text in texts if _SENTENCE_END.search(text.text))
    return (next(same) for _, same in groupby(ends, lambda end: end.text))


def _writer(base: LiteSmolVLM, image: Any, prompt: str, opening: str) -> Writer:
    words, pixels = base.vocabulary, load_image(image, base.preset.size)
    if len(asked := words.prompt(prompt, [])) > _PROMPT_TOKENS:
        raise InputError(
            f"The prompt has {len(asked):,} tokens. At most {_PROMPT_TOKENS} are read."
        )
    x = base.embedded(pixels, asked, words.encode(opening))
    model = base.language_model
    return chat_writer(base, model, model.read(x[:-1]).cache, x[-1], block_repeats=bool(opening))


def _greedy(writer: Writer) -> Iterator[Caption]:
    """The text so far, after each whole word. The last has an ellipsis if it is cut off."""
    tokens: list[int] = []
    state, last, score = writer.state, writer.special.start, 0.0
    while len(tokens) < _MOST_TOKENS:
        logits, state = writer.step(state, last)
        log_probs = next_log_probs(logits, writer.special, first=not tokens)
        last, text = int(log_probs.argmax()), " ".join(writer.text(tokens).split())
        if last == writer.special.end:
            yield Caption(text, score + float(log_probs[last]))
            return
        tokens.append(last)
        if " ".join(writer.text(tokens).split()).startswith(f"{text} "):
            yield Caption(text, score)
        score += float(log_probs[last])
    yield Caption(text + _CUT, score)
