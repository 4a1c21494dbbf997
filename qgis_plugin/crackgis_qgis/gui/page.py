"""What every tab has: a column of widgets, one background job at a time, and a place for its outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QProgressBar, QPushButton, QVBoxLayout, QWidget

from ..core.child import Watcher
from ..core.engine import Engine, find_engine
from ..core.errors import PluginError
from ..core.results import Result
from ..core.task import Task, Work
from .widgets import Notice, button, paragraph, row
from .wording import in_panel_terms, summary_html, time_left
from .workspace import Workspace


class Page(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.task: Task | None = None
        self.notice, self.warnings = Notice(), Notice()
        self.stage, self.bar = paragraph(), QProgressBar()
        self.cancel_button = button("Cancel", self.cancel)
        self._starters: list[QPushButton] = []

        self._job = QWidget()
        job_layout = QVBoxLayout(self._job)
        job_layout.setContentsMargins(0, 0, 0, 0)
        job_layout.addWidget(self.stage)
        job_layout.addWidget(row(self.bar, self.cancel_button))
        self._job.hide()

    def lay_out(self, *widgets: QWidget, below: Sequence[QWidget] = ()) -> None:
        layout = QVBoxLayout(self)
        for widget in (*widgets, self._job, self.notice, self.warnings, *below):
            layout.addWidget(widget)
        layout.addStretch()

    def action(self, text: str, act: Callable[[], object], tip: str = "") -> QPushButton:
        """A button that starts this tab's job, and is off while one runs."""

        def guarded() -> None:
            with self.explaining():
                act()

        self._starters.append(button(text, guarded, tip))
        return self._starters[-1]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except PluginError as error:
            self.notice.complain(error)

    def start(self, title: str, work: Work, done: Callable[[Any], object]) -> Task:
        task = self.task = Task(title, work)
        task.advanced.connect(self._show_progress)
        task.ended.connect(lambda: self._finish(task, done))
        self.notice.say("")
        self.warnings.say("")
        self._show_progress(title, None, None)
        self._set_busy(True)
        QgsApplication.taskManager().addTask(task)
        return task

    def start_engine(
        self,
        title: str,
        work: Callable[[Engine, Watcher], Any],
        done: Callable[[Any], object],
        reading: Sequence[Result] = (),
    ) -> None:
        """Run the engine. The surveys it is `reading` are brought up to date with their reviews first."""
        stale = self.workspace.hold(reading, only_stale=True)
        updated: list[Result] = []

        def run(watcher: Watcher) -> Any:
            engine = find_engine(watcher)
            for survey in stale:
                watcher.progress(f"Applying the review of {survey.path.name}")
                engine.run("update", [survey.path], {}, watcher)
                updated.append(survey)
            watcher.progress(title)
            return work(engine, watcher)

        self.start(title, run, done).ended.connect(lambda: self.workspace.release(stale, updated))

    def start_update(self, survey: Result, options: Mapping[str, object]) -> None:
        held = self.workspace.hold([survey], only_stale=False)
        task = self.start(
            "Updating",
            lambda watcher: find_engine(watcher).run("update", [survey.path], options, watcher),
            lambda summary: self.show_summary(summary, survey),
        )
        task.ended.connect(lambda: self.workspace.release(held, held if task.succeeded else []))

    def show_summary(self, summary: str, result: Result) -> None:
        self.notice.say_html(summary_html(summary.replace(str(result.path), result.path.name)))

    def cancel(self) -> None:
        if self.task is not None:
            self.stage.setText("Stopping…")
            self.task.cancel()

    def shut_down(self) -> None:
        """End the job without a word: the plugin is being unloaded."""
        task, self.task = self.task, None
        if task is not None:
            task.ended.disconnect()
            task.advanced.disconnect()
            task.cancel()
            task.waitForFinished()

    def _show_progress(self, stage: str, share: float | None, seconds_left: float | None) -> None:
        self.stage.setText(escape(stage if seconds_left is None else f"{stage}: {time_left(seconds_left)}"))
        self.bar.setMaximum(0 if share is None else 100)
        self.bar.setValue(round(100 * (share or 0)))

    def _set_busy(self, busy: bool) -> None:
        self._job.setVisible(busy)
        for starter in self._starters:
            starter.setEnabled(not busy)

    def _finish(self, task: Task, done: Callable[[Any], object]) -> None:
        self.task = None
        self._set_busy(False)
        self.warnings.say(in_panel_terms("\n".join(task.warnings)))
        with self.explaining():
            if task.error:
                raise task.error
            if task.succeeded:
                done(task.outcome)
            else:
                self.notice.say("Cancelled.")
