"""An image's caption, confidence and tags all need its features, which are computed once."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

Result = TypeVar("Result")


class LastImage(threading.local, Generic[Result]):
    """Each thread has its own."""

    _last: tuple[np.ndarray, Result] | None = None

    def get(self, pixels: np.ndarray, compute: Callable[[np.ndarray], Result]) -> Result:
        """`compute(pixels)`, or the last result if the pixels are the same."""
        if (last := self._last) is None or not np.array_equal(last[0], pixels):
            last = self._last = pixels.copy(), compute(pixels)
        return last[1]
