"""A GeoPackage's layers, read and replaced in one SQLite transaction.

GDAL commits each layer by itself, so a failure would leave half an update, and swapping in a new file would
pull it from under QGIS. Rows travel as SQLite's own values, so a user's columns keep their types.
"""

import sqlite3
import struct
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crackgis.errors import CrackgisError
from crackgis.survey.geopackage import BOOLEAN, INTEGER, REAL, TEXT, Layer, add_styles, existing_file

_SQL_TYPES = {INTEGER: "INTEGER", REAL: "REAL", TEXT: "TEXT", BOOLEAN: "BOOLEAN"}
_WAIT_SECONDS = 3.0

# Magic, version, flags, the CRS's id, then least and greatest x and y.
_HEADER = struct.Struct("<2sBBi4d")
_WITH_BOUNDS = 0b011
_BOUNDS_BYTES = (0, 32, 48, 48, 64)


class Transaction:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        # The spatial index's triggers call these, on geometry that `replace` has encoded.
        database.create_function("ST_IsEmpty", 1, lambda _: False, deterministic=True)
        for place, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"), 4):
            database.create_function(
                name, 1, lambda blob, at=place: _HEADER.unpack_from(blob)[at], deterministic=True
            )

    def has(self, layer: Layer) -> bool:
        return self._geometry_column(layer) is not None

    def crs_id(self, layer: Layer) -> int | None:
        query = "SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
        return next((srs_id for (srs_id,) in self.database.execute(query, (layer.name,))), None)

    def own_columns(self, layer: Layer) -> dict[str, str]:
        """The columns that a user has added, with their SQL types."""
        known = {*layer.fields, self._geometry_column(layer)}
        return {name: kind for name, kind in self._columns(layer).items() if name not in known}

    def read(self, layer: Layer) -> pd.DataFrame:
        """Numbers and booleans as floats, the rest as stored, and a flat `geometry`. No layer, no rows."""
        geometry = self._geometry_column(layer)
        own = list(self.own_columns(layer))
        names = list(self._columns(layer))
        query = f"SELECT {', '.join(map(_quoted, names))} FROM {layer.name} ORDER BY rowid"
        rows = [tuple(row) for row in self.database.execute(query)] if geometry else []
        stored = pd.DataFrame(rows, columns=names, dtype=object)
        table = stored.reindex(columns=[*layer.fields, *own]).astype(object)
        for name, kind in layer.fields.items():
            if kind != TEXT:
                table[name] = pd.to_numeric(table[name], errors="coerce").astype(float)
        wkb = [blob and blob[8 + _BOUNDS_BYTES[blob[3] >> 1 & 7] :] for blob in stored.get(geometry, [])]
        table["geometry"] = shapely.force_2d(shapely.from_wkb(np.array(wkb, object), on_invalid="ignore"))
        return table

    def replace(
        self, layer: Layer, table: pd.DataFrame, crs_id: int | None, own: Mapping[str, str] | None = None
    ) -> None:
        """Make these the rows, with the index as fids. Adds the layer, or `own` columns, if missing."""
        if not self.has(layer):
            self._create(layer, crs_id)
        columns = {name: _SQL_TYPES[kind] for name, kind in layer.fields.items()} | dict(own or {})
        for name in [name for name in columns if name not in self._columns(layer)]:
            self.database.execute(f"ALTER TABLE {layer.name} ADD COLUMN {_quoted(name)} {columns[name]}")
        shapes = table["geometry"].to_numpy(object)
        if layer.geometry_type == "MultiPolygon":
            shapes = np.array([shapely.multipolygons(shapely.get_parts(shape)) for shape in shapes], object)
        bounds = shapely.bounds(shapes)[:, [0, 2, 1, 3]].tolist()
        blobs = [
            _HEADER.pack(b"GP", 0, _WITH_BOUNDS, crs_id, *box) + wkb
            for box, wkb in zip(bounds, shapely.to_wkb(shapes, byte_order=1), strict=True)
        ]
        names = [name for name in self._columns(layer) if name in table]
        values = [table[name].astype(object).where(table[name].notna(), None).tolist() for name in names]
        listed = ", ".join(map(_quoted, [str(self._geometry_column(layer)), *names]))
        self.database.execute(f"DELETE FROM {layer.name}")
        self.database.executemany(
            f"INSERT INTO {layer.name} (rowid, {listed}) VALUES (?, ?{', ?' * len(names)})",
            zip(table.index.tolist(), blobs, *values, strict=True),
        )
        self.database.execute(
            """UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?,
               last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?""",
            (*(shapely.total_bounds(shapes).tolist() if len(shapes) else [None] * 4), layer.name),
        )

    def _create(self, layer: Layer, crs_id: int | None) -> None:
        kind = str(layer.geometry_type).upper()
        self.database.execute(
            f"CREATE TABLE {layer.name} (fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, geom {kind})"
        )
        self.database.execute(
            "INSERT INTO gpkg_contents (table_name, data_type, srs_id) VALUES (?, 'features', ?)",
            (layer.name, crs_id),
        )
        self.database.execute(
            "INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)", (layer.name, kind, crs_id)
        )
        add_styles(self.database, [layer])

    def _geometry_column(self, layer: Layer) -> str | None:
        query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
        return next((name for (name,) in self.database.execute(query, (layer.name,))), None)

    def _columns(self, layer: Layer) -> dict[str, str]:
        query = "SELECT name, type FROM pragma_table_info(?) WHERE NOT pk"
        return dict(map(tuple, self.database.execute(query, (layer.name,))))


@contextmanager
def transaction(path: Path) -> Iterator[Transaction]:
    """No one else can write until it ends, so no edit is lost between reading and replacing."""
    try:
        address = existing_file(path)
        with closing(sqlite3.connect(address, uri=True, timeout=_WAIT_SECONDS)) as database, database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA cache_size = -200000")
            database.execute("BEGIN IMMEDIATE")
            database.execute("UPDATE survey SET date = date")  # a read-only file says so now
            yield Transaction(database)
    except sqlite3.Error as error:
        raise CrackgisError(f"{path} is unchanged: {_explanation(error)}.") from error


def _explanation(error: sqlite3.Error) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return "another program has it locked. Save or close it there, then try again"
    if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return "it or its folder is read-only. Make them writable, or update a copy"
    return str(error)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
