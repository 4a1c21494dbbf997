"""What every tab has: a column of widgets, one background job at a time, and a place for its outcome."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QProgressBar, QPushButton, QVBoxLayout, QWidget

from ..core.child import Watcher
from ..core.engine import Json, find_engine
from ..core.errors import PluginError
from ..core.results import SURVEY, Result, loaded_results
from ..core.status import Status, ask_status
from ..core.task import Task, Work
from .widgets import Notice, button, paragraph, row
from .wording import CONTROLS, in_panel_terms, summary_html, time_left
from .workspace import Workspace


class Page(QWidget):
    controls: Mapping[str, str] = CONTROLS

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
            self.notice.complain(error, self.controls)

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
        command: str,
        results: Sequence[Result],
        options: Mapping[str, object],
        done: Callable[[Json], object],
        *,
        with_imagery: bool = False,
    ) -> None:
        """Run a command on some results. Surveys that need it are updated first."""
        workspace = self.workspace

        def begin(statuses: Mapping[Result, Status]) -> None:
            workspace.monitor.record(statuses)
            ortho = with_imagery and workspace.orthomosaics.for_engine(results[0])
            stale = workspace.hold(results, only_stale=True)
            updated: list[Result] = []

            def run(watcher: Watcher) -> Json:
                engine = find_engine(watcher)
                for survey in stale:
                    watcher.progress(f"Applying the review of {survey.path.name}")
                    engine.run("update", [survey.path], {}, watcher)
                    updated.append(survey)
                watcher.progress(title)
                paths = [result.path for result in results]
                return engine.run(command, paths, {**options, "ortho": ortho}, watcher)

            self.start(title, run, done).ended.connect(lambda: workspace.release(stale, updated))

        surveys = loaded_results(SURVEY)
        self.start(title, lambda watcher: ask_status(surveys, watcher) if surveys else {}, begin)

    def start_update(self, survey: Result, options: Mapping[str, object]) -> None:
        held = self.workspace.hold([survey], only_stale=False)
        task = self.start(
            "Updating",
            lambda watcher: find_engine(watcher).run("update", [survey.path], options, watcher),
            lambda summary: self.show_summary(summary, survey),
        )
        task.ended.connect(lambda: self.workspace.release(held, held if task.succeeded else []))

    def show_summary(self, summary: Json, result: Result) -> None:
        self.notice.say_html(summary_html(summary, result.path))

    def cancel(self) -> None:
        if self.task is not None:
            self.stage.setText("Stopping…")
            self.task.cancel()

    def shut_down(self) -> None:
        task, self.task = self.task, None
        if task is not None:
            task.advanced.disconnect()
            task.abandon()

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
        self.warnings.say("\n".join(in_panel_terms(warning, self.controls) for warning in task.warnings))
        with self.explaining():
            if task.error:
                raise task.error
            if task.succeeded:
                done(task.outcome)
            else:
                self.notice.say("Cancelled.")
