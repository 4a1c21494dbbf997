"""Putting a survey's orthomosaic under the other layers. It may be hundreds of tiles."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsLayerTreeGroup, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QObject, QTimer

_SECONDS_A_TURN = 0.03


class ImageryLoader(QObject):
    """Only the main thread may add layers, so it adds a few at a time and handles events in between."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.waiting: dict[Path, str | None] = {}
        """Each file, and the name of the group that it goes in."""
        self._next_turn = QTimer(self, singleShot=True, timeout=self._take_turn)

    def add(self, paths: Sequence[Path], title: str) -> None:
        if paths:
            self.waiting.update(dict.fromkeys(paths, f"{title} imagery" if len(paths) > 1 else None))
            self._take_turn()

    def stop(self) -> None:
        self._next_turn.stop()
        self.waiting.clear()

    def _take_turn(self) -> None:
        deadline = time.monotonic() + _SECONDS_A_TURN
        while self.waiting and time.monotonic() < deadline:
            path = next(iter(self.waiting))
            title = self.waiting.pop(path)
            layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), path.stem), addToLegend=False)
            if layer is None:
                continue
            root = QgsProject.instance().layerTreeRoot()
            node = _group(title).addLayer(layer) if title else root.insertLayer(len(root.findGroups()), layer)
            node.setExpanded(False)
        if self.waiting:
            self._next_turn.start()


def _group(title: str) -> QgsLayerTreeGroup:
    root = QgsProject.instance().layerTreeRoot()
    group = root.findGroup(title)
    if group is None:
        group = root.insertGroup(len(root.findGroups()), title)
        group.setExpanded(False)
    return group
