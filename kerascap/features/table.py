"""The features of a list of images, left on disk until a batch is asked for."""

import math
from collections.abc import Sequence

import numpy as np


class Features:
    """Image n's features are `table[rows[n]]`. The table is usually memory-mapped."""

    def __init__(self, table: np.ndarray, rows: np.ndarray | None = None) -> None:
        self._table = np.asarray(table)  # np.memmap's own indexing is several times slower
        self._rows = np.arange(len(table)) if rows is None else rows

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one image: [width] or [1 + grid * grid, width]."""
        return self._table.shape[1:]

    @property
    def grid(self) -> int:
        """Cells a side, or 0 for pooled vectors alone."""
        return math.isqrt(self.shape[0] - 1) if len(self.shape) == 2 else 0

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, images: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        """float32 [images, *shape]."""
        return self._table[self._rows[images]].astype(np.float32)

    def subset(self, images: slice | Sequence[int] | np.ndarray) -> "Features":
        """Some of the images, such as a split. Nothing is read or copied."""
        return Features(self._table, self._rows[images])
