"""From a photo to its tags."""

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from kerascap._support.caching import cached
from kerascap._support.console import progress
from kerascap._support.paths import user_path
from kerascap._support.startup import start_tensorflow
from kerascap.data.images import ImageSource
from kerascap.data.provenance import fingerprint
from kerascap.encoders.revisions import encoder_revision
from kerascap.errors import InputError
from kerascap.formats.arrays import read_arrays, write_arrays
from kerascap.litert.siglip import photo_vector
from kerascap.tags.lists import distinct_tags, read_tag_list
from kerascap.tags.nouns import MAX_TAGS, Nouns, shipped_nouns


class Tagger:
    """Gives a photo the `count` tags that SigLIP finds nearest to it.

    `tag_list` is the path of a file with one tag a line, or the tags themselves. Without it, the
    tags are the English nouns that kerascap ships. SigLIP is loaded for the first photo.
    """

    def __init__(self, count: int = 5, tag_list: str | Path | Iterable[str] | None = None) -> None:
        self.count, self._own = checked_count(count), None
        if isinstance(tag_list, str | Path):
            self._own = read_tag_list(user_path(tag_list))
        elif tag_list is not None:
            self._own = distinct_tags(tag_list, "Tag")
            if not self._own:
                raise InputError("The tag list is empty. Give None for kerascap's own nouns.")

    def tags(self, photo: ImageSource) -> list[str]:
        """The best first. A list that is shorter than `count` gives all that it has."""
        return list(self.scores(photo))

    def scores(self, photo: ImageSource) -> dict[str, float]:
        """The same tags, each with the score that ranked it."""
        nouns, vectors = self.nouns, photo_vector(photo)[None]
        best = nouns.nearest(vectors, self.count)[0]
        return {nouns.words[n]: float(nouns.vectors[n] @ vectors[0] + nouns.bias[n]) for n in best}

    @property
    def digest(self) -> str:
        """The fingerprint of what decides a photo's tags."""
        return fingerprint(json.dumps([self.count, sorted(self._own or shipped_nouns().words)]))

    @cached_property
    def nouns(self) -> Nouns:
        if self._own is None:
            return shipped_nouns()
        words = self._own
        name = f"tags/{fingerprint(json.dumps([encoder_revision('siglip'), words]))}.safetensors"
        file = cached(name, lambda draft: write_arrays(draft, {"vectors": _encoded(words)}))
        return Nouns(words, read_arrays(file)["vectors"], np.zeros(len(words), np.float32))


def _encoded(words: tuple[str, ...]) -> np.ndarray:
    start_tensorflow()
    from kerascap.features.siglip import Siglip

    with progress("Encoding the tag list, once", len(words)) as advance:
        return Siglip().texts(words, advance)


def checked_count(count: int) -> int:
    if not (isinstance(count, int | np.integer) and 1 <= count <= MAX_TAGS):
        raise InputError(f"The number of tags must be 1 to {MAX_TAGS}, not {count!r}.")
    return int(count)
