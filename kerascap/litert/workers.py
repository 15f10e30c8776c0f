"""Several batches of photos at once, each on a core of its own.

That is quicker than all cores on one batch, whose many small ops they would wait for. A photo's
result is the same either way.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

from kerascap._support.context import set_to
from kerascap._support.cores import usable_cores
from kerascap.data.images import ImageError

Item = TypeVar("Item")
Result = TypeVar("Result")
OfBatch = Callable[[Sequence[Item]], Sequence[Result]]
Calls = Generator[Callable[[], Result], None, None]

CORES = usable_cores()
BATCH = 4  # photos, whose captions are written in one pass over the weights
THREADS = min(CORES, 4)  # each worker may need its own copy of the weights
_LEAST_ITEMS = 8  # fewer do not pay for those copies
_IS_WORKER = ContextVar("is_worker", default=False)


def is_worker() -> bool:
    return _IS_WORKER.get()


def in_turn(function: OfBatch[Item, Result], items: Sequence[Item], size: int = 1) -> Calls[Result]:
    """For each item in order, a call that returns its result or raises its error.

    `function` gives the results of a batch of up to `size` items.
    """
    for start in range(0, len(items), size):
        yield from (one.result for one in _outcomes(function, items[start : start + size]))


def side_by_side(
    function: OfBatch[Item, Result], items: Sequence[Item], size: int = 1, loaded: bool = False
) -> Calls[Result]:
    """`in_turn`, on several threads if the items are enough.

    Until an item has `loaded` the function's models, they go one at a time on the calling thread.
    That way a model is downloaded only once, and Ctrl-C can stop the download.
    """
    if THREADS == 1 or len(items) < _LEAST_ITEMS or is_worker():
        yield from in_turn(function, items, size)
        return

    def as_worker(batch: Sequence[Item]) -> list[Future[Result]]:
        with set_to(_IS_WORKER, True):
            return _outcomes(function, batch)

    done = 0
    while not loaded and done < len(items):
        [first], done = as_worker(items[done : done + 1]), done + 1
        loaded = not first.exception()
        yield first.result
    started: deque[Future[list[Future[Result]]]] = deque()
    pool = ThreadPoolExecutor(THREADS)
    try:
        for batch in _batches(items[done:], size):
            started.append(pool.submit(as_worker, batch))
            if len(started) == 2 * THREADS:
                yield from (one.result for one in started.popleft().result())
        while started:
            yield from (one.result for one in started.popleft().result())
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """Of up to `size` items. The last are smaller, so that the workers finish together."""
    start = 0
    while start < len(items):
        count = min(size, max((len(items) - start) // (2 * THREADS), 1))
        yield items[start : start + count]
        start += count


def _outcomes(function: OfBatch[Item, Result], batch: Sequence[Item]) -> list[Future[Result]]:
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
