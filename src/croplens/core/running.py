"""Where a job's windows and photos are worked on, and how a job that was cut short resumes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

from croplens.core.files import stamp
from croplens.core.threads import Answer, Item, on_device, ordered_map

if TYPE_CHECKING:
    from croplens.core.cluster import Cluster
    from croplens.core.journal import Journal

Options = ParamSpec("Options")

_FEWEST_JOURNALLED = 12


@dataclass
class _Run:
    journals: list["Journal"] = field(default_factory=list)
    cluster: "Cluster | None" = None
    device: str = "cpu"

    def keep(self) -> None:
        """For a run whose result could not be saved, and which will be repeated."""
        for journal in self.journals:
            journal.close()
        self.journals.clear()


_run: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextmanager
def _setting(run: _Run | None) -> Iterator[None]:
    token = _run.set(run)
    try:
        yield
    finally:
        _run.reset(token)


@contextmanager
def resumable() -> Iterator[_Run]:
    """Finished work is kept until this block succeeds. An outer block holds for inner ones."""
    if outer := _run.get():
        yield outer
        return
    run = _Run()
    try:
        with _setting(run):
            yield run
    except BaseException:
        run.keep()
        raise
    if run.journals:
        from croplens.core.journal import discard_abandoned

        for journal in run.journals:
            journal.discard()
        discard_abandoned()


def job(function: Callable[Options, Answer]) -> Callable[Options, Answer]:
    """Makes a job resumable, and heeds its keywords `cluster` and `device`."""

    @wraps(function)
    def running(*arguments: Options.args, **options: Options.kwargs) -> Answer:
        address, device = options.get("cluster"), options.get("device")
        with resumable() as outer, ExitStack() as stack:
            run = _Run(outer.journals, outer.cluster, str(device or outer.device))
            # With a cluster, the GPUs are the workers'.
            stack.enter_context(on_device(run.device, here=not (address or run.cluster)))
            if address:
                from croplens.core.cluster import Cluster

                run.cluster = Cluster(str(address), run.device)
                stack.callback(run.cluster.close)
            with _setting(run):
                return function(*arguments, **options)

    return running


def _on_a_thread(function: Callable[[Item], Answer], item: Item) -> tuple[Answer, bytes]:
    from croplens.core.shipping import pack_answer

    with _setting(None):
        answer = function(item)
    return answer, pack_answer(answer, item)


def _journalled(
    run: _Run, function: Callable[[Item], Answer], items: Iterator[Item], count: int, ahead: int
) -> Iterator[Answer]:
    from croplens.core import shipping
    from croplens.core.journal import Journal

    key = shipping.fingerprint((stamp(Path(__file__)), run.device, function))
    journal = Journal(key.hex()[:32]) if key else None
    if journal:
        run.journals.append(journal)
        for (done, packed), item in zip(journal.replay(), items, strict=False):
            if shipping.fingerprint(item) != done:
                items = chain([item], items)
                break
            journal.add(done, packed)
            yield shipping.unpack_answer(packed, item)
    asked: deque[tuple[Item, bytes | None]] = deque()

    def noted(item: Item) -> Item:
        asked.append((item, shipping.fingerprint(item)))
        return item

    outcomes: Iterator[tuple[Any, bytes]] = (
        ((None, packed) for packed in run.cluster.map(function, map(noted, items), count))
        if run.cluster
        else ordered_map(partial(_on_a_thread, function), map(noted, items), ahead)
    )
    for answer, packed in outcomes:
        item, mark = asked.popleft()
        if journal and mark:
            journal.add(mark, packed)
        yield shipping.unpack_answer(packed, item) if run.cluster else answer


def spread(
    function: Callable[[Item], Answer], items: Iterable[Item], count: int, ahead: int = 0
) -> Iterator[Answer]:
    """`ordered_map` for a job's `count` windows or photos: on its cluster, if any, and resumable.

    The function may run in another process or not at all, so it must change nothing in this one.
    """
    run = _run.get()
    if not run or count < (2 if run.cluster else _FEWEST_JOURNALLED):
        return ordered_map(function, items, ahead)
    return _journalled(run, function, iter(items), count, ahead)
