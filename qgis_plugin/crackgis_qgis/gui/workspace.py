"""What the tabs share: the map, the results in the project, and the edits made to them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsProject, QgsRectangle
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..core.errors import PluginError
from ..core.ledger import Ledger
from ..core.results import SURVEY, Result, loaded_results
from .imagery import ImageryLoader


class Workspace(QObject):
    results_changed = pyqtSignal()
    opened = pyqtSignal(Result)
    released = pyqtSignal(Result, bool)
    """A survey takes edits again, and whether it was updated meanwhile."""
    review_edited = pyqtSignal(Result)
    """Its places were changed with QGIS's own tools."""
    review_wanted = pyqtSignal(Result)
    model_offered = pyqtSignal(str)

    def __init__(self, iface: QgisInterface, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas, self._bridge = iface.mapCanvas(), iface.layerTreeCanvasBridge()
        self.imagery = ImageryLoader(self)
        QgsProject.instance().cleared.connect(self.imagery.stop)
        self._ledgers: dict[Result, Ledger] = {}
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
                self.imagery.add(result.missing_imagery(), result.path.stem)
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
        with suppress(PluginError):  # A locked file cannot say what its imagery is.
            chosen.uncover_imagery()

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

    def ledger(self, survey: Result) -> Ledger:
        if survey not in self._ledgers:
            self._ledgers[survey] = Ledger(survey)
        return self._ledgers[survey]

    def hold(self, results: Sequence[Result], *, only_stale: bool) -> list[Result]:
        """The surveys to update, with every edit saved. New edits to them wait for `release`."""
        ledgers = [self.ledger(result) for result in results if result.kind == SURVEY]
        for ledger in ledgers:
            name = ledger.survey.path.name
            if ledger.is_held:
                raise PluginError(f"{name} is being updated. Try again when that has finished.")
            if any(layer.isModified() for layer in ledger.survey.layers().values()):
                raise PluginError(f"{name} has layer edits that are not saved. Save or discard them first.")
            ledger.save()
        held = [ledger for ledger in ledgers if ledger.is_stale or not only_stale]
        for ledger in held:
            ledger.is_held = True
            ledger.close()
        return [ledger.survey for ledger in held]

    def release(self, held: Sequence[Result], updated: Sequence[Result]) -> None:
        for survey in held:
            self._ledgers[survey].is_held = False
            if survey in updated:
                self._ledgers[survey].set_stale(False)
                survey.reload()
            # The Review tab may have moved on to another survey. A refusal is met again at the next save.
            with suppress(PluginError):
                self._ledgers[survey].save()
            self.released.emit(survey, survey in updated)

    def shut_down(self) -> None:
        QgsProject.instance().layersAdded.disconnect(self._settle)
        QgsProject.instance().layersRemoved.disconnect(self._settle)
        QgsProject.instance().cleared.disconnect(self.imagery.stop)
        self.imagery.stop()
        self._settled.stop()
        for layer in filter(None, map(QgsProject.instance().mapLayer, self._watched)):
            layer.afterCommitChanges.disconnect(self._note_edit)
        for ledger in self._ledgers.values():
            ledger.close()

    def _settle(self) -> None:
        self._settled.start()

    def _take_stock(self) -> None:
        surveys = loaded_results(SURVEY)
        for survey, ledger in list(self._ledgers.items()):
            if survey not in surveys and not ledger.is_held:
                self._ledgers.pop(survey).close()
        self._watched &= set(QgsProject.instance().mapLayers())
        for layer in (layer for survey in surveys for layer in survey.layers().values()):
            if layer.id() not in self._watched:
                self._watched.add(layer.id())
                layer.afterCommitChanges.connect(self._note_edit)
        self.results_changed.emit()

    def _note_edit(self) -> None:
        """The user has saved edits made with QGIS's own tools."""
        for survey in loaded_results(SURVEY):
            if self.sender() in survey.layers().values():
                self.ledger(survey).set_stale(True)
            if self.sender() is survey.layers().get("review"):
                self.review_edited.emit(survey)
        self.results_changed.emit()
