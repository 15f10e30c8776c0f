"""The file of `caption --out`: a row a photo, added as it comes, so that a long job resumes."""

import csv
import io
import json
import os
from pathlib import Path
from typing import Any

from kerascap._support.storage import check_writable, naming_full_disk
from kerascap.errors import InputError

Record = dict[str, Any]  # what `caption --json` prints for a photo

_COLUMNS = ["image", "caption", "score", "confidence"]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Table:
    """JSON Lines. A file is only ever added to, less a last line that was cut off."""

    def __init__(self, path: Path, candidates: int | None, overwrite: bool) -> None:
        self.path, self._candidates = path, candidates
        check_writable(path, "--out")
        content = path.read_bytes() if path.exists() and not overwrite else b""
        try:
            rows, _, last = content.rpartition(b"\n")
            cut = self._is_cut(last.decode(errors="replace"), first=not rows)
            self._kept = len(content) - cut * len(last)
            text = content[: self._kept].decode("utf-8-sig", "surrogateescape")
            self._done = {os.path.abspath(image) for image in self._images(text)}  # noqa: PTH100
        except (ValueError, KeyError, TypeError, csv.Error, RecursionError) as error:
            raise InputError(
                f"{path} is not as `kerascap caption` wrote it with these flags, so it cannot be "
                "added to. Give another --out, or --overwrite."
            ) from error
        self._opened = False

    def __contains__(self, image: Path) -> bool:
        return os.path.abspath(image) in self._done  # noqa: PTH100

    def add(self, record: Record) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with naming_full_disk(self.path), self.path.open("a+b") as file:
            text = self._line(record)
            if not self._opened:
                file.truncate(self._kept)
                file.seek(max(self._kept - 1, 0))
                text = {b"": self._header(), b"\n": ""}.get(file.read(1), "\n") + text
            file.write(text.encode("utf-8", "surrogateescape"))
        self._opened = True

    def _is_cut(self, line: str, first: bool) -> bool:
        """Of a last line that has no end, as an editor may also leave a whole one."""
        try:
            json.loads(line)
        except ValueError:
            return '{"image": '.startswith(line[:10])
        return False

    def _images(self, text: str) -> list[str]:
        records = [json.loads(line) for line in text.split("\n") if line.strip()]
        keys = {*_COLUMNS, *["candidates"] * bool(self._candidates)}
        if any(set(record) != keys for record in records):
            raise ValueError("other keys")
        return [record["image"] for record in records]

    def _header(self) -> str:
        return ""

    def _line(self, record: Record) -> str:
        return json.dumps(record) + "\n"


class CsvTable(Table):
    """With a byte-order mark, by which Excel knows UTF-8."""

    @property
    def _columns(self) -> list[str]:
        return _COLUMNS + [f"candidate_{n + 1}" for n in range(1, self._candidates or 1)]

    def _is_cut(self, line: str, first: bool) -> bool:
        cells = next(csv.reader([line]))
        short = len(cells) < len(self._columns) or len(cells[3]) < len("0.0000")
        return not first and (short or line.count('"') % 2 == 1)

    def _images(self, text: str) -> list[str]:
        header, *rows = [*csv.reader(io.StringIO(text, newline=""))] or [self._columns]
        if header != self._columns:
            raise ValueError("other columns")
        names = (row[0] for row in rows if row)
        return [name[1:] if _as_text(name[1:]) == name else name for name in names]

    def _header(self) -> str:
        return "\ufeff" + _csv_line(self._columns)

    def _line(self, record: Record) -> str:
        others = [candidate["caption"] for candidate in record.get("candidates", [])[1:]]
        cells = [_as_text(record["image"]), _as_text(record["caption"] or "")]
        cells += [f"{record['score']:.4f}", f"{record['confidence']:.4f}", *map(_as_text, others)]
        return _csv_line(cells + [""] * (len(self._columns) - len(cells)))


def open_table(path: Path, candidates: int | None, overwrite: bool) -> Table:
    kinds = {".csv": CsvTable, ".jsonl": Table}
    if path.suffix.lower() not in kinds or path.is_dir():
        raise InputError(f"--out {path} must be a file whose name ends in .csv or .jsonl.")
    return kinds[path.suffix.lower()](path, candidates, overwrite)


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts as a formula does, unless an apostrophe leads it."""
    return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue()
