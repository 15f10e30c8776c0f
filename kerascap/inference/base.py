"""What a Keras model and its exports all offer. Nothing here imports TensorFlow."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerascap._support.console import progress, warn
from kerascap.data import Example
from kerascap.data.featureless import is_featureless
from kerascap.data.images import ImageError, load_image, rereadable
from kerascap.errors import InputError
from kerascap.formats.calibration import Calibration, Evidence, confidence
from kerascap.formats.search import Caption, Search
from kerascap.inference.asking import DETAILED, SHORT, Request, answer, in_detail
from kerascap.inference.attention_maps import AttentionMap
from kerascap.inference.candidates import MAX_CANDIDATES, Writer, diverse_captions
from kerascap.inference.image_lists import describe_each
from kerascap.litert.smolvlm import LiteSmolVLM


def checked_search(search: Search | None) -> Search | None:
    if not isinstance(search, Search | None):
        raise InputError(
            f"A search is a kerascap.formats.Search, not {search!r}. Did you mean beam=?"
        )
    return search


def _text(found: Caption | ImageError) -> str | ImageError:
    return found.text if isinstance(found, Caption) else found


class BaseCaptioner(ABC):
    """`search` is the model's default search, and `calibration` gives its confidence.

    `trained_on` is its record of the photos that it learnt from, and `folder` is where it was read.
    """

    search: Search
    calibration: Calibration | None = None
    trained_on: str | None = None
    folder: Path | None = None

    @property
    def reads_files(self) -> bool:
        """Whether it needs more of a file than the pixels that `load_image` gives."""
        return False

    def runs_side_by_side(self, search: Search) -> bool:
        """Whether it gains from `litert.workers`."""
        return False

    @property
    def follows_prompts(self) -> bool:
        """Whether it has a `chat_model`."""
        return False

    @property
    def chat_model(self) -> LiteSmolVLM:
        """The pretrained model under its adapter."""
        raise NotImplementedError

    @property
    def has_attention_maps(self) -> bool:
        return False

    def attention_maps(self, image: Any, caption: str) -> list[AttentionMap]:
        """Where it looks for each token of `caption`, if it `has_attention_maps`."""
        raise NotImplementedError

    def in_keras(self) -> Any:
        """The model as a `Captioner`, to train, export or look inside."""
        raise InputError(
            "This model is an export, which only `caption` and `evaluate` take. Give "
            "a model folder or a run, which Captioner.load opens."
        )

    @property
    @abstractmethod
    def image_size(self) -> int:
        """The side of the encoder's square."""

    @abstractmethod
    def choose_search(
        self, beam: int | None = None, lookahead: float | str | None = None
    ) -> Search:
        """The default search with these changes, or an InputError if the model cannot run it."""

    @abstractmethod
    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        """Each image's caption, with its score. An image that cannot be used is an ImageError."""

    def describe(
        self,
        images: Any,
        search: Search | None = None,
        beam: int | None = None,
        lookahead: float | str | None = None,
        *,
        style: str = SHORT,
        prompt: str | None = None,
        prefix: str | None = None,
        return_exceptions: bool = False,
    ) -> Any:
        """As `caption`, but each is a `Caption`, with its score.

        Give a whole `search`, or `beam` and `lookahead` to change the model's own.
        """
        if checked_search(search) and (beam, lookahead) != (None, None):
            raise InputError("Give either a search, or beam and lookahead.")
        search = search or self.choose_search(beam, lookahead)
        request = self.checked(Request(style, prompt, prefix))

        def describe(several: Sequence[Any]) -> list[Caption]:
            if not request.needs_base_model:
                return list(map(request.prefixed, self.describe_images(several, search)))
            return [
                self.worded(request, one, self.first_text(request, one, search)) for one in several
            ]

        return describe_each(describe, images, return_exceptions)

    def checked(self, request: Request) -> Request:
        if request.needs_base_model and not self.follows_prompts:
            raise InputError(
                "This model writes only short captions: it cannot follow --prompt or --style "
                "detailed. The model `general` can, and so can one that is fine-tuned from it."
            )
        return request

    def first_text(self, request: Request, image: Any, search: Search) -> Caption:
        """The answer to its prompt, if it has one. Else the short caption."""
        if request.prompt:
            return answer(self.chat_model, image, request.prompt)
        return self.describe_images([image], search)[0]

    def worded(self, request: Request, image: Any, first: Caption) -> Caption:
        """`first_text`, in the style and with the prefix that are asked for."""
        detailed = request.style == DETAILED
        return request.prefixed(in_detail(self.chat_model, image, first) if detailed else first)

    def caption(
        self,
        images: Any,
        beam: int | None = None,
        lookahead: float | str | None = None,
        *,
        style: str = SHORT,
        prompt: str | None = None,
        prefix: str | None = None,
        return_exceptions: bool = False,
    ) -> Any:
        """The caption of one image, or a list of captions for several.

        An image is a path, a binary file object, encoded bytes, a Pillow image or a uint8 array.
        `style`, `prompt` and `prefix` are as for `kerascap caption`.
        With `return_exceptions`, one that cannot be used gives its ImageError in place of a
        caption, and the others are still captioned.
        """
        found = self.describe(
            images,
            beam=beam,
            lookahead=lookahead,
            style=style,
            prompt=prompt,
            prefix=prefix,
            return_exceptions=return_exceptions,
        )
        return [_text(one) for one in found] if isinstance(found, list) else _text(found)

    def candidates(self, image: Any, count: int, search: Search | None = None) -> list[Caption]:
        """The image's caption and then others that differ from it: `count`, if it finds them."""
        if not (isinstance(count, int) and 1 <= count <= MAX_CANDIDATES):
            raise InputError(f"--candidates must be 1 to {MAX_CANDIDATES}, not {count!r}.")
        search = checked_search(search) or self.choose_search()
        if count == 1:
            return self.describe([image], search)
        first, writer = self.start_writing(rereadable(image), search)
        return diverse_captions(writer, first, count, search.max_length)

    def start_writing(self, image: Any, search: Search) -> tuple[Caption, Writer]:
        """The image's caption, and the model's step for a search in NumPy."""
        raise InputError(
            "This export has its search inside it, and gives one caption. For --candidates, use "
            "the model or a .tflite file."
        )

    def confidence(self, caption: Caption, image: Any) -> float:
        """0 to 1: the chance that its `caption` of `image` is right, if it has a `calibration`."""
        pixels = load_image(image := rereadable(image), self.image_size)
        if is_featureless(pixels):
            return 0.0
        evidence = self.evidence(image if self.reads_files else pixels)
        return confidence(caption, evidence, self.calibration)

    def evidence(self, image: Any) -> Evidence:
        """What `confidence` reads of the image. It is quick for the image last captioned."""
        return Evidence()

    def describe_examples(
        self, examples: Sequence[Example], features: str | None, search: Search
    ) -> list[Caption]:
        """Caption a data set's images from their files."""
        if features:
            raise InputError("An export reads images, not features. Leave --features out.")
        found, refused = [], []
        with progress("Captioning", len(examples)) as advance:
            for example in examples:
                try:
                    found += self.describe([example.path], search)
                except ImageError as error:  # a SavedModel takes fewer formats than training
                    refused.append(error)
                    found += self.describe([load_image(example.path, self.image_size)], search)
                advance(1)
        if refused:
            warn(
                f"the export refuses {len(refused):,} of these files, so they were converted for "
                f"it. The first: {refused[0]}"
            )
        return found
