"""Reading a table of captions, and telling which photo each row is of."""

import codecs
import csv
import os
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

from kerascap.data.provenance import is_generated
from kerascap.destinations.table_formats import Cells, Csv, JsonLines
from kerascap.errors import InputError

_FORMATS: dict[str, type[Csv | JsonLines]] = {".csv": Csv, ".jsonl": JsonLines}


class TableFile:
    """`option` is the flag that named it. A place is a photo's path, however that is spelt."""

    def __init__(self, path: Path, option: str) -> None:
        if path.suffix.lower() not in _FORMATS or (path.exists() and not path.is_file()):
            raise InputError(f"{option} {path} must be a file whose name ends in .csv or .jsonl.")
        self.path = Path(os.path.realpath(path)) if path.is_symlink() else path
        self._format = _FORMATS[path.suffix.lower()]
        self._real_folder = cache(os.path.realpath)
        self._home = self._real_folder(path.parent)

    def _parse(self, content: bytes, only_ours: bool = True) -> Csv | JsonLines:
        """A ValueError gives the cause."""
        # A file name may hold any bytes; but without our mark, they are another encoding's.
        errors = "surrogateescape" if content.startswith(codecs.BOM_UTF8) else "strict"
        try:
            return self._format(content.decode("utf-8-sig", errors), only_ours)
        except UnicodeError as error:
            raise ValueError("it is not in UTF-8") from error
        except (csv.Error, RecursionError) as error:
            raise ValueError(error) from error

    def _by_place(self, table: Csv | JsonLines) -> dict[str, list[Cells]]:
        found = defaultdict(list)
        for row in table.rows:
            found[self._place_of(row, table)].append(row)
        return found

    def _place_of(self, row: Cells, table: Csv | JsonLines) -> str:
        return self._place(self._path_of(row, table))

    def _path_of(self, row: Cells, table: Csv | JsonLines) -> Path:
        """A row with no provenance may also be from the working folder."""
        folders = [Path(self._home, f) for f in table.spellings(str(row.get("folder") or ""))]
        folders += [] if row.get("provenance") else [Path()]
        paths = [f / name for f in folders for name in table.spellings(row.get("image", ""))]
        return next(filter(os.path.lexists, paths), paths[0])

    def _place(self, photo: Path) -> str:
        return unicodedata.normalize("NFC", f"{self._real_folder(photo.parent)}/{photo.name}")


def is_corrected(cells: Cells) -> bool:
    """Whether a person wrote or changed its caption."""
    caption = str(cells.get("caption") or "").strip()
    return bool(caption) and not is_generated(caption, cells.get("provenance"), cells.get("score"))
