"""What kerascap made, and from what: photos, models and captions, each known by its content."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from kerascap._support.storage import naming_full_disk
from kerascap.data.digests import file_digest, image_digests
from kerascap.data.images import ImageError

SIDECAR_RECORD = ".kerascap.jsonl"
# Of a SHA-256: two of a million photos share these once in 37 million libraries.
FINGERPRINT_BYTES = 8
PERSON = "00" * FINGERPRINT_BYTES  # in a model's place: we only copied what a person wrote
_WRITTEN = re.compile(r"kerascap:([0-9a-f]{16}):([0-9a-f]{16}):([0-9a-f]{16})")


def fingerprint(text: str | bytes) -> str:
    content = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return hashlib.sha256(content).digest()[:FINGERPRINT_BYTES].hex()


def photo_fingerprint(photo: Path) -> str:
    """'' if it cannot be read."""
    try:
        return file_digest(photo)[:FINGERPRINT_BYTES].hex()
    except ImageError:
        return ""


def photo_fingerprints(photos: Sequence[Path]) -> list[str]:
    """The same of many, without reading a file that is as it was last time."""
    return [
        d[:FINGERPRINT_BYTES].hex() if isinstance(d, bytes) else "" for d in image_digests(photos)
    ]


def caption_fingerprint(caption: str) -> str:
    """The same after an editor or a spreadsheet has saved the caption, as that corrects nothing."""
    return fingerprint(unicodedata.normalize("NFC", " ".join(caption.split())).lstrip("' "))


class Provenance(NamedTuple):
    """The fingerprints of a photo, of a model with its options, and of the caption that it wrote.

    A caption that no longer has this fingerprint was corrected, and is a person's.
    """

    photo: str
    model: str
    caption: str

    def __str__(self) -> str:
        """Led by a word, so that no spreadsheet takes it for a number."""
        return ":".join(("kerascap", *self))

    @classmethod
    def parse(cls, text: object) -> Self | None:
        match = _WRITTEN.fullmatch(str(text).strip())
        return cls(*match.groups()) if match else None


_Index = dict[str, dict[str, Provenance]]  # by the caption, then by the file's name or the photo


def by_model(written: Provenance | None) -> bool:
    return written is not None and written.model != PERSON


def is_generated(caption: object, provenance: object, score: object) -> bool:
    """Whether a row of a table of ours has the caption that a model wrote.

    A row of kerascap 0.1 has a score and no provenance, so a correction there cannot be seen.
    """
    if written := Provenance.parse(provenance):
        return by_model(written) and written.caption == caption_fingerprint(str(caption))
    return not provenance and re.match(r"\s*-\d", str(score)) is not None


class SidecarRecord:
    """The sidecars that we wrote. Each folder lists its own in a hidden file, which moves with it.

    A sidecar has no room for its provenance: other programs take all of it for the caption.
    """

    def __init__(self) -> None:
        self._folders: dict[Path, _Index] = {}

    def find(self, sidecar: Path, caption: str, photo: Path | None) -> Provenance | None:
        """Of `caption`, if we wrote it to a file of this name, or for this photo.

        The folders above count too, as people sort captioned photos into subfolders.
        """
        key = caption_fingerprint(caption)
        indexes = [self._index(folder).get(key, {}) for folder in sidecar.absolute().parents]
        if sidecar.name in indexes[0] or not (photo and any(indexes)):
            return indexes[0].get(sidecar.name)
        content = photo_fingerprint(photo)
        return next((index[content] for index in indexes if content in index), None)

    def add(self, sidecar: Path, model: str, written: Provenance) -> None:
        line = json.dumps({"file": sidecar.name, "model": model, "provenance": str(written)})
        record = sidecar.absolute().with_name(SIDECAR_RECORD)
        with naming_full_disk(record), record.open("a", encoding="ascii") as stream:
            stream.write(f"\n{line}")  # a line that a full disk cut off must not spoil this one
        _enter(self._index(record.parent), sidecar.name, written)

    def _index(self, folder: Path) -> _Index:
        if folder not in self._folders:
            self._folders[folder] = {}
            with suppress(OSError):
                for name, written in recorded((folder / SIDECAR_RECORD).read_bytes().splitlines()):
                    _enter(self._folders[folder], name, written)
        return self._folders[folder]


def recorded(lines: Iterable[bytes]) -> Iterator[tuple[str, Provenance]]:
    """The sidecars' names in a SIDECAR_RECORD, each with its provenance."""
    for line in lines:
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            fields = json.loads(line)
            if written := Provenance.parse(fields["provenance"]):
                yield str(fields["file"]), written


def _enter(index: _Index, name: str, written: Provenance) -> None:
    index.setdefault(written.caption, {}).update({name: written, written.photo: written})
