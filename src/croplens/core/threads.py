"""Work on threads. The heavy libraries release the GIL, and threads need no `__main__` guard."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Each worker holds a tile and the network's activations, so this also bounds memory.
MAX_WORKERS = 8


def worker_count() -> int:
    """The number of cores that this process may use, up to `MAX_WORKERS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def ordered_map(
    function: Callable[[Item], Answer], items: Iterable[Item], ahead: int | None = None
) -> Iterator[Answer]:
    """Like `map`, on threads, working at most `ahead` items in advance of the consumer."""
    ahead = ahead or 4 * worker_count()
    pool = ThreadPoolExecutor(worker_count())
    pending: deque[Future[Answer]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
