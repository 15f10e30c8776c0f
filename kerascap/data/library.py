"""What a photo library knows of a photo: its XMP sidecars, and the metadata inside it."""

import re
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, IptcImagePlugin

from kerascap.data.folders import files_by_stem, folded, is_file, is_image_name
from kerascap.data.images import ImageError, image_header
from kerascap.data.provenance import Provenance, caption_fingerprint
from kerascap.data.xmp import Packet

XMP_SUFFIX = ".xmp"
DESCRIPTIONS = ("dc:description", "tiff:ImageDescription")  # Immich and digiKam write both
_IPTC = {120: "dc:description", 25: "dc:subject", 5: "dc:title", 80: "dc:creator", 116: "dc:rights"}
_EXIF = {
    ExifTags.Base.ImageDescription: "tiff:ImageDescription",
    ExifTags.Base.Artist: "dc:creator",
    ExifTags.Base.Copyright: "dc:rights",
    ExifTags.Base.Rating: "xmp:Rating",
}
# What cameras and apps leave in a description, and libraries then copy.
_BOILERPLATE = re.compile(
    r"(?-i:[A-Z ]*DIGITAL (STILL )?CAMERA)|sony dsc|<?digimax .*|<?(samsung|kenox) [^a-z]*>"
    r"|samsung( csc)?|default|exif_jpeg_\w+|dcim[\\/].*|processed with vsco.*|created with gimp",
    re.IGNORECASE,
)
_PHONES_CODE = re.compile(r"[!-~]+")  # such as "dav" or "oplus_32"


class Description(NamedTuple):
    """`written` is its provenance, if kerascap wrote it and nobody has changed it since."""

    file: Path
    name: str
    text: str
    written: Provenance | None


class Entry:
    """A photo's metadata. A sidecar that cannot be read is an ImageError.

    `sidecars` are its own: photo.jpg.xmp, photo.xmp, or both. `shared` has a.xmp where a.jpg lies
    beside a.png, as it could be of either. A raw file is no rival: it holds the same picture.
    """

    def __init__(self, photo: Path, own: list[Path], shared: list[Path]) -> None:
        self.photo = photo
        self.sidecars = {file: _read_sidecar(file) for file in own}
        self.shared = {file: _read_sidecar(file) for file in shared}

    @cached_property
    def embedded(self) -> Packet:
        """Its XMP, with the gaps filled from IPTC and EXIF. Damaged metadata counts as none."""
        packet = Packet()
        with suppress(ImageError), image_header(self.photo) as image:
            with suppress(ValueError):
                packet = Packet(image.info.get("xmp") or b"")
            with suppress(SyntaxError, OSError):
                iptc = IptcImagePlugin.getiptcinfo(image) or {}
                for number, name in _IPTC.items():
                    _fill(packet, name, iptc.get((2, number)))
            if image.format != "PNG" or "exif" in image.info:  # or Pillow would decode all of it
                for tag, name in _EXIF.items():
                    _fill(packet, name, image.getexif().get(tag))
        return packet

    @property
    def packets(self) -> dict[Path, Packet]:
        """In the order in which they count."""
        return self.sidecars | self.shared | {self.photo: self.embedded}

    def descriptions(self) -> list[Description]:
        """Libraries copy a caption between these places, so any one's record counts for all."""
        packets = self.packets
        ours = {w.caption: w for packet in reversed(packets.values()) for w in history(packet)}
        return [
            Description(file, name, text, ours.get(caption_fingerprint(text)))
            for file, packet in packets.items()
            for name in DESCRIPTIONS
            for text in packet.get(name)
            if not _BOILERPLATE.fullmatch(text)
            if name == DESCRIPTIONS[0] or not _PHONES_CODE.fullmatch(text)
        ]


class Library:
    """It lists each folder once."""

    def __init__(self) -> None:
        self._by_stem = cache(files_by_stem)

    def entry(self, photo: Path) -> Entry:
        """As its files are now."""
        by_stem = self._by_stem(photo.parent)
        alike, named = by_stem[folded(photo.stem)], by_stem[folded(photo.name)]
        # Where case counts, A.jpg.xmp beside A.jpg is not a.jpg's.
        named = [f for f in named if f.stem == photo.name or f.with_suffix("") not in alike]
        own, short = list(filter(is_xmp, named)), list(filter(is_xmp, alike))
        if not own and is_file(new := photo.with_name(photo.name + XMP_SUFFIX)):
            own = [new]
        if is_image_name(photo.stem):  # a.jpg.xmp is of a.jpg, not of a.jpg.png
            short = []
        if any(is_image_name(file.name) and file != photo for file in alike):
            return Entry(photo, own, short)
        return Entry(photo, own + short, [])


def is_xmp(file: Path) -> bool:
    return file.suffix.lower() == XMP_SUFFIX


def history(packet: Packet) -> list[Provenance]:
    """Of each description that kerascap has written there, the newest last."""
    return list(filter(None, map(Provenance.parse, packet.get("kerascap:Provenance"))))


def _read_sidecar(file: Path) -> Packet:
    try:
        if not is_file(file):  # a pipe would wait for a writer
            raise ValueError("it is no file")
        return Packet(file.read_bytes())
    except OSError as error:
        raise ImageError(str(file), f"cannot be read ({error.strerror})") from error
    except ValueError as error:
        raise ImageError(str(file), f"is not valid XMP ({error}); mend or remove it") from error


def _fill(packet: Packet, name: str, value: object) -> None:
    if value and not packet.get(name):
        packet.set(
            name, [_decoded(item) for item in (value if isinstance(value, list) else [value])]
        )


def _decoded(value: object) -> str:
    """IPTC and EXIF seldom name their encoding. Pillow takes EXIF's for Latin-1."""
    raw = value if isinstance(value, bytes) else str(value).encode("latin-1", "replace")
    try:
        return raw.decode()
    except UnicodeError:
        return raw.decode("cp1252", "replace")
