"""Several batches of photos at once, each on a core of its own.

That is quicker than all cores on one batch, whose many small ops they would wait for. A photo's
result is the same either way.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

from kerascap._support.cores import usable_cores
from kerascap.data.images import ImageError

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = usable_cores()
BATCH = 4  # photos, whose captions are written in one pass over the weights
THREADS = min(CORES, 4)  # each worker has a copy of the weights
_LEAST_ITEMS = 8  # fewer do not pay for those copies
_NAME = "litert-worker"


def is_worker() -> bool:
    return threading.current_thread().name.startswith(_NAME)


def side_by_side(
    function: Callable[[Sequence[Item]], Sequence[Result]],
    items: Sequence[Item],
    at_once: bool = True,
) -> Generator[Callable[[], Result], None, None]:
    """For each item in order, a call that returns its result or raises its error.

    `function` gives the results of a batch of items. Without `at_once`, each is a batch of its own.
    """
    if not at_once or THREADS == 1 or len(items) < _LEAST_ITEMS or is_worker():
        size = BATCH if at_once else 1
        for start in range(0, len(items), size):
            yield from (one.result for one in _outcomes(function, items[start : start + size]))
        return
    # The caller takes items until one has loaded the models. So each is downloaded only once, and
    # Ctrl-C can stop that.
    done = 0
    while done < len(items):
        [first], done = _outcomes(function, items[done : done + 1]), done + 1
        yield first.result
        if not first.exception():
            break
    started: deque[Future[list[Future[Result]]]] = deque()
    try:
        while started or done < len(items):
            if done < len(items) and len(started) < 2 * THREADS:
                # The last batches are smaller, so that the workers finish together.
                size = min(BATCH, max((len(items) - done) // (2 * THREADS), 1))
                batch, done = items[done : done + size], done + size
                started.append(_pool(os.getpid()).submit(_outcomes, function, batch))
            else:
                yield from (one.result for one in started[0].result())
                started.popleft()
    finally:
        wait([future for future in started if not future.cancel()])


def _outcomes(
    function: Callable[[Sequence[Item]], Sequence[Result]], batch: Sequence[Item]
) -> list[Future[Result]]:
    """A batch that fails is taken again item by item, so that an ImageError is only its own."""
    outcomes = [Future[Result]() for _ in batch]
    try:
        results = function(batch)
    except Exception as error:
        if len(batch) > 1 and isinstance(error, ImageError):
            return [outcome for item in batch for outcome in _outcomes(function, [item])]
        for outcome in outcomes:
            outcome.set_exception(error)
    else:
        for outcome, result in zip(outcomes, results, strict=True):
            outcome.set_result(result)
    return outcomes


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """It lasts, and with it the workers' copies. A forked process has none of its threads."""
    return ThreadPoolExecutor(THREADS, _NAME)
