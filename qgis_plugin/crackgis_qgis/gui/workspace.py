"""What the tabs share: the map, the results in the project, and the edits made to them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsCoordinateTransform, QgsProject, QgsRectangle
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..core.errors import PluginError
from ..core.ledger import Ledger
from ..core.results import SURVEY, Result, loaded_results


class Workspace(QObject):
    results_changed = pyqtSignal()
    opened = pyqtSignal(Result)
    released = pyqtSignal(Result, bool)
    """A survey takes edits again, and whether it was updated meanwhile."""
    model_offered = pyqtSignal(str)

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self.canvas = canvas
        self._ledgers: dict[Result, Ledger] = {}
        self._watched: set[str] = set()
        # Layers come and go one by one, and the tabs need to hear only of the end state.
        self._settled = QTimer(self, singleShot=True, timeout=self._take_stock)
        QgsProject.instance().layersAdded.connect(self._settle)
        QgsProject.instance().layersRemoved.connect(self._settle)
        self._settle()

    def open(self, path: Path) -> Result:
        result = Result.at(path)
        result.load()
        if result.kind == SURVEY:
            result.load_imagery()
        self.show_only(result)
        outline = result.layer("footprint" if result.kind == SURVEY else "changes")
        self.zoom_to(outline.extent(), outline.crs(), 1.05)
        self._take_stock()
        self.opened.emit(result)
        return result

    def show_only(self, chosen: Result) -> None:
        """Results of one road lie on top of each other, so draw one at a time."""
        root = QgsProject.instance().layerTreeRoot()
        for result in sorted(loaded_results(), key=lambda result: result == chosen):
            for node in filter(None, map(root.findLayer, result.layers().values())):
                if node.parent() is not root:
                    node.parent().setItemVisibilityChecked(result == chosen)
                    node.parent().setExpanded(result == chosen)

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

    def hold_stale(self, results: Sequence[Result]) -> list[Result]:
        """The surveys whose totals lag behind their edits. New edits to them wait for `release`."""
        ledgers = [self.ledger(result) for result in results if result.kind == SURVEY]
        for ledger in ledgers:
            name = ledger.survey.path.name
            if ledger.is_held:
                raise PluginError(f"{name} is being updated. Try again when that has finished.")
            if any(layer.isModified() for layer in ledger.survey.layers().values()):
                raise PluginError(f"{name} has layer edits that are not saved. Save or discard them first.")
            ledger.save()
        stale = [ledger for ledger in ledgers if ledger.is_stale]
        for ledger in stale:
            ledger.is_held = True
            ledger.close()
        return [ledger.survey for ledger in stale]

    def release(self, held: Sequence[Result], updated: Sequence[Result]) -> None:
        for survey in held:
            self._ledgers[survey].is_held = False
            if survey in updated:
                self._ledgers[survey].set_stale(False)
                survey.reload()
            self.released.emit(survey, survey in updated)

    def shut_down(self) -> None:
        QgsProject.instance().layersAdded.disconnect(self._settle)
        QgsProject.instance().layersRemoved.disconnect(self._settle)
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
        self.results_changed.emit()
