"""What captioning yields, a row a photo, and what a destination of rows must offer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from kerascap._support.paths import user_path
from kerascap.data.digests import file_digests
from kerascap.data.images import load_image
from kerascap.data.provenance import (
    PERSON,
    Provenance,
    caption_fingerprint,
    fingerprint,
    photo_fingerprint,
)
from kerascap.formats.calibration import UNSURE, word_probability
from kerascap.formats.manifest import (
    GRAPH,
    find_saved_model,
    is_export,
    is_tflite,
    read_lite_manifest,
)
from kerascap.formats.model_folder import DESCRIPTION, find_model, is_name
from kerascap.formats.search import Caption, Search
from kerascap.formats.versions import read_stamped
from kerascap.inference.asking import PLAIN, Request
from kerascap.inference.base import BaseCaptioner
from kerascap.tags.tagger import Tagger

BY_A_PERSON = "that a person may have written or corrected"


class Author(NamedTuple):
    """A model: the name that it was asked for by, and the fingerprint of what it is.

    `tagger` is the fingerprint of the `Tagger` beside it, if tags are asked for.
    """

    name: str
    digest: str
    tagger: str = ""

    @classmethod
    def of(cls, model: str | Path, tagger: Tagger | None = None, **options: object) -> Self:
        """Without opening it, so that a finished job ends at once.

        `options` are whatever else changes its captions. One that is None does not count.
        """
        content: object
        if is_name(model) or not is_export(path := user_path(model)):
            content = read_stamped(find_model(model) / DESCRIPTION)  # it has the weights' checksums
        elif is_tflite(path):
            content = read_lite_manifest(path).to_json()  # and this, the file's
        else:
            folder = find_saved_model(path) or path
            content = file_digests([folder / GRAPH, *folder.glob("variables/*.index")])
        given = {name: value for name, value in options.items() if value is not None}
        text = json.dumps([content, given], sort_keys=True, default=bytes.hex)
        return cls(str(model), fingerprint(text), tagger.digest if tagger else "")


@dataclass(frozen=True)
class Row:
    """`caption` is None if the confidence was too low; `candidates` and `tags`, if not wanted."""

    photo: Path
    digest: str
    caption: str | None
    score: float
    confidence: float
    model: Author
    unsure: bool = False
    candidates: list[Caption] | None = None
    tags: list[str] | None = None

    @property
    def provenance(self) -> Provenance:
        return Provenance(self.digest, self.model.digest, caption_fingerprint(self.caption or ""))

    @property
    def tags_provenance(self) -> Provenance:
        return Provenance(self.digest, self.model.tagger, caption_fingerprint(joined(self.tags)))

    def fields(self) -> dict[str, Any]:
        """What `caption --json` prints."""
        fields: dict[str, Any] = {"image": str(self.photo), "caption": self.caption}
        fields |= {"score": self.score, "confidence": self.confidence}
        if self.candidates is not None:
            fields["candidates"] = [{"caption": text, "score": s} for text, s in self.candidates]
        fields |= {"model": self.model.name, "provenance": str(self.provenance)}
        return fields | self.tag_fields()

    def tag_fields(self) -> dict[str, Any]:
        """Tags have a provenance of their own: they are made and corrected apart from captions."""
        if self.tags is None:
            return {}
        return {"tags": self.tags, "tags_provenance": str(self.tags_provenance)}


def joined(tags: object) -> str:
    """As one text, from a list or from whatever a person left in its place."""
    return "; ".join(map(str, tags)) if isinstance(tags, list) else str(tags or "")


class Destination(Protocol):
    """It replaces only what kerascap wrote, and nobody has changed since."""

    def lacking(self, photos: Mapping[Path, str], model: Author) -> set[Path]:
        """Those of `photos`, given with their fingerprints, that need a row from `model`."""

    def add(self, row: Row) -> None:
        """An ImageError if this row cannot be written, though others may be."""

    def flush(self) -> None:
        """Write the rows that `add` has held back."""


def why_kept(written: Provenance | None, photo: str, model: str, overwrite: bool) -> str | None:
    """Why a caption that we put beside a photo stays: '' if it is up to date, None if it may go.

    `model` is PERSON when the rows come from a table. `may_replace` then decides for each.
    """
    if not written or model == PERSON:
        return None
    if written.model == PERSON:
        return BY_A_PERSON
    if overwrite or written.photo != photo:
        return None
    return "of another model or search, which only --overwrite redoes" * (written.model != model)


def may_replace(written: Provenance | None, row: Row) -> bool:
    """A correction that we copied from a table gives way only to another correction."""
    return not written or written.model != PERSON or row.model.digest == PERSON


def caption_rows(
    photos: Sequence[Path],
    model: BaseCaptioner,
    author: Author,
    search: Search,
    candidates: int | None = None,
    min_confidence: float = 0.0,
    tagger: Tagger | None = None,
    request: Request = PLAIN,
) -> list[Row]:
    """An ImageError if one of the photos cannot be read.

    The confidence is that of the short caption. An answer to a prompt has no calibrated one.
    """
    images = [p if model.reads_files else load_image(p, model.image_size) for p in photos]
    digests = list(map(photo_fingerprint, photos))
    if request.prompt:
        captions = [[model.first_text(request, image, search)] for image in images]
    elif candidates:
        captions = [model.candidates(image, candidates, search) for image in images]
    else:
        captions = [[caption] for caption in model.describe(images, search)]

    def row(photo: Path, image: Any, digest: str, found: list[Caption]) -> Row:
        if request.prompt:
            confidence, unsure = word_probability(found[0]), False
        else:
            confidence = model.confidence(found[0], image)
            # An uncalibrated confidence only ranks captions, but 0 is a featureless photo.
            unsure = confidence < UNSURE and (model.calibration is not None or not confidence)
        kept = [model.worded(request, image, one) for one in found if confidence >= min_confidence]
        return Row(
            photo,
            digest,
            kept[0].text if kept else None,
            (kept or found)[0].score,
            confidence,
            author,
            unsure=unsure,
            candidates=kept if candidates else None,
            tags=tagger.tags(photo) if tagger else None,
        )

    return list(map(row, photos, images, digests, captions))
