"""Pictures with nothing in them to caption: a blank page, or noise.

A model has seen none in training, and describes one as surely as a photo.
"""

import numpy as np

_FAINTEST_EDGE = 8  # of 255, between neighbouring cells
_LEAST_LAYOUT = 0.21  # the share of a picture's deviation that is left at 8 x 8


def is_featureless(pixels: np.ndarray) -> bool:
    """Whether uint8 [size, size, 3] has no edge, or has detail all over but no layout."""
    fine, coarse = _cell_means(pixels, 32), _cell_means(pixels, 8)
    edge = max(np.abs(np.diff(fine, axis=axis)).max(initial=0) for axis in (0, 1))
    layout, detail = (np.sqrt(x.var(axis=(0, 1)).sum()) for x in (coarse, pixels))
    variances = (_cell_means(pixels.astype(np.float32) ** 2, 8) - coarse**2).sum(axis=2)
    everywhere = np.mean(variances > detail**2 / 4) > 0.75  # unlike a bird in an empty sky
    return bool(edge < _FAINTEST_EDGE or (everywhere and layout < _LEAST_LAYOUT * detail))


def _cell_means(pixels: np.ndarray, cells: int) -> np.ndarray:
    cells = min(cells, len(pixels))
    side = len(pixels) // cells
    return (
        pixels[: cells * side, : cells * side]
        .reshape(cells, side, cells, side, 3)
        .mean((1, 3), "f8")
    )
