"""A table's text, as CSV or JSON Lines. Whatever people added to it is written back."""

import csv
import io
import json
from typing import Any

from kerascap._support.console import warn
from kerascap.data.cells import as_cell, spellings
from kerascap.data.provenance import Provenance
from kerascap.destinations.rows import joined

Cells = dict[Any, Any]  # a row by its columns' names, or the number of a column that has none

_NEEDED = {True: "image, caption, and score or provenance", False: "image and caption"}


def _fits(columns: Any, only_ours: bool) -> bool:
    is_ours = bool({"score", "provenance"} & set(columns))
    return {"image", "caption"} <= set(columns) and (is_ours or not only_ours)


class JsonLines:
    """Text that is not such a table is a ValueError. `cut` is a last row that may be cut off."""

    cut: Cells | None = None

    def __init__(self, text: str, only_ours: bool = True) -> None:
        self.rows: list[Cells] = []
        self._as_typed: dict[str, str] = {}
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except json.JSONDecodeError as error:
                is_whole = line.rstrip(" ,").endswith(("\n", "}"))
                if is_whole or not '{"image": '.startswith(line[:10]):
                    raise ValueError(f"line {number} is not JSON ({error.msg})") from error
                warn(f"the table's last line was cut off, and is passed over: {line}")
                continue
            if not (isinstance(row, dict) and isinstance(row.get("image"), str)):
                raise ValueError(f"line {number} names no image")
            self.rows.append(row)
            self._as_typed[json.dumps(row)] = line.removesuffix("\n")
        if self.rows and not any(_fits(row, only_ours) for row in self.rows):
            raise ValueError(f"no line has the keys {_NEEDED[only_ours]}")

    def cells(self, fields: dict[str, Any], candidates: int = 1) -> Cells:
        return fields

    def spellings(self, cell: str) -> list[str]:
        return [cell]

    def text(self) -> str:
        return "".join(f"{self._as_typed.get(line, line)}\n" for line in map(json.dumps, self.rows))


class Csv:
    """As `JsonLines`. It is written with a byte-order mark, by which Excel knows UTF-8."""

    cut: Cells | None = None
    spellings = staticmethod(spellings)

    def __init__(self, text: str, only_ours: bool = True) -> None:
        first = text.lstrip("\r\n").replace("\r", "\n").partition("\n")[0]
        self._delimiter = max(",;\t|", key=first.count)  # Excel's depends on the country
        (_, self._header), *records = self._records(text) or [(1, [])]
        names = [name.strip().lower() for name in self._header]
        self._columns = [name or number for number, name in enumerate(names)]
        if names and not (_fits(names, only_ours) and len(set(self._columns)) == len(names)):
            raise ValueError(
                f"its first line is {first[:200]!r}, and must name each column once, with "
                + _NEEDED[only_ours]
            )
        for line, cells in records:
            if any(cells[len(names) :]):
                raise ValueError(
                    f"line {line} has more cells than there are columns (a caption that has "
                    f"{self._delimiter!r} needs quotes around it)"
                )
        self.rows = [dict(zip(self._columns, cells, strict=False)) for _, cells in records]
        if self.rows and not text.endswith(("\n", "\r")):
            last = self.rows[-1]
            ends_early = len(last) < len(names) or last.get("model")
            if ends_early and not Provenance.parse(last.get("provenance")):
                self.cut = last if last.get("caption") else self.rows.pop()

    def _records(self, text: str) -> list[tuple[int, list[str]]]:
        """Each with its line. Only the last may lack a closing quote, which would swallow rows."""
        lines, records, start = io.StringIO(text, newline="").readlines(), [], 0
        reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                records.append((start + 1, cells))
                start = reader.line_num
        except csv.Error as error:
            if start < len(lines) - 1 or text.endswith(("\n", "\r")):
                raise ValueError(f"line {start + 1} has a stray quote ({error})") from error
            records.append((start + 1, next(csv.reader(lines[-1:], delimiter=self._delimiter))))
        return [(line, cells) for line, cells in records if "".join(cells).strip()]

    def cells(self, fields: dict[str, Any], candidates: int = 1) -> Cells:
        cells: Cells = {}
        for name, value in fields.items():
            if name == "candidates":
                texts = [as_cell(other["caption"]) for other in value] + [""] * candidates
                cells |= {f"candidate_{n + 1}": texts[n] for n in range(1, candidates)}
            else:
                cells[name] = f"{value:.4f}" if isinstance(value, float) else as_cell(joined(value))
        return cells

    def text(self) -> str:
        columns = [*dict.fromkeys([*self._columns, *(name for row in self.rows for name in row)])]
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._delimiter)
        writer.writerow([*self._header, *columns[len(self._header) :]])
        writer.writerows([row.get(name, "") for name in columns] for row in self.rows)
        return "\ufeff" + text.getvalue()
