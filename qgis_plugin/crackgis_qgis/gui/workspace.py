"""What the tabs share: the map, the results in the project, and the edits made to them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsProject, QgsRectangle
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..core.edit_buffer import EditBuffer
from ..core.errors import PluginError
from ..core.orthomosaics import Orthomosaics
from ..core.results import SURVEY, Result, loaded_results
from .imagery import ImageryLoader
from .monitor import StatusMonitor


class Workspace(QObject):
    results_changed = pyqtSignal()
    opened = pyqtSignal(Result)
    released = pyqtSignal(Result, bool)
    """A survey takes edits again, and whether it was updated meanwhile."""
    review_edited = pyqtSignal(Result)
    """Its places were changed with QGIS's own tools."""
    review_wanted = pyqtSignal(Result)
    model_offered = pyqtSignal(str)
    engine_found = pyqtSignal()

    def __init__(self, iface: QgisInterface, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas, self._bridge = iface.mapCanvas(), iface.layerTreeCanvasBridge()
        self.imagery = ImageryLoader(self)
        self.monitor = StatusMonitor(self)
        self.monitor.changed.connect(self._place_imagery)
        self.engine_found.connect(self.monitor.ask_again)
        self.orthomosaics = Orthomosaics(self.monitor.status_of)
        self._shown: Result | None = None
        self._is_uncovered = False
        self._awaiting_imagery: list[Result] = []
        QgsProject.instance().cleared.connect(self.imagery.stop)
        self._buffers: dict[Result, EditBuffer] = {}
        self._watched: set[str] = set()
        # Layers come and go one by one, and the tabs need to hear only of the end state.
        self._settled = QTimer(self, singleShot=True, timeout=self._take_stock)
        QgsProject.instance().layersAdded.connect(self._settle)
        QgsProject.instance().layersRemoved.connect(self._settle)
        self._settle()

    def open(self, path: Path, *, show: bool = True) -> Result:
        """Without `show`, the map and the tabs stay as they are: the user may be reviewing another survey."""
        result = Result.at(path)
        result.load()
        result.set_drawn(False)
        if show or loaded_results() == [result]:
            if result.kind == SURVEY:
                self._awaiting_imagery.append(result)
                self.monitor.ask(result)
            self.show_only(result)
            # For a project's first layers, QGIS would set the CRS and the view a moment after we had.
            self._bridge.setCanvasLayers()
            outline = result.layer("footprint" if result.kind == SURVEY else "changes")
            self.zoom_to(outline.extent(), outline.crs(), 1.05)
        self._take_stock()
        if show:
            self.opened.emit(result)
        return result

    def show_only(self, chosen: Result) -> None:
        """Results of one road lie on top of each other, so draw one at a time."""
        for result in loaded_results():
            if result != chosen:
                result.set_drawn(False)
        chosen.set_drawn(True)
        self._shown = chosen
        self._uncover_shown()

    def zoom_to(self, box: QgsRectangle, crs: QgsCoordinateReferenceSystem, margin: float) -> None:
        if not box.isEmpty():
            box = self.to_map(crs).transformBoundingBox(box)
            box.scale(margin)
            self.canvas.setExtent(box)
            self.canvas.refresh()

    def to_map(self, crs: QgsCoordinateReferenceSystem) -> QgsCoordinateTransform:
        return QgsCoordinateTransform(crs, self.canvas.mapSettings().destinationCrs(), QgsProject.instance())

    def from_map(self, crs: QgsCoordinateReferenceSystem) -> QgsCoordinateTransform:
        return QgsCoordinateTransform(self.canvas.mapSettings().destinationCrs(), crs, QgsProject.instance())

    def edits(self, survey: Result) -> EditBuffer:
        if survey not in self._buffers:
            self._buffers[survey] = EditBuffer(survey)
        return self._buffers[survey]

    def hold(self, results: Sequence[Result], *, only_stale: bool) -> list[Result]:
        """The surveys to update, with every edit saved. New edits to them wait for `release`."""
        buffers = [self.edits(result) for result in results if result.kind == SURVEY]
        for edits in buffers:
            name = edits.survey.path.name
            if edits.is_held:
                raise PluginError(f"{name} is being updated. Try again when that has finished.")
            if any(layer.isModified() for layer in edits.survey.layers().values()):
                raise PluginError(f"{name} has layer edits that are not saved. Save or discard them first.")
            edits.save()
        held = [edits for edits in buffers if not only_stale or self.monitor.may_need_update(edits.survey)]
        for edits in held:
            edits.is_held = True
            edits.close()
        return [edits.survey for edits in held]

    def release(self, held: Sequence[Result], updated: Sequence[Result]) -> None:
        for survey in held:
            self._buffers[survey].is_held = False
            if survey in updated:
                self.monitor.note_updated(survey)
                survey.reload()
            # The Review tab may have moved on to another survey. A refusal is met again at the next save.
            with suppress(PluginError):
                self._buffers[survey].save()
            self.released.emit(survey, survey in updated)

    def shut_down(self) -> None:
        QgsProject.instance().layersAdded.disconnect(self._settle)
        QgsProject.instance().layersRemoved.disconnect(self._settle)
        QgsProject.instance().cleared.disconnect(self.imagery.stop)
        self.imagery.stop()
        self.monitor.shut_down()
        self._settled.stop()
        for layer in filter(None, map(QgsProject.instance().mapLayer, self._watched)):
            layer.afterCommitChanges.disconnect(self._note_edit)
        for edits in self._buffers.values():
            edits.close()

    def _settle(self) -> None:
        self._settled.start()

    def _place_imagery(self) -> None:
        """The engine has said where some surveys' imagery is."""
        surveys, waiting = loaded_results(SURVEY), self._awaiting_imagery
        ready = [survey for survey in waiting if survey in surveys and self.monitor.has_answered(survey)]
        self._awaiting_imagery = [survey for survey in waiting if survey in surveys and survey not in ready]
        for survey in ready:
            self.imagery.add(self.orthomosaics.not_loaded(survey), survey.path.stem)
        if ready or not self._is_uncovered:
            self._uncover_shown()

    def _uncover_shown(self) -> None:
        self._is_uncovered = all(map(self.monitor.has_answered, loaded_results(SURVEY)))
        if self._shown is not None and self._shown in loaded_results():
            with suppress(PluginError):  # A locked file cannot say what its imagery is.
                self.orthomosaics.uncover(self._shown)

    def _take_stock(self) -> None:
        self.monitor.ask()
        surveys = loaded_results(SURVEY)
        for survey, edits in list(self._buffers.items()):
            if survey not in surveys and not edits.is_held:
                self._buffers.pop(survey).close()
        self._watched &= set(QgsProject.instance().mapLayers())
        for layer in (layer for survey in surveys for layer in survey.layers().values()):
            if layer.id() not in self._watched:
                self._watched.add(layer.id())
                layer.afterCommitChanges.connect(self._note_edit)
        self.results_changed.emit()

    def _note_edit(self) -> None:
        """The user has saved edits made with QGIS's own tools."""
        for survey in loaded_results(SURVEY):
            if self.sender() is survey.layers().get("review"):
                self.review_edited.emit(survey)
        self.results_changed.emit()
