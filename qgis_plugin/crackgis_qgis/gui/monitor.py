"""Keeping the engine's status of each loaded survey, and asking again when its file has changed."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..core.results import SURVEY, Result, loaded_results
from ..core.status import Stamp, Status, ask_status, stamp_of
from ..core.task import Task

_POLL_MS = 500
# Once a survey needs an update, further answers seldom change that, so they need not each start the engine.
_QUIET_SECONDS = {False: 0.0, True: 10.0}


class StatusMonitor(QObject):
    changed = pyqtSignal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.watched: Result | None = None
        """The survey whose file is polled, for edits made by any program."""
        self.task: Task | None = None
        self._statuses: dict[Result, Status] = {}
        self._wanted: set[Result] = set()
        self._last_change: tuple[Stamp, float] = ((), 0.0)
        self._timer = QTimer(self, interval=_POLL_MS, timeout=self._poll)
        self._timer.start()

    def status_of(self, survey: Result) -> Status:
        return self._statuses.get(survey, Status())

    def has_answered(self, survey: Result) -> bool:
        return survey in self._statuses

    def may_need_update(self, survey: Result) -> bool:
        status = self.status_of(survey)
        return status.needs_update or (status.is_known and status.stamp != stamp_of(survey))

    def ask(self, *surveys: Result) -> None:
        """About these, and any loaded survey that is new."""
        loaded = set(loaded_results(SURVEY))
        self._statuses = {survey: status for survey, status in self._statuses.items() if survey in loaded}
        self._wanted = loaded & self._wanted.union(surveys)
        asked = list(self._wanted | (loaded - self._statuses.keys()))
        if asked and self.task is None:
            self._wanted.clear()
            unanswered = {survey: Status(stamp_of(survey)) for survey in asked}
            task = self.task = Task("Reading surveys", lambda watcher: ask_status(asked, watcher))
            task.ended.connect(lambda: self._finish(task.outcome or unanswered))
            QgsApplication.taskManager().addTask(task)

    def ask_again(self) -> None:
        """About the surveys that an earlier engine, or the lack of one, left unknown."""
        self.ask(*(survey for survey, status in self._statuses.items() if not status.is_known))

    def record(self, statuses: Mapping[Result, Status]) -> None:
        for survey, status in statuses.items():
            earlier = replace(self.status_of(survey), stamp=status.stamp)
            self._statuses[survey] = status if status.is_known else earlier
        self.changed.emit()

    def note_updated(self, survey: Result) -> None:
        self.record({survey: replace(self.status_of(survey), needs_update=False)})

    def shut_down(self) -> None:
        self._timer.stop()
        if self.task is not None:
            self.task.abandon()

    def _finish(self, statuses: Mapping[Result, Status]) -> None:
        self.task = None
        self.record(statuses)
        self.ask()

    def _poll(self) -> None:
        if self.watched is None or self.task is not None:
            return
        stamp, status = stamp_of(self.watched), self.status_of(self.watched)
        seen, seen_at = self._last_change
        if stamp != seen:
            self._last_change = stamp, time.monotonic()
        elif stamp != status.stamp and time.monotonic() - seen_at >= _QUIET_SECONDS[status.needs_update]:
            self.ask(self.watched)
