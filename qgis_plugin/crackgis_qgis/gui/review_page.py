"""The Review tab: one question about each uncertain place."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from pathlib import Path

from qgis.core import QgsGeometry, QgsProject
from qgis.PyQt.QtCore import QEvent, Qt, QTimer
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QFileDialog, QLineEdit, QListWidget, QPushButton, QVBoxLayout, QWidget

from ..core import settings
from ..core.errors import PluginError
from ..core.queue import CRACK, NO_CRACK, OPEN, Place, ReviewQueue
from ..core.results import SURVEY, Result
from .map_tools import DrawTool, Keys, Outline
from .page import Page
from .result_box import ResultBox
from .widgets import GEOPACKAGES, Notice, button, form, paragraph, row
from .workspace import Workspace

_ANSWERS = {OPEN: "to do", CRACK: "✔ crack", NO_CRACK: "✘ no crack"}
_REASONS = {
    "possibly false": "The model is unsure of its line.",
    "possibly missed": "The model may have missed one.",
}
_VIEW_MARGIN = 2.0
_RETRY_MS = 3000


class ReviewPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.queue: ReviewQueue | None = None
        self._shown: Place | None = None
        self._set_aside: list[str] = []
        self._outline = Outline(workspace.canvas, QColor("#00e5ff"), 3)
        self._retry = QTimer(self, singleShot=True, interval=_RETRY_MS, timeout=self._save)
        self.draw_tool = DrawTool(workspace.canvas, "Draw a missed crack (D)")
        self.survey = ResultBox(self, SURVEY)
        self._build()

        letters = {"Y": self.yes_button, "N": self.no_button, "S": self.skip_button, "U": self.undo_button}
        letters |= {"D": self.draw_tool.toggle, "H": self.hide_button}
        self._keys = Keys(
            self, {getattr(Qt.Key, f"Key_{key}"): target.click for key, target in letters.items()}
        )
        for widget in (self, self.places, workspace.canvas):
            widget.installEventFilter(self._keys)

        self.survey.changed.connect(self._open_queue)
        self.note.editingFinished.connect(lambda: self._step(lambda queue: None))
        self.note.returnPressed.connect(self.setFocus)
        self.places.clicked.connect(lambda index: self._go_to(index.row()))
        self.draw_tool.drawn.connect(self._add_line)
        workspace.review_edited.connect(self._reread)
        workspace.released.connect(self._resume)
        workspace.results_changed.connect(self._show_state)
        workspace.monitor.changed.connect(self._show_state)
        self._show_state()

    def _build(self) -> None:
        self.count, self.question, self.pending = paragraph(), paragraph(), paragraph()
        # The buttons must not move under the pointer from one place to the next.
        self.question.setMinimumHeight(round(4.4 * self.fontMetrics().height()))
        self.yes_button = self._answer(
            "✔ Yes, a crack (Y)", CRACK, "Saved as accepted: it counts in the totals."
        )
        self.no_button = self._answer(
            "✘ No crack (N)", NO_CRACK, "Saved as rejected: lines here are removed."
        )
        self.skip_button = self._answer("Skip (S)", OPEN, "Come back to this place after the others.")
        self.undo_button = button("Undo (U)", lambda: self._step(ReviewQueue.undo))
        self.hide_button = QPushButton("Hide lines (H)", checkable=True, toolTip="See the bare pavement.")
        self.hide_button.toggled.connect(self._hide_lines)
        for main in (self.yes_button, self.no_button):
            main.setMinimumHeight(2 * main.fontMetrics().height() + 8)
        self.note = QLineEdit(placeholderText="A note on this place")
        how_to_draw = paragraph("Click along the crack. Right-click to finish, or press Esc to give up.")
        how_to_draw.hide()
        self.draw_tool.toggle.toggled.connect(how_to_draw.setVisible)
        self.places = QListWidget()
        self.places.setFixedHeight(6 * self.fontMetrics().height())
        self.problem = Notice()
        self.copy_button = self.action("Carry on in a copy…", self._ask_for_copy)
        self.copy_button.hide()
        self.update_button = self.action("Update the totals", self._update)

        self._controls = QWidget()
        column = QVBoxLayout(self._controls)
        column.setContentsMargins(0, 0, 0, 0)
        for widget in (
            row(self.yes_button, self.no_button),
            row(self.skip_button, self.undo_button, self.hide_button),
            self.note,
            self.draw_tool.toggle,
            how_to_draw,
            self.places,
            self.pending,
            self.update_button,
        ):
            column.addWidget(widget)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.lay_out(
            form({"Survey": self.survey}),
            self.problem,
            self.copy_button,
            self.count,
            self.question,
            self._controls,
        )

    def _answer(self, text: str, status: str, tip: str) -> QPushButton:
        return button(text, lambda: self._step(lambda queue: queue.answer(status)), tip)

    def showEvent(self, event: QEvent) -> None:
        if self.queue is None:
            self._open_queue()
        elif not event.spontaneous():
            self._present()

    def hideEvent(self, event: QEvent) -> None:
        if not event.spontaneous():
            self._shown = self.workspace.monitor.watched = None
            self._outline.reset()
            self._set_aside_areas(None)
            self.draw_tool.set_active(False)
            self.hide_button.setChecked(False)

    def shut_down(self) -> None:
        super().shut_down()
        self._step(lambda queue: None)
        self.hide()
        self._retry.stop()
        self.workspace.canvas.removeEventFilter(self._keys)
        self._outline.remove()
        self.draw_tool.sketch.remove()
        self.draw_tool.deleteLater()

    def carry_on_in(self, path: Path) -> None:
        """Answers given while the copy is made go into it too."""
        survey = self.survey.required()
        edits = self.workspace.edits(survey)
        if edits.is_held:
            raise PluginError(f"{survey.path.name} is being updated. Try again when that has finished.")
        edits.is_held = True

        def done(copy: Result) -> None:
            self._step(lambda queue: None)
            edits.hand_over(copy.path)
            self.workspace.open(copy.path)

        task = self.start("Copying the survey", lambda watcher: survey.copy_to(path, watcher), done)
        task.ended.connect(lambda: self.workspace.release([survey], []))

    def _open_queue(self) -> None:
        self.hide_button.setChecked(False)
        self.queue = None
        self.places.clear()
        self.notice.say("")
        if self.survey.current is not None:
            with self.explaining():
                self.queue = ReviewQueue(self.workspace.edits(self.survey.current))
        self._save()
        self._present()

    def _reread(self, survey: Result) -> None:
        if survey == self.survey.current:
            self._open_queue()

    def _present(self) -> None:
        self.workspace.monitor.watched = self.survey.current if self.isVisible() else None
        if self.queue is not None and self.isVisible():
            self.workspace.show_only(self.queue.edits.survey)
            self._set_aside_areas(self.queue.edits.survey)
            # After the tab bar has taken the focus for itself.
            QTimer.singleShot(0, self.setFocus)
        self._show_place()

    def _set_aside_areas(self, survey: Result | None) -> None:
        """Up close, the edge of a pattern or a section looks like a crack. They come back afterwards."""
        root = QgsProject.instance().layerTreeRoot()
        for node in map(root.findLayer, self._set_aside):
            if node is not None:
                node.setItemVisibilityChecked(True)
        layers = survey.layers() if survey else {}
        nodes = [root.findLayer(layers[table]) for table in ("patterns", "sections") if table in layers]
        nodes = [node for node in nodes if node is not None and node.itemVisibilityChecked()]
        self._set_aside = [node.layerId() for node in nodes]
        for node in nodes:
            node.setItemVisibilityChecked(False)

    def _step(self, step: Callable[[ReviewQueue], object]) -> None:
        if self.queue is not None:
            self.queue.annotate(self.note.text().strip())
            step(self.queue)
            self._save()
            self._show_place()

    def _go_to(self, index: int) -> None:
        self._shown = None
        self._step(lambda queue: setattr(queue, "current", queue.places[index]))

    def _add_line(self, line: QgsGeometry) -> None:
        if self.queue is not None:
            line.transform(self.workspace.from_map(self.queue.crs))
            self._step(lambda queue: queue.draw(line))

    def _save(self) -> None:
        self.problem.say("")
        if self.queue is not None:
            try:
                self.queue.edits.save()
            except PluginError as error:
                kept = f"Nothing is lost. Edits waiting to be saved: {self.queue.edits.unsaved}."
                self.problem.complain(PluginError(f"{error} {kept}", error.details))
                self._retry.start()
        self.copy_button.setVisible(bool(self.problem.text()))
        self._show_state()

    def _ask_for_copy(self) -> None:
        name, _ = QFileDialog.getSaveFileName(self, "Save a copy", settings.recall("folder", ""), GEOPACKAGES)
        if name:
            self.carry_on_in(Path(name).with_suffix(".gpkg"))

    def _show_place(self) -> None:
        place = self.queue.current if self.queue else None
        self.note.setText(place.note if place else "")
        if self.queue is None or place is None:
            self._shown = None
            self._outline.reset()
        elif place is not self._shown and self.isVisible():
            self._shown = place
            self.hide_button.setChecked(False)
            self._outline.setToGeometry(place.outline, self.queue.crs)
            self.workspace.zoom_to(place.outline.boundingBox(), self.queue.crs, _VIEW_MARGIN)

    def _show_state(self) -> None:
        queue, monitor = self.queue, self.workspace.monitor
        # Until the engine has named the survey's imagery, the map may show another flight's.
        is_waiting = queue is not None and not monitor.has_answered(queue.edits.survey)
        self._controls.setEnabled(queue is not None and not is_waiting)
        self.count.setText(f"<b>{queue.left} of {len(queue.places)} places left</b>" if queue else "")
        self.question.setText("Finding the survey's imagery…" if is_waiting else _question(queue))
        if queue is None:
            return
        for widget in (self.yes_button, self.no_button, self.skip_button, self.note):
            widget.setEnabled(queue.current is not None)
        self.undo_button.setEnabled(queue.can_undo)
        self.pending.setText("The totals do not yet include your latest edits.")
        self.pending.setVisible(
            monitor.status_of(queue.edits.survey).needs_update or bool(queue.edits.unsaved)
        )
        self.places.addItems([""] * (len(queue.places) - self.places.count()))
        for index, place in enumerate(queue.places):
            answer = _ANSWERS.get(place.status, place.status)
            self.places.item(index).setText(f"{index + 1}. {answer}" + (place.note and f" ({place.note})"))
        self.places.setCurrentRow(queue.places.index(queue.current) if queue.current else -1)

    def _hide_lines(self, hidden: bool) -> None:
        if self.queue is not None:
            self.queue.edits.survey.set_drawn(not hidden)

    def _update(self) -> None:
        survey = self.survey.required()
        self._step(lambda queue: None)
        self.start_update(survey, {})
        self.setFocus()

    def _resume(self, survey: Result, updated: bool) -> None:
        if self.queue is not None and self.queue.edits.survey == survey:
            if updated:
                self.queue.forget_drawings()
            self._save()


def _question(queue: ReviewQueue | None) -> str:
    if queue is None:
        return "Process an orthomosaic, or open a survey with the folder button."
    place = queue.current
    if place is None:
        return "Every place has an answer. You can still draw missed cracks, or change an answer in the list."
    reason = _REASONS.get(place.reason, escape(str(place.reason)))
    return (
        "<big><b>Is there a crack inside the thick blue outline?</b></big><br>"
        f"{reason} Judge the pavement, not the line: Yes counts a crack here, and No counts none."
    )
