"""Work on threads. The heavy libraries release the GIL, and threads need no `__main__` guard."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from croplens.core.errors import OptionError

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Each worker holds a tile and the network's activations, so this also bounds memory.
MAX_WORKERS = 8
GPU_BATCH = 8

device: ContextVar[str] = ContextVar("device", default="cpu")
"""What networks run on, in this thread and in those that work for it."""


@contextmanager
def on_device(name: str, here: bool = True) -> Iterator[None]:
    if name not in ("cpu", "cuda"):
        raise OptionError(f"device must be cpu or cuda, not {name!r}")
    token = device.set(name if here else "cpu")
    try:
        yield
    finally:
        device.reset(token)


def worker_count() -> int:
    """The number of cores that this process may use, up to `MAX_WORKERS`."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def ordered_map(
    function: Callable[[Item], Answer], items: Iterable[Item], ahead: int | None = None
) -> Iterator[Answer]:
    """Like `map`, on threads, working at most `ahead` items in advance of the consumer."""
    # While one batch is on the GPU, other threads decode the next.
    threads = 2 * GPU_BATCH if device.get() == "cuda" else worker_count()
    ahead = ahead or 4 * threads
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Answer]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
