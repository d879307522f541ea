"""Long work, done in turn on a thread, with its state kept so that a restart can tell it."""

import logging
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from croplens.core.errors import CropLensError
from croplens.core.progress import Progress
from croplens.workspace.database import Database
from croplens.workspace.errors import ConflictError, WorkspaceError

log = logging.getLogger(__name__)

Work = Callable[[Progress], Callable[[], object]]
"""Does the work, and returns what records it. That is saved together with the state `done`."""


class Cancelled(BaseException):
    """Raised from a progress report. Like Ctrl-C, it passes what catches errors."""


def message_of(error: Exception) -> str:
    if isinstance(error, CropLensError):
        return str(error)
    if isinstance(error, OSError | MemoryError):
        return getattr(error, "strerror", None) or "there is not enough memory"
    log.error("".join(traceback.format_exception(error)))
    return f"something went wrong in CropLens ({type(error).__name__}); its terminal says more"


@dataclass
class _Task:
    number: int
    work: Work
    doing: str = "Waiting for its turn"
    share: float = 0.0
    stop: threading.Event = field(default_factory=threading.Event)

    def report(self, doing: str, share: float) -> None:
        if self.stop.is_set():
            raise Cancelled
        self.doing, self.share = doing, share


class Tasks:
    """There are two lanes, so that a leaf photo need not wait for an orthomosaic."""

    def __init__(self, database: Database, tidy: Callable[[Any], Any]) -> None:
        self._database, self._tidy = database, tidy
        self._live: dict[int, _Task] = {}
        database.rows("UPDATE tasks SET state = 'interrupted' WHERE state IN ('queued', 'running')")
        self._lanes: list[SimpleQueue[_Task | None]] = [SimpleQueue(), SimpleQueue()]
        self._threads = [
            threading.Thread(target=self._serve, args=[lane], daemon=True) for lane in self._lanes
        ]
        for thread in self._threads:
            thread.start()

    def start(self, survey: int, kind: str, work: Work, quick: bool = False) -> None:
        with self._database.transaction():
            if self._unfinished(survey):
                raise ConflictError("this survey is busy; wait for it, or cancel")
            number = self._database.insert("tasks", survey=survey, kind=kind, state="queued")
            self._live[number] = task = _Task(number, work)
        self._lanes[quick].put(task)

    def _unfinished(self, survey: int) -> list[dict[str, Any]]:
        query = "SELECT * FROM tasks WHERE survey = ? AND state IN ('queued', 'running')"
        return self._database.rows(query, survey)

    def cancel(self, survey: int) -> None:
        """The work stops at its next report, and nothing of it is recorded."""
        with self._database.transaction():
            for row in self._unfinished(survey):
                self._database.update("tasks", row["id"], state="cancelled")
                if task := self._live.get(row["id"]):
                    task.stop.set()

    def latest(self, survey: int, kind: str) -> dict[str, Any] | None:
        query = "SELECT * FROM tasks WHERE survey = ? AND kind = ? ORDER BY id DESC LIMIT 1"
        for row in self._database.rows(query, survey, kind):
            task = self._live.get(row["id"])
            doing, share = (self._tidy(task.doing), task.share) if task else (None, None)
            return {"state": row["state"], "error": row["error"], "doing": doing, "share": share}
        return None

    def _move(self, task: _Task, state: str, record: Callable[[], object] = tuple) -> None:
        with self._database.transaction():
            if task.stop.is_set():
                raise Cancelled
            record()
            self._database.update("tasks", task.number, state=state)

    def _run(self, task: _Task) -> None:
        try:
            self._move(task, "running")
            task.report("Starting", 0)
            self._move(task, "done", task.work(task.report))
        except Exception as error:
            if not task.stop.is_set():
                message = self._tidy(message_of(error))
                self._database.update("tasks", task.number, state="failed", error=message)

    def _serve(self, lane: "SimpleQueue[_Task | None]") -> None:
        while task := lane.get():
            with suppress(Cancelled, WorkspaceError):
                self._run(task)
            del self._live[task.number]

    def close(self) -> None:
        """What is unfinished stays so in the database, and is called interrupted next time."""
        for task in list(self._live.values()):
            task.stop.set()
        for lane, thread in zip(self._lanes, self._threads, strict=True):
            lane.put(None)
            thread.join(10)
