"""The ids of the four tokens that are not words."""

from dataclasses import astuple, dataclass
from itertools import pairwise


@dataclass(frozen=True)
class SpecialIds:
    """A vocabulary's own. The defaults are those of one that is learnt from captions."""

    pad: int = 0
    start: int = 1
    end: int = 2
    unknown: int = 3

    def __post_init__(self) -> None:
        if self.end in self.banned or self.pad in (self.start, self.unknown):
            raise ValueError(f"The padding and end tokens each need an id of their own: {self}")

    @property
    def banned(self) -> list[int]:
        """The tokens that a decoder never writes."""
        return [self.pad, self.start, self.unknown]

    def word_ranges(self, vocabulary_size: int) -> list[slice]:
        """The stretches of a vocabulary that hold its words."""
        edges = pairwise([-1, *sorted(astuple(self)), vocabulary_size])
        return [slice(before + 1, after) for before, after in edges if before + 1 < after]


DEFAULT_IDS = SpecialIds()
