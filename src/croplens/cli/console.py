"""Progress, warnings and errors, all on standard error."""

import io
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from croplens.core.progress import Progress

_LINE_SECONDS = 10.0


def warn(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


class _Warnings(logging.Handler):
    """Looks standard error up for each message, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def prepare() -> None:
    """Show the library's warnings, and survive names that the console cannot encode."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("croplens").handlers = [_Warnings()]


def _lines() -> Progress:
    last = time.monotonic()

    def report(doing: str, share: float) -> None:
        nonlocal last
        if time.monotonic() - last > _LINE_SECONDS:
            last = time.monotonic()
            warn(f"{share:4.0%} {doing}")

    return report


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        yield _lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda doing, share: bar.update(task, description=doing, completed=share)
