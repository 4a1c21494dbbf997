"""The engine's GeoPackages as groups of layers in the project."""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from qgis.core import QgsProject, QgsProviderRegistry, QgsVectorLayer

from .child import Watcher
from .errors import Cancelled, PluginError
from .inputs import file_of
from .locations import is_writable

SURVEY, TREND = "survey", "trend"

# Top to bottom, and whether each is drawn at first. Cracks and tracks repeat the lines above them.
_LAYERS = {
    SURVEY: {
        "review": True,
        "nodes": False,
        "branches": True,
        "cracks": False,
        "defects": True,
        "patterns": True,
        "sections": True,
        "footprint": True,
    },
    TREND: {"changes": True, "tracks": False, "sections": False, "intervals": True},
}
_OPTIONAL = ("defects",)
_TABLE_OF_KIND = {"survey": SURVEY, "surveys": TREND}
_KIND_PROPERTY = "crackgis/kind"
_SECONDS_TO_WAIT_FOR_A_LOCK = 0.1
_STEPS_BETWEEN_CHECKS = 10_000


@dataclass(frozen=True)
class Result:
    """A survey or a trend. It holds no layer, because the user may remove one at any time."""

    path: Path
    kind: str

    @classmethod
    def at(cls, path: Path) -> Result:
        path = path.resolve()
        for table in query(path, "SELECT name FROM sqlite_master"):
            if table["name"] in _TABLE_OF_KIND:
                return cls(path, _TABLE_OF_KIND[table["name"]])
        raise PluginError(f"{path.name} is not a crackgis survey or comparison.")

    def layers(self) -> dict[str, QgsVectorLayer]:
        """Those that are in the project, by table."""
        return {_table_of(layer): layer for layer in _our_layers() if file_of(layer) == self.path}

    def layer(self, table: str) -> QgsVectorLayer:
        """The project's layer, which is put back if the user removed it."""
        if table not in self.layers():
            self.load()
        return self.layers()[table]

    def unfiltered(self, table: str) -> QgsVectorLayer:
        """A layer outside the project, untouched by the user's filters."""
        layer = QgsVectorLayer(f"{self.path}|layername={table}", table.capitalize(), "ogr")
        if not layer.isValid():
            raise PluginError(f"Cannot open the {table} layer of {self.path}. Check that the file is there.")
        return layer

    def load(self) -> None:
        """Add whichever layers the project lacks, in one group. Their styles come from the file."""
        project, present = QgsProject.instance(), self.layers()
        root = project.layerTreeRoot()
        stored = {row["name"] for row in query(self.path, "SELECT name FROM sqlite_master")}
        tables = {
            table: drawn
            for table, drawn in _LAYERS[self.kind].items()
            if table in stored or table not in _OPTIONAL
        }
        missing = {table: self.unfiltered(table) for table in tables if table not in present}
        if not missing:
            return
        nodes = [root.findLayer(layer) for layer in present.values()]
        group = next((node.parent() for node in nodes if node is not None), None)
        if group is None:
            group = root.insertGroup(0, self.path.stem)
            group.setExpanded(False)
        for position, (table, drawn) in enumerate(tables.items()):
            if table in missing:
                missing[table].setCustomProperty(_KIND_PROPERTY, self.kind)
                project.addMapLayer(missing[table], addToLegend=False)
                node = group.insertLayer(min(position, len(group.children())), missing[table])
                node.setItemVisibilityChecked(drawn)
                node.setExpanded(table in ("branches", "changes"))

    def set_drawn(self, drawn: bool) -> None:
        root = QgsProject.instance().layerTreeRoot()
        nodes = [root.findLayer(layer) for layer in self.layers().values()]
        for group in {node.parent() for node in nodes if node is not None} - {root}:
            group.setItemVisibilityChecked(drawn)
            group.setExpanded(drawn)

    def reload(self) -> None:
        """Open the file afresh, to show what the engine has written.

        It is also needed after a first write. QGIS then puts the file in SQLite's WAL mode, which
        its own lock-free readers cannot follow: their extents and feature counts fail.
        """
        for layer in self.layers().values():
            layer.reload()
            layer.updateFields()
            layer.updateExtents()
            layer.triggerRepaint()

    def copy_to(self, path: Path, watcher: Watcher) -> Result:
        """For a background task. No part of a copy is left if it fails or is cancelled."""
        if path.exists():
            raise PluginError(f"{path.name} already exists. Choose another name.")
        if not is_writable(path.parent):
            raise PluginError(f"Cannot write in {path.parent}. Choose another folder.")
        try:
            query(self.path, "VACUUM INTO ?", str(path), stop=watcher.is_cancelled)
            if watcher.is_cancelled():
                raise Cancelled
        except (PluginError, Cancelled):
            path.unlink(missing_ok=True)
            raise
        return Result.at(path)

    def run(self) -> dict[str, Any]:
        """How a survey was made."""
        return query(self.path, "SELECT * FROM survey")[0]


def loaded_results(kind: str | None = None) -> list[Result]:
    kinds = {file_of(layer): layer.customProperty(_KIND_PROPERTY) for layer in _our_layers()}
    results = [
        Result(path, its_kind) for path, its_kind in kinds.items() if path and kind in (None, its_kind)
    ]
    return sorted(results, key=lambda result: result.path)


def query(
    path: Path, statement: str, *values: object, stop: Callable[[], bool] | None = None
) -> list[dict[str, Any]]:
    """Rows without geometry. Unlike QGIS, this gives up at once on a locked file."""
    try:
        # Not `as_uri`: on a Windows network drive that names a server, which SQLite refuses.
        address = f"file:{quote(bytes(path), safe='')}?mode=rw"
        with closing(sqlite3.connect(address, uri=True, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK)) as database:
            database.row_factory = sqlite3.Row
            database.set_progress_handler(stop, _STEPS_BETWEEN_CHECKS)
            return [dict(row) for row in database.execute(statement, values)]
    except sqlite3.Error as error:
        if "interrupted" in str(error):
            raise Cancelled from error
        if "is full" in str(error):
            raise PluginError("The disk is full. Make room, or choose another.") from error
        if "locked" in str(error):
            raise PluginError(f"{path.name} is locked by another program. Close it there.") from error
        if "readonly" in str(error):
            raise PluginError(f"{path.name} is read-only. Make it writable, or open a copy.") from error
        raise PluginError(f"Cannot use {path} as a crackgis result: {error}.") from error


def _our_layers() -> list[QgsVectorLayer]:
    layers = QgsProject.instance().mapLayers().values()
    return [layer for layer in layers if layer.customProperty(_KIND_PROPERTY) and layer.isValid()]


def _table_of(layer: QgsVectorLayer) -> str:
    return QgsProviderRegistry.instance().decodeUri("ogr", layer.source())["layerName"]
