"""Timing on a machine whose speed drifts: contenders take turns, and medians are compared."""

import statistics
import time
from collections.abc import Callable, Mapping

import numpy as np


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def race(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's median seconds, after a first call that traces it."""
    for action in contenders.values():
        action()
    times = [{name: seconds(action) for name, action in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(row[name] for row in times) for name in contenders}


def best_rate(square: Callable[[], object], size: int) -> float:
    """Of a product of two matrices of `size` x `size`, in FLOP/s."""
    return 2 * size**3 / min(seconds(square) for _ in range(8))


def matmul_rate(size: int = 2048) -> float:
    """NumPy's best float32 rate, in FLOP/s."""
    matrix = np.ones((size, size), np.float32)
    rate = best_rate(lambda: matrix @ matrix, size)
    time.sleep(0.5)  # its threads spin for a while
    return rate
