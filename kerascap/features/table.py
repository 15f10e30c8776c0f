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
        return type(self)(self._table, self._rows[images])

    def as_regions(self) -> "Features":
        """Features [regions, width] with no pooled vector, each image's led by their mean."""
        return _Regions(self._table, self._rows)


class _Regions(Features):
    @property
    def shape(self) -> tuple[int, ...]:
        regions, width = super().shape
        return 1 + regions, width

    @property
    def grid(self) -> int:
        return 0

    def __getitem__(self, images: int | slice | Sequence[int] | np.ndarray) -> np.ndarray:
        return with_pooled(super().__getitem__(images))


def with_pooled(regions: np.ndarray) -> np.ndarray:
    """[..., regions, width] led by their mean, in which rows of zeros are padding."""
    count = np.maximum(regions.any(axis=-1, keepdims=True).sum(-2, "f4", keepdims=True), 1)
    return np.concatenate([regions.sum(axis=-2, keepdims=True) / count, regions], axis=-2)
