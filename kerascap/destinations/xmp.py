"""The files of `caption --xmp`: a photo library's sidecars, merged with what they hold.

The provenance stands in the sidecar itself, since libraries move a sidecar with its photo, and
leave other files behind.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from kerascap._support.console import say, warn
from kerascap._support.storage import NoRoomError, rewrite
from kerascap.data.images import ImageError
from kerascap.data.library import DESCRIPTIONS, XMP_SUFFIX, Entry, Library, history
from kerascap.data.provenance import PERSON, Provenance, caption_fingerprint
from kerascap.data.xmp import Packet, storable
from kerascap.destinations.rows import BY_A_PERSON, Author, Row, joined, may_replace, why_kept

_KEYWORDS = "dc:subject"
# Where there is one of these, darktable, digiKam and Immich read it in place of dc:subject.
_HIERARCHIES = ("lr:hierarchicalSubject", "digiKam:TagsList")
# darktable takes these from a sidecar alone, so a new one starts with the photo's own.
_CARRIED = (
    *("dc:description", "dc:title", "dc:creator", "dc:rights", "xmp:Rating", "xmp:Label"),
    *(_KEYWORDS, *_HIERARCHIES),
)


class XmpSidecars:
    """A `Destination`. A person's description stays, in a sidecar or inside the photo.

    Tags join the keywords that are there. Only those that we added are ever taken away.
    """

    def __init__(self, overwrite: bool = False) -> None:
        self._overwrite, self._library = overwrite, Library()
        self._described: set[Path] = set()  # the photos that are to get a description
        self._hidden: dict[Path, Path] = {}  # and the sidecars whose hierarchies hide our tags

    def lacking(self, photos: Mapping[Path, str], model: Author) -> set[Path]:
        lacking, kept = set(), defaultdict(list)
        for photo, digest in photos.items():
            try:
                entry = self._library.entry(photo)
            except ImageError:
                lacking.add(photo)  # `add` reports it
                continue
            if (reason := self._why_kept(entry, digest, model.digest)) is None:
                self._described.add(photo)
            kept[reason].append(photo)
            packets = entry.sidecars.values() or [Packet()]
            if reason is None or any(self._lacks_tags(p, digest, model.tagger) for p in packets):
                lacking.add(photo)
        for reason, which in kept.items():
            if reason:
                say(f"Kept the descriptions {reason} ({len(which):,}, such as for {which[0]}).")
        return lacking

    def add(self, row: Row) -> None:
        entry = self._library.entry(row.photo)  # again: a person may have worked on it meanwhile
        found = entry.descriptions()
        describe = row.photo in self._described and all(d.written for d in found)
        if describe and not all(may_replace(d.written, row) for d in found):
            say(f"{row.photo} keeps its corrected description: this row's is a model's.")
            describe = False
        new = row.photo.with_name(row.photo.name + XMP_SUFFIX)
        for file, packet in (entry.sidecars or {new: _started(entry)}).items():
            before = packet.content()
            if describe:
                _describe(packet, row)
            if row.tags is not None and self._lacks_tags(packet, row.digest, row.model.tagger):
                self._tag(file, packet, row)
            if packet.content() != before:
                _save(file, packet)

    def flush(self) -> None:
        if hidden := list(self._hidden.values()):
            warn(
                f"darktable, digiKam and Immich may not show the tags of {len(hidden):,} photos, "
                f"such as in {hidden[0]}: they read its hierarchical keywords, which were left "
                "as they are."
            )
        self._hidden = {}

    def _why_kept(self, entry: Entry, digest: str, model: str) -> str | None:
        written = [_current(packet) for packet in entry.sidecars.values()] or [None]
        reasons = [why_kept(each, digest, model, self._overwrite) for each in written]
        if set(reasons) == {""}:
            return ""  # without opening the photo
        if not all(description.written for description in entry.descriptions()):
            return BY_A_PERSON
        return None if None in reasons else reasons[0]

    def _lacks_tags(self, packet: Packet, digest: str, tagger: str) -> bool:
        if not tagger or not (written := _tagged(packet)):
            return bool(tagger)
        if written.model == PERSON != tagger:
            return False
        ours = set(packet.get("kerascap:Tags"))
        if removed := ours.difference(packet.get(_KEYWORDS)):  # by a person
            return self._overwrite and removed == ours
        return self._overwrite or tagger == PERSON or written[:2] != (digest, tagger)

    def _tag(self, file: Path, packet: Packet, row: Row) -> None:
        old = packet.get("kerascap:Tags")
        theirs = [keyword for keyword in packet.get(_KEYWORDS) if keyword not in old]
        taken = set(map(str.casefold, theirs))
        tags = [tag for tag in dict.fromkeys(map(storable, row.tags or [])) if tag]
        added = [tag for tag in tags if tag.casefold() not in taken]
        packet.set(_KEYWORDS, theirs + added)
        packet.set("kerascap:Tags", added)
        packet.set("kerascap:TagsProvenance", [str(row.tags_provenance)] if tags else [])
        lists = {name: found for name in _HIERARCHIES if (found := packet.get(name))}
        if packet.is_ours:  # Immich never reads dc:subject
            lists.setdefault(_HIERARCHIES[0], theirs)
        for name, found in lists.items():
            if packet.is_ours or not set(old).isdisjoint(found):
                packet.set(name, [*dict.fromkeys([*(k for k in found if k not in old), *added])])
            elif added:
                self._hidden[row.photo] = file


def _started(entry: Entry) -> Packet:
    packet = Packet()
    for source in entry.packets.values():
        for name in (*_CARRIED, "kerascap:Provenance"):
            packet.fill_from(source, name)
    return packet


def _current(packet: Packet) -> Provenance | None:
    """The provenance of its description, if that is the last that we wrote."""
    texts = set(map(caption_fingerprint, packet.get(DESCRIPTIONS[0])))
    return next((written for written in history(packet)[-1:] if texts == {written.caption}), None)


def _describe(packet: Packet, row: Row) -> None:
    current, earlier = _current(packet), history(packet)
    text = storable(row.caption or "")
    written = row.provenance._replace(caption=caption_fingerprint(text))
    if written == current or not (text or (current and current.photo != row.digest)):
        return
    ours = {each.caption for each in earlier}
    if ours & set(map(caption_fingerprint, packet.get(DESCRIPTIONS[1]))):  # a library's copy
        packet.set(DESCRIPTIONS[1], [text] if text else [])
    packet.set(DESCRIPTIONS[0], [text] if text else [])
    if text:
        earlier = [each for each in earlier if each.caption != written.caption]
        packet.set("kerascap:Provenance", [*map(str, earlier), str(written)])


def _tagged(packet: Packet) -> Provenance | None:
    return Provenance.parse(joined(packet.get("kerascap:TagsProvenance")))


def _save(file: Path, packet: Packet) -> None:
    if file.is_symlink():
        raise ImageError(str(file), "is a link, so it is left as it was")
    try:
        rewrite(file, packet.content())
    except NoRoomError:
        raise
    except OSError as error:
        raise ImageError(str(file), f"cannot be written ({error.strerror})") from error
