"""The file of `caption --out`: a row a photo, so that a long job resumes and people can correct it.

Each save reads the file again, under a lock, and replaces it whole. So other jobs' rows and
corrections made meanwhile are kept, and a job that is killed leaves no half of a row.
"""

import itertools
import os
import shutil
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from kerascap._support.console import say, warn
from kerascap._support.storage import check_writable, staged
from kerascap.data.cells import as_utf8
from kerascap.data.provenance import Provenance, is_generated
from kerascap.destinations.rows import Author, Row, joined
from kerascap.destinations.table_file import TableFile, is_corrected
from kerascap.destinations.table_formats import Cells, Csv, JsonLines
from kerascap.errors import InputError

_WORK_PER_SAVE = 20  # a large table waits this many times as long as its last save took


class Table(TableFile):
    """A `Destination`. With `overwrite`, it also redoes the rows that are up to date."""

    def __init__(self, path: Path, overwrite: bool = False, candidates: int | None = None) -> None:
        super().__init__(path, "--out")
        check_writable(self.path, "--out")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only. Give another --out.")
        self._overwrite, self._candidates = overwrite, candidates or 1
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self.corrected = 0  # of the photos that `lacking` was given
        self._held: list[Row] = []
        self._due, self._backed_up = 0.0, False
        self._cut: tuple[str, str] | None = None

    def lacking(self, photos: Mapping[Path, str], model: Author) -> set[Path]:
        table = self._read()
        places = {self._place(photo): photo for photo in photos}
        if table.cut:
            self._cut = self._place_of(table.cut, table), table.cut.get("caption", "")
        if self._follow(table, places, photos):
            with self._lock:
                self._follow(table := self._read(), places, photos)
                self._save(self.path, as_utf8(table.text()))
        found, lacking = self._by_place(table), set()
        if absent := [rows[0] for place, rows in found.items() if _is_absent(place, places)]:
            example = absent[0]["image"]
            warn(f"{len(absent):,} photos of {self.path}, such as {example}, are not found.")
        kept = defaultdict(list)
        for place, photo in places.items():
            rows, wanted = found[place], (photos[photo], model.digest)
            self.corrected += any(map(is_corrected, rows))
            may_be_cut = self._cut and self._cut[0] == place
            if not rows or may_be_cut or any(self._is_stale(row, wanted) for row in rows):
                lacking.add(photo)
            elif reason := self._why_kept(rows[0], photos[photo]):
                kept[reason].append(photo)
            if model.tagger and rows:
                if self._lacks_tags(rows[0], (photos[photo], model.tagger)):
                    lacking.add(photo)
                elif not _our_tags(rows[0]):
                    kept["with tags that a person wrote or corrected"].append(photo)
        for reason, which in kept.items():
            say(f"{self.path}: kept the rows {reason} ({len(which):,}, such as {which[0]}).")
        return lacking

    def add(self, row: Row) -> None:
        self._held.append(row)
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        held, self._held = self._held, []
        if not held:
            return
        with self._lock:
            started = time.monotonic()
            table = self._read()
            found, dropped = self._by_place(table), set()
            for new in held:
                rows = found[place := self._place(new.photo)]
                stale = [row for row in rows if self._gives_way(row, place, new)]
                if any(map(_caption, stale)):
                    self._back_up()
                dropped |= set(map(id, stale))
                if not rows:
                    rows.append({})
                    table.rows += rows
                elif len(stale) < len(rows):
                    self._tag(next(row for row in rows if id(row) not in dropped), new, table)
                    continue
                dropped.discard(id(rows[0]))
                for name in [name for name in rows[0] if str(name).startswith("candidate")]:
                    del rows[0][name]
                rows[0] |= table.cells(replace(new, tags=None).fields(), self._candidates)
                self._tag(rows[0], new, table)
                self._name(rows[0], new.photo, table)
            table.rows = [row for row in table.rows if id(row) not in dropped]
            self._save(self.path, as_utf8(table.text()))
        self._due = started + (time.monotonic() - started) * _WORK_PER_SAVE

    def _is_stale(self, row: Cells, wanted: tuple[str, str]) -> bool:
        """`wanted` has the fingerprints of the photo as it is now, and of the model."""
        written = Provenance.parse(row.get("provenance"))
        redo = self._overwrite or (written is not None and written[:2] != wanted)
        return not _caption(row) or (redo and _is_generated(row))

    def _lacks_tags(self, row: Cells, wanted: tuple[str, str]) -> bool:
        """`wanted` has the fingerprints of the photo as it is now, and of the tagger."""
        if written := _our_tags(row):
            return self._overwrite or written[:2] != wanted
        return not joined(row.get("tags")).strip()

    def _tag(self, row: Cells, new: Row, table: Csv | JsonLines) -> None:
        written = _our_tags(row)
        if new.tags is None:
            if written and written.photo != new.digest:  # of the photo that was here before
                del row["tags"], row["tags_provenance"]
        elif self._lacks_tags(row, (new.digest, new.model.tagger)):
            if written:
                self._back_up()
            row |= table.cells(new.tag_fields())

    def _gives_way(self, row: Cells, place: str, new: Row) -> bool:
        """A short last row was cut off if the model's caption begins so. Else a person typed it."""
        was_cut = self._cut == (place, row.get("caption"))
        if was_cut and (new.caption or "").startswith(_caption(row)):
            return True
        return self._is_stale(row, new.provenance[:2])

    def _why_kept(self, row: Cells, digest: str) -> str:
        written = Provenance.parse(row.get("provenance"))
        if written and written.photo != digest:
            return "that a person corrected, though their photos have changed since"
        if not _is_generated(row):
            return "that a person wrote or corrected" * self._overwrite
        return "" if written else "that name no model, which only --overwrite redoes"

    def _follow(
        self, table: Csv | JsonLines, places: dict[str, Path], photos: Mapping[Path, str]
    ) -> bool:
        """Give the rows of photos that were moved or renamed their new names. Whether any was."""
        homeless, settled = defaultdict(list), set()
        for place, rows in self._by_place(table).items():
            for row in rows:
                written = Provenance.parse(row.get("provenance"))
                replaced = written and place in places and photos[places[place]] != written.photo
                if written and (replaced or _is_absent(place, places)):
                    homeless[written.photo].append(row)
                else:
                    settled.add(place)
        moved = False
        for place, photo in places.items():
            if place not in settled and homeless[photos[photo]]:
                self._name(homeless[photos[photo]].pop(0), photo, table)
                moved = True
        return moved

    def _name(self, row: Cells, photo: Path, table: Csv | JsonLines) -> None:
        """`image` is as it was given, so `folder` says from where, unless that is the table's."""
        folder = str(Path.cwd())
        with suppress(ValueError):  # on Windows, there is no way from one drive to another
            folder = Path(os.path.relpath(folder, self._home)).as_posix()
        row |= table.cells({"image": str(photo)})
        row.pop("folder", None)
        if folder != "." and not photo.is_absolute():
            row |= table.cells({"folder": folder})

    def _read(self) -> Csv | JsonLines:
        try:
            return self._parse(self.path.read_bytes() if self.path.exists() else b"")
        except ValueError as error:
            raise InputError(
                f"{self.path} cannot be added to: {error}. Save it as `kerascap caption` wrote it, "
                "or give another --out."
            ) from error

    def _save(self, path: Path, content: bytes) -> None:
        """With the table's own mode."""
        with staged(path) as draft:
            draft.write_bytes(content)
            with suppress(OSError):  # it is new, or on a memory card, which has no modes
                shutil.copymode(self.path, draft)

    def _back_up(self) -> None:
        """Once a job, under a name that is free."""
        if not self._backed_up:
            names = (f"{self.path}{f'.{n}' * (n > 1)}.bak" for n in itertools.count(1))
            backup = Path(next(itertools.filterfalse(os.path.lexists, names)))
            self._save(backup, self.path.read_bytes())
            say(f"Replacing rows of {self.path}. The table as it was is in {backup}.")
            self._backed_up = True


def _caption(row: Cells) -> str:
    return str(row.get("caption") or "").strip()


def _is_generated(row: Cells) -> bool:
    return is_generated(_caption(row), row.get("provenance"), row.get("score"))


def _our_tags(row: Cells) -> Provenance | None:
    """Their provenance, if they are as we wrote them."""
    written = row.get("tags_provenance")
    return Provenance.parse(written) if is_generated(joined(row.get("tags")), written, "") else None


def _is_absent(place: str, places: Mapping[str, Path]) -> bool:
    return place not in places and not os.path.lexists(place)
