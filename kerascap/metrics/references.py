"""All that scoring needs to know of a data set; `kerascap.data` gives these."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from kerascap.metrics.protocols import ALL


class CaptionedImage(Protocol):
    @property
    def id(self) -> int | str: ...
    @property
    def name(self) -> str: ...
    @property
    def captions(self) -> Sequence[str]: ...
    @property
    def split(self) -> str: ...


Image = TypeVar("Image", bound=CaptionedImage, covariant=True)


class References(Protocol[Image]):
    @property
    def examples(self) -> Sequence[Image]: ...
    def split(self, name: str) -> Sequence[Image]: ...


def examples_of(data: References[Image], split: str) -> Sequence[Image]:
    return data.examples if split == ALL else data.split(split)
