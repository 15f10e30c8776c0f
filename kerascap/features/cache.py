"""Rows of numbers on disk under 32-byte keys, which many processes may read and add to at once.

A cache is three files that only grow: `rows.bin`, `keys.bin`, whose key n names row n, and
`checksums.bin`, with the CRC-32 of each key and row. A row is on disk before its key is written, so
whatever an interruption leaves behind has no key, and the next writer overwrites it. Writers take
turns under a lock that dies with its process.
"""

import math
import os
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

KEY_BYTES = 32
CHECKSUM_BYTES = 4


class Cache:
    def __init__(self, folder: Path, shape: tuple[int, ...], dtype: str = "<f2") -> None:
        self.folder, self.shape, self.dtype = folder, shape, np.dtype(dtype)
        self.row_bytes = math.prod(shape) * self.dtype.itemsize
        self._keys, self._rows = folder / "keys.bin", folder / "rows.bin"
        self._checksums = folder / "checksums.bin"
        self._positions: dict[bytes, int] = {}
        self._damaged: dict[bytes, int] = {}
        self._count = 0
        self.refresh()

    def __contains__(self, key: bytes) -> bool:
        return key in self._positions

    def refresh(self) -> None:
        """Learn of the rows that have been added, by any process."""
        try:
            with self._keys.open("rb") as stream:
                stream.seek(self._count * KEY_BYTES)
                keys = stream.read()
            stored = self._rows.stat().st_size // self.row_bytes
        except FileNotFoundError:
            keys, stored = b"", 0
        if stored < self._count:  # deleted while in use
            self._positions, self._damaged, self._count = {}, {}, 0
            return self.refresh()
        for n in range(min(len(keys) // KEY_BYTES, stored - self._count)):
            self._positions.setdefault(keys[n * KEY_BYTES : (n + 1) * KEY_BYTES], self._count)
            self._count += 1

    def drop_damaged(self, keys: Iterable[bytes]) -> int:
        """Forget those of these rows that fail their checksum, until `add` mends them. How many?"""
        stored = sorted({(self._positions[key], key) for key in keys if key in self})
        checksums = self._checksums.read_bytes() if self._checksums.exists() else b""
        before = len(self._damaged)
        with suppress(FileNotFoundError), self._rows.open("rb") as rows:
            for n, key in stored:
                rows.seek(n * self.row_bytes)
                expected = checksums[n * CHECKSUM_BYTES : (n + 1) * CHECKSUM_BYTES]
                if _checksum(key, rows.read(self.row_bytes)) != expected:
                    self._damaged[key] = self._positions.pop(key)
        return len(self._damaged) - before

    def add(self, keys: Sequence[bytes], rows: np.ndarray) -> None:
        """Store rows [keys, *shape], except those whose key is here already."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            self.refresh()
            pairs = zip(keys, rows.astype(self.dtype), strict=True)
            wanted = {key: row.tobytes() for key, row in pairs if key not in self}
            mended = {key: self._damaged[key] for key in wanted if key in self._damaged}
            new = [key for key in wanted if key not in mended]
            places = mended | {key: n for n, key in enumerate(new, self._count)}
            with self._keys.open("ab") as key_file:
                key_file.truncate(self._count * KEY_BYTES)
                _write(self._checksums, {n: _checksum(k, wanted[k]) for k, n in places.items()})
                _write(self._rows, {n: wanted[key] for key, n in places.items()}, sync=True)
                key_file.write(b"".join(new))
            self._positions |= {key: self._damaged.pop(key) for key in mended}
            self.refresh()

    def positions(self, keys: Sequence[bytes]) -> np.ndarray:
        """The row of each key in `table()`."""
        return np.fromiter((self._positions[key] for key in keys), np.int64, len(keys))

    def table(self) -> np.ndarray:
        """Every row, memory-mapped: [rows, *shape]."""
        if not self._count:
            return np.empty((0, *self.shape), self.dtype)
        return np.memmap(self._rows, self.dtype, "r", shape=(self._count, *self.shape))


def _checksum(key: bytes, row: bytes) -> bytes:
    return zlib.crc32(row, zlib.crc32(key)).to_bytes(CHECKSUM_BYTES, "little")


def _write(file: Path, records: dict[int, bytes], sync: bool = False) -> None:
    """Put each record at its place in a file of records of one size."""
    file.touch()
    with file.open("r+b") as stream:
        for n, record in records.items():
            stream.seek(n * len(record))
            stream.write(record)
        if sync:
            stream.flush()
            os.fsync(stream.fileno())
