"""What a Keras model and its exports all offer. Nothing here imports TensorFlow."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from kerascap._support.console import progress, warn
from kerascap.data import Example
from kerascap.data.images import ImageError, load_image
from kerascap.errors import InputError
from kerascap.formats.search import Caption, Search


class BaseCaptioner(ABC):
    """`search` is the model's default search."""

    search: Search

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
    def describe(self, images: Iterable[Any], search: Search | None = None) -> list[Caption]:
        """Each image's caption, with its score. An image that cannot be used is an ImageError."""

    def caption(
        self, images: Any, beam: int | None = None, lookahead: float | str | None = None
    ) -> Any:
        """The caption of one image, or a list of captions for several.

        An image is a path, encoded bytes, a Pillow image or a uint8 array.
        """
        single = isinstance(images, str | os.PathLike | bytes | bytearray | Image.Image) or (
            isinstance(images, np.ndarray) and images.ndim < 4
        )
        found = self.describe([images] if single else images, self.choose_search(beam, lookahead))
        return found[0].text if single else [caption.text for caption in found]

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
