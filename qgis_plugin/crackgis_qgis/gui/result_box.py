"""Choosing among the results in the project, or opening another."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QSignalBlocker, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QToolButton, QWidget

from ..core import settings
from ..core.errors import PluginError
from ..core.results import Result, loaded_results
from .page import Page
from .widgets import GEOPACKAGES, narrow


class ResultBox(QWidget):
    changed = pyqtSignal()

    def __init__(self, page: Page, kind: str | None) -> None:
        super().__init__(page)
        self.current: Result | None = None
        self._kind = kind
        self._results: list[Result] = []
        self.combo = narrow(QComboBox())
        self.combo.currentIndexChanged.connect(lambda index: self.choose(self._results[index]))
        browse = QToolButton()
        browse.setIcon(QgsApplication.getThemeIcon("/mActionFileOpen.svg"))
        browse.setToolTip("Open a file made earlier")
        browse.clicked.connect(lambda: ask_to_open(page))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.combo)
        layout.addWidget(browse)
        page.workspace.results_changed.connect(self._refill)
        page.workspace.opened.connect(self.choose)

    def required(self) -> Result:
        if self.current is None:
            raise PluginError(
                "Process an orthomosaic first, or open an earlier result with the folder button."
            )
        return self.current

    def choose(self, result: Result | None) -> None:
        if result is not None and result not in self._results:
            return
        with QSignalBlocker(self.combo):
            self.combo.setCurrentIndex(self._results.index(result) if result else -1)
        if result != self.current:
            self.current = result
            self.changed.emit()

    def _refill(self) -> None:
        self._results = loaded_results(self._kind)
        with QSignalBlocker(self.combo):
            self.combo.clear()
            for index, result in enumerate(self._results):
                self.combo.addItem(result.path.name)
                self.combo.setItemData(index, str(result.path), Qt.ItemDataRole.ToolTipRole)
        self.choose(self.current if self.current in self._results else next(iter(self._results), None))


def ask_to_open(page: Page) -> None:
    names, _ = QFileDialog.getOpenFileNames(page, "Open", settings.recall("folder", ""), GEOPACKAGES)
    with page.explaining():
        for path in map(Path, names):
            settings.remember("folder", str(path.parent))
            page.workspace.open(path)
