"""An image's caption, confidence and tags all need its features, which are computed once."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

Result = TypeVar("Result")


class LastImage(threading.local, Generic[Result]):
    """It holds the results of the last `count` images. Each thread has its own."""

    def __init__(self, count: int = 1) -> None:
        self._last: deque[tuple[np.ndarray, Result]] = deque(maxlen=count)

    def get(self, pixels: np.ndarray, compute: Callable[[np.ndarray], Result]) -> Result:
        """`compute(pixels)`, or the result that it holds for the same pixels."""
        for known, result in self._last:
            if np.array_equal(known, pixels):
                return result
        self._last.append((pixels.copy(), compute(pixels)))
        return self._last[-1][1]
