"""Recognising an export, and its kerascap.json. Nothing here imports TensorFlow."""

import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from kerascap.errors import InputError
from kerascap.formats.calibration import Calibration
from kerascap.formats.search import Search
from kerascap.formats.versions import damaged, read_as, stamped
from kerascap.text.special import DEFAULT_IDS, SpecialIds
from kerascap.text.vocabulary import joined

MANIFEST = "kerascap.json"
FORMATS = ("savedmodel", "tflite")
QUANTIZATIONS = ("none", "float16", "int8")
GRAPH, EXTRAS = "saved_model.pb", "assets.extra"


@dataclass(frozen=True)
class Manifest:
    """Attributes:
    image_size: the side of the encoder's square.
    pieces: what each token prints as: a caption is their concatenation, stripped.
    crc32: of a .tflite file up to its appended members.
    byte_level: each character of a piece is a byte of UTF-8.
    trained_on: as in model.json.
    """

    encoder: str
    decoder: str
    quantize: str
    image_size: int
    search: Search
    pieces: list[str]
    crc32: int | None = None
    special: SpecialIds = DEFAULT_IDS
    byte_level: bool = False
    calibration: Calibration | None = None
    trained_on: str | None = None

    def text(self, tokens: Iterable[int]) -> str:
        return joined((self.pieces[token] for token in tokens), self.byte_level)

    def to_json(self) -> str:
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return json.dumps(stamped(fields)) + "\n"

    @classmethod
    def from_json(cls, content: bytes, export: Path) -> Self:
        return read_as(cls, content, export)


def is_export(path: Path) -> bool:
    return is_tflite(path) or find_saved_model(path) is not None


def is_tflite(path: Path) -> bool:
    return path.suffix.lower() == ".tflite" and not path.is_dir()


def appended(path: Path, member: str) -> bytes | None:
    """A file that `export` appended to a .tflite file, if it is there and whole."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.read(member)
    except (zipfile.BadZipFile, KeyError, IsADirectoryError):
        return None


def read_lite_manifest(path: Path) -> Manifest:
    """The manifest of a .tflite file, once the file is seen to be whole."""
    if not path.is_file():
        raise InputError(f"{path} is not a model: it does not exist.")
    if (content := appended(path, MANIFEST)) is None:
        raise InputError(
            f"{path} has no readable {MANIFEST} at its end: it was cut short or changed, or "
            "`kerascap export` did not write it. Copy or export it again."
        )
    manifest = Manifest.from_json(content, path)
    with zipfile.ZipFile(path) as archive, path.open("rb") as stream:
        left, crc32 = archive.infolist()[0].header_offset, 0
        while left > 0 and (block := stream.read(min(left, 1 << 20))):
            left, crc32 = left - len(block), zlib.crc32(block, crc32)
    if crc32 != manifest.crc32:
        raise damaged(path, "it is not as it was exported")
    return manifest


def versions(folder: Path) -> dict[int, Path]:
    """The entries of a SavedModel's base folder that TF Serving takes for versions."""
    entries = folder.iterdir() if folder.is_dir() else []
    return {int(e.name): e for e in entries if e.name.isascii() and e.name.isdigit()}


def find_saved_model(path: Path) -> Path | None:
    """`path` if it is a SavedModel, or the newest version in it."""
    found = versions(path)
    candidates = [path, *(found[number] for number in sorted(found, reverse=True))]
    return next((folder for folder in candidates if (folder / GRAPH).is_file()), None)
