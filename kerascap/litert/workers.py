"""Several photos at once, each on a core of its own.

That is quicker than all cores on one photo, whose many small ops they would wait for. A photo's
result is the same either way.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from typing import TypeVar

from kerascap._support.cores import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = usable_cores()
THREADS = min(CORES, 4)  # each worker has a copy of the weights
_LEAST_ITEMS = 8  # fewer do not pay for those copies
_NAME = "litert-worker"


def is_worker() -> bool:
    return threading.current_thread().name.startswith(_NAME)


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], at_once: bool = True
) -> Generator[Callable[[], Result], None, None]:
    """For each item in order, a call that returns the function's result or raises its error.

    Without `at_once`, each call does its own item's work.
    """
    if not at_once or THREADS == 1 or len(items) < _LEAST_ITEMS or is_worker():
        yield from (partial(function, item) for item in items)
        return
    rest = iter(items)
    # The caller takes items until one has loaded the models. So each is downloaded only once, and
    # Ctrl-C can stop that.
    for item in rest:
        first: Future[Result] = Future()
        try:
            first.set_result(function(item))
        except Exception as error:
            first.set_exception(error)
        yield first.result
        if not first.exception():
            break
    started: deque[Future[Result]] = deque()
    try:
        for item in rest:
            started.append(_pool(os.getpid()).submit(function, item))
            if len(started) > 2 * THREADS:
                yield started.popleft().result
        while started:
            yield started.popleft().result
    finally:
        wait([future for future in started if not future.cancel()])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """It lasts, and with it the workers' copies. A forked process has none of its threads."""
    return ThreadPoolExecutor(THREADS, _NAME)
