"""The Compare tab: what changed between surveys, and one crack's history."""

from __future__ import annotations

import datetime
from contextlib import suppress

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsExpression,
    QgsFeatureRequest,
    QgsGeometry,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QEvent, QSignalBlocker, Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QInputDialog, QListWidget, QListWidgetItem

from ..core.engine import Json
from ..core.errors import PluginError
from ..core.locations import unused
from ..core.results import SURVEY, TREND, Result, loaded_results, query
from .chart import Chart
from .map_tools import Outline, PickTool
from .page import Page
from .result_box import ResultBox, ask_to_open
from .widgets import Choice, NewFile, button, form, paragraph, row
from .workspace import Workspace

_RING_MARGIN = 0.015


class ComparePage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.controls = {}  # The date that “Set date…” asks for is not the Process tab's.
        self._listed: list[Result] = []
        self.surveys = QListWidget()
        self.surveys.setFixedHeight(5 * self.fontMetrics().height())
        self.out = NewFile()
        self.compare_button = self.action("Compare", self._compare)
        self.date_button = self.action(
            "Set date…", self._ask_for_date, "The day the selected survey was flown."
        )
        self.trend = ResultBox(self, TREND)
        self.period = Choice({})
        self.pick_tool = PickTool(workspace.canvas, "Click a crack for its history")
        self._outline = Outline(workspace.canvas, QColor("white"), 2)
        self.track = paragraph()
        self.lengths, self.widths = Chart("Length seen (m)", "#ff8c00"), Chart("Mean width (mm)", "#c026d3")
        self.lay_out(
            paragraph("Tick two or more surveys of the same pavement."),
            self.surveys,
            row(button("Add surveys…", lambda: ask_to_open(self)), self.date_button),
            form({"Save as": self.out}),
            self.compare_button,
            form({"Change map": self.trend, "Period": self.period}),
            self.pick_tool.toggle,
            self.track,
            self.lengths,
            self.widths,
        )
        workspace.results_changed.connect(self._list_surveys)
        workspace.released.connect(self._list_surveys)
        self.trend.changed.connect(self._list_periods)
        self.period.currentIndexChanged.connect(self._show_period)
        self.pick_tool.picked.connect(self._pick)
        self._list_periods()

    def showEvent(self, event: QEvent) -> None:
        if self.trend.current is not None:
            self.workspace.show_only(self.trend.current)

    def hideEvent(self, event: QEvent) -> None:
        if not event.spontaneous():
            self.pick_tool.set_active(False)
            self._clear_track()

    def shut_down(self) -> None:
        super().shut_down()
        self.hide()
        self._outline.remove()
        self.pick_tool.deleteLater()

    def _ticked(self) -> list[Result]:
        ticks = (self.surveys.item(index).checkState() for index in range(self.surveys.count()))
        return [survey for survey, tick in zip(self._listed, ticks) if tick == Qt.CheckState.Checked]

    def _list_surveys(self) -> None:
        surveys = loaded_results(SURVEY)
        unticked = set(self._listed) - set(self._ticked())
        self._listed = surveys
        self.surveys.clear()
        for survey in surveys:
            item = QListWidgetItem(survey.path.name, self.surveys)
            item.setToolTip(str(survey.path))
            item.setCheckState(Qt.CheckState.Unchecked if survey in unticked else Qt.CheckState.Checked)
            with suppress(PluginError):  # Locked for the moment.
                item.setText(f"{survey.path.name} ({survey.run()['date'] or 'no date'})")
        if surveys and not self.out.filePath():
            self.out.setFilePath(str(unused(surveys[0].path.with_name("changes.gpkg"))))

    def _ask_for_date(self) -> None:
        if self.surveys.currentRow() < 0:
            raise PluginError("Click a survey in the list first.")
        survey = self._listed[self.surveys.currentRow()]
        date, _ = QInputDialog.getText(self, "Set date", f"When was {survey.path.stem} flown? (YYYY-MM-DD)")
        if date:
            self.start_update(survey, {"date": date.strip()})

    def _compare(self) -> None:
        self._clear_track()
        surveys = self._ticked()
        if len(surveys) < 2:
            raise PluginError("Tick at least two surveys. “Add surveys…” opens ones made earlier.")
        for survey in surveys:
            if not survey.run()["date"]:
                raise PluginError(f"{survey.path.name} has no date. Select it and press “Set date…”.")
        out = self.out.path()

        def done(summary: Json) -> None:
            self.show_summary(summary, self.workspace.open(out, show=self.isVisible()))
            self.out.setFilePath(str(unused(out)))
            self.pick_tool.set_active(self.isVisible())

        self.start_engine("Comparing", "trend", surveys, {"out": out}, done)

    def _list_periods(self) -> None:
        trend = self.trend.current
        self.pick_tool.toggle.setEnabled(trend is not None)
        self._clear_track()
        with QSignalBlocker(self.period), self.explaining():
            self.period.clear()
            if trend is not None:
                for period in query(trend.path, "SELECT from_date, to_date FROM intervals ORDER BY 1 DESC"):
                    self.period.addItem(f"{period['from_date']} to {period['to_date']}", period["to_date"])
        if trend is not None and self.isVisible():
            self.workspace.show_only(trend)
        self._show_period()

    def _during_period(self) -> str:
        return QgsExpression.createFieldEqualityExpression("to_date", self.period.currentData())

    def _show_period(self) -> None:
        """The periods lie on top of each other, so the map shows one at a time.

        Through the style, because a filter on a GeoPackage layer breaks its extent in QGIS 3.22 to 3.44.
        """
        changes = self.trend.current.layers().get("changes") if self.trend.current else None
        if changes is not None and isinstance(changes.renderer(), QgsCategorizedSymbolRenderer):
            changes.renderer().setClassAttribute(f"if({self._during_period()}, status, NULL)")
            changes.triggerRepaint()

    def _pick(self, box: QgsRectangle) -> None:
        self._clear_track()
        with self.explaining():
            trend = self.trend.required()
            changes = trend.layer("changes")
            box = self.workspace.from_map(changes.crs()).transformBoundingBox(box)
            request = QgsFeatureRequest(box).setFlags(QgsFeatureRequest.Flag.ExactIntersect)
            request.setFilterExpression(self._during_period())
            click = QgsGeometry.fromPointXY(box.center())
            near = [stretch for stretch in changes.getFeatures(request) if stretch["track_id"]]
            if near:
                self._show_track(
                    trend, min(near, key=lambda line: line.geometry().distance(click))["track_id"]
                )
            else:
                self.track.setText("There is no tracked crack there.")

    def _show_track(self, trend: Result, track_id: int) -> None:
        tracks = trend.unfiltered("tracks")
        for track in tracks.getFeatures(f"track_id = {track_id}"):
            growth = track["growth_m_per_year"]
            rate = f"growing {growth:.2f} m a year" if growth else "no confirmed growth"
            self.track.setText(
                f"<b>Crack {track_id}</b>: {rate}. The length seen also varies with the flight."
            )
            # A ring around the crack, because a line over it would hide its colours.
            hull = track.geometry().convexHull()
            ring = hull.buffer(_RING_MARGIN * hull.length(), 8)
            self._outline.setToGeometry(ring, tracks.crs())
        history = query(trend.path, "SELECT * FROM history WHERE track_id = ? ORDER BY date", track_id)
        for chart, measure in ((self.lengths, "length_m"), (self.widths, "width_mean_mm")):
            measured = (seen for seen in history if seen[measure] is not None)
            chart.plot({datetime.date.fromisoformat(seen["date"]): seen[measure] for seen in measured})

    def _clear_track(self) -> None:
        self._outline.reset()
        self.track.clear()
        self.lengths.plot({})
        self.widths.plot({})
