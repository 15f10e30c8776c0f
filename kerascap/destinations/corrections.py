"""`--from TABLE`: rows from a table that a person has corrected, in place of a model's."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from kerascap._support.console import warn
from kerascap.data.folders import is_file, is_image_name
from kerascap.data.grouping import clean_caption
from kerascap.data.images import ImageError
from kerascap.data.provenance import (
    PERSON,
    Provenance,
    fingerprint,
    is_generated,
    photo_fingerprint,
)
from kerascap.destinations.rows import Author, Row, joined
from kerascap.destinations.table_file import TableFile, is_corrected
from kerascap.destinations.table_formats import Cells
from kerascap.errors import InputError
from kerascap.formats.calibration import UNSURE


class Corrections(TableFile):
    """A table of `caption --out`, or any with the columns image and caption. It is only read.

    A row that a person wrote or corrected has the confidence 1, and `PERSON` for its model's
    fingerprint. Any other is as its model gave it, and may be unsure.
    """

    def __init__(self, path: Path, min_confidence: float = 0.0) -> None:
        super().__init__(path, "--from")
        self._min_confidence = min_confidence
        try:
            self._table = self._parse(path.read_bytes(), only_ours=False)
        except OSError as error:
            raise InputError(f"--from {path} cannot be read ({error.strerror}).") from error
        except ValueError as error:
            raise InputError(
                f"--from {path} cannot be read: {error}. Save it in UTF-8, with the columns that "
                "`kerascap caption --out` wrote."
            ) from error
        if not self._table.rows:
            raise InputError(f"--from {path} has no rows. `kerascap caption --out` writes them.")
        self.author = Author(str(path), PERSON, PERSON)
        self._at = self._by_place(self._table)
        self._of_content = defaultdict(list)
        for cells in self._table.rows:
            if written := Provenance.parse(cells.get("provenance")):
                self._of_content[written.photo].append(cells)
        self._found: set[int] = set()

    def photos(self) -> list[Path]:
        """Those that the table names, and that are there."""
        places = {self._path_of(cells, self._table) for cells in self._table.rows}
        photos = [Path(os.path.realpath(p.parent), p.name) for p in places if is_file(p)]
        here = Path.cwd()
        photos = [p.relative_to(here) if p.is_relative_to(here) else p for p in photos]
        if not (found := sorted({photo for photo in photos if is_image_name(photo.name)})):
            raise InputError(f"No photo of {self.path} is where it says. Give their folder too.")
        return found

    def rows(self, photos: Sequence[Path]) -> list[Row | None]:
        return list(map(self.row, photos))

    def row(self, photo: Path) -> Row | None:
        """None if it has no row, or an empty one. An ImageError if either cannot be used.

        A photo that was moved or renamed is known by its content. Of several rows, the first that
        a person wrote counts.
        """
        if not (digest := photo_fingerprint(photo)):
            raise ImageError(str(photo), "cannot be read" if photo.exists() else "no such file")
        named = self._at[self._place(photo)]
        rows = [cells for cells in named if _photo_of(cells) in (digest, None)]
        rows = rows or self._of_content[digest]
        if not rows and (rows := list(filter(is_corrected, named))):
            warn(f"{photo} has changed since its row was made. The corrected caption is used.")
        if not rows:
            return None
        self._found.update(map(id, rows))
        cells = next(filter(is_corrected, rows), rows[0])
        is_empty = not (str(cells.get("caption") or "").strip() or cells.get("tags"))
        return None if is_empty else self._row(photo, digest, cells)

    def tell_of_lost(self) -> None:
        """Warn of the corrected rows whose photos are gone, and which `row` has not met."""
        gone = (c for place, rows in self._at.items() if not os.path.lexists(place) for c in rows)
        if lost := [c for c in gone if is_corrected(c) and id(c) not in self._found]:
            warn(
                f"{len(lost):,} corrected rows of {self.path} were not used, as their photos are "
                f"not found, such as {lost[0].get('image')!r}. Paths start at the table's folder."
            )

    def _row(self, photo: Path, digest: str, cells: Cells) -> Row:
        text = cells.get("caption")
        caption, fault = clean_caption(self._text(text) if isinstance(text, str) else text)
        if fault and str(text or "").strip():
            raise ImageError(str(photo), f"in {self.path}, {fault}")
        name = self._text(cells.get("model")) or str(self.path)
        listed = self._text(joined(cells.get("tags"))).split(";")
        tags = (
            [tag.strip() for tag in listed if tag.strip()]
            if cells.get("tags") or cells.get("tags_provenance")
            else None
        )
        tagger = _author(joined(cells.get("tags")), cells.get("tags_provenance"))
        if is_corrected(cells):
            return Row(photo, digest, caption, 0.0, 1.0, Author(name, PERSON, tagger), tags=tags)
        written = Provenance.parse(cells.get("provenance"))
        author = Author(name, written.model if written else fingerprint(name), tagger)
        score, confidence = _number(cells.get("score")), _number(cells.get("confidence"))
        kept = caption if caption and confidence >= self._min_confidence else None
        return Row(photo, digest, kept, score, confidence, author, confidence < UNSURE, tags=tags)

    def _text(self, cell: object) -> str:
        return self._table.spellings(str(cell or ""))[0]


def _photo_of(cells: Cells) -> str | None:
    written = Provenance.parse(cells.get("provenance"))
    return written.photo if written else None


def _author(text: str, provenance: object) -> str:
    written = Provenance.parse(provenance)
    return written.model if written and is_generated(text, provenance, "") else PERSON


def _number(cell: object) -> float:
    """A spreadsheet may have saved it with a decimal comma. 0 if it is no number."""
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return 0.0
    return number if math.isfinite(number) else 0.0
