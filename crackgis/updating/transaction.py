"""A GeoPackage's layers, read and replaced in one SQLite transaction.

GDAL commits each layer by itself, so a failure would leave half an update, and swapping in a new file would
pull it from under QGIS. Rows travel as SQLite's own values, so a user's columns keep their types.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyproj
import shapely

from crackgis.errors import CrackgisError
from crackgis.files.seal import quoted
from crackgis.store.geopackage import BOOLEAN, INTEGER, REAL, TEXT, Layer, add_styles, existing_file
from crackgis.updating.blobs import HEADER, decoded, encoded

_SQL_TYPES = {INTEGER: "INTEGER", REAL: "REAL", TEXT: "TEXT", BOOLEAN: "BOOLEAN"}
_GATHER = {"MultiPolygon": shapely.multipolygons, "MultiLineString": shapely.multilinestrings}
_WAIT_SECONDS = 3.0


class Transaction:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database
        # The spatial index's triggers call these, on geometry that `replace` has encoded.
        database.create_function("ST_IsEmpty", 1, lambda _: False, deterministic=True)
        for place, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"), 4):
            database.create_function(
                name, 1, lambda blob, at=place: HEADER.unpack_from(blob)[at], deterministic=True
            )

    def has(self, layer: Layer) -> bool:
        return self._geometry_column(layer) is not None

    def crs_id(self, layer: Layer) -> int | None:
        query = "SELECT srs_id FROM gpkg_geometry_columns WHERE lower(table_name) = ?"
        return next((srs_id for (srs_id,) in self.database.execute(query, (layer.name,))), None)

    def crs(self, layer: Layer) -> pyproj.CRS | None:
        query = "SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = ? AND srs_id > 0"
        row = dict(self.database.execute(query, (self.crs_id(layer),)).fetchone() or {})
        for column in ("definition_12_063", "definition"):
            with suppress(pyproj.exceptions.CRSError):
                return pyproj.CRS.from_wkt(row.get(column) or "undefined")
        return None

    def fids(self, layer: Layer) -> list[int]:
        return [fid for (fid,) in self.database.execute(f"SELECT rowid FROM {layer.name} ORDER BY rowid")]

    def first_text(self, layer: Layer, column: str) -> str | None:
        """The column's first value that is neither blank nor a number."""
        query = f"SELECT DISTINCT trim({column}) FROM {layer.name} WHERE typeof({column}) = 'text'"
        texts = pd.Series([text for (text,) in self.database.execute(query) if text], dtype=object)
        return next(iter(texts[pd.to_numeric(texts, errors="coerce").isna()]), None)

    def own_columns(self, layer: Layer) -> dict[str, str]:
        """The columns that a user has added, with their SQL types."""
        known = {*layer.fields, self._geometry_column(layer)}
        return {name: kind for name, kind in self.columns(layer).items() if name not in known}

    def read(self, layer: Layer) -> pd.DataFrame:
        """Numbers and booleans as floats, the rest as stored, and a flat `geometry`. No layer, no rows."""
        geometry = self._geometry_column(layer)
        own = list(self.own_columns(layer))
        names = list(self.columns(layer))
        query = f"SELECT {', '.join(map(quoted, names))} FROM {layer.name} ORDER BY rowid"
        rows = [tuple(row) for row in self.database.execute(query)] if geometry else []
        stored = pd.DataFrame(rows, columns=names, dtype=object)
        table = stored.reindex(columns=[*layer.fields, *own]).astype(object)
        for name, kind in layer.fields.items():
            if kind != TEXT:
                table[name] = pd.to_numeric(table[name], errors="coerce").astype(float)
        table["geometry"] = decoded(stored.get(geometry, []))
        return table

    def replace(
        self, layer: Layer, table: pd.DataFrame, crs_id: int | None, own: Mapping[str, str] | None = None
    ) -> None:
        """Make these the rows, with the index as fids. Adds the layer, or `own` columns, if missing."""
        if not self.has(layer):
            self._create(layer, crs_id)
        columns = _sql_types(layer) | dict(own or {})
        for name in [name for name in columns if name not in self.columns(layer)]:
            self.database.execute(f"ALTER TABLE {layer.name} ADD COLUMN {quoted(name)} {columns[name]}")
        shapes = table["geometry"].to_numpy(object)
        if gather := _GATHER.get(str(layer.geometry_type)):
            shapes = np.array(
                [
                    gather(list(shape.geoms) if hasattr(shape, "geoms") else [shape]) if shape else None
                    for shape in shapes
                ],
                object,
            )
        blobs = encoded(shapes, crs_id)
        names = [name for name in self.columns(layer) if name in table]
        values = [table[name].astype(object).where(table[name].notna(), None).tolist() for name in names]
        listed = ", ".join(map(quoted, [str(self._geometry_column(layer)), *names]))
        self.database.execute(f"DELETE FROM {layer.name}")
        self.database.executemany(
            f"INSERT INTO {layer.name} (rowid, {listed}) VALUES (?, ?{', ?' * len(names)})",
            zip(table.index.tolist(), blobs, *values, strict=True),
        )
        self.database.execute(
            """UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?,
               last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE lower(table_name) = ?""",
            (*(shapely.total_bounds(shapes).tolist() if len(shapes) else [None] * 4), layer.name),
        )

    def rename_column(self, layer: Layer, old: str, new: str) -> None:
        self.database.execute(f"ALTER TABLE {layer.name} RENAME COLUMN {quoted(old)} TO {quoted(new)}")

    def is_as_defined(self, layer: Layer, crs_id: int | None) -> bool:
        """Whether it has the layer's name, fields, types and flat geometry, in this CRS."""
        query = "SELECT table_name, geometry_type_name, srs_id, z, m FROM gpkg_geometry_columns"
        wanted = (layer.name, str(layer.geometry_type).upper(), crs_id, 0, 0)
        has_fields = _sql_types(layer).items() <= self.columns(layer).items()
        return has_fields and wanted in map(tuple, self.database.execute(query).fetchall())

    def redefine(self, layer: Layer, crs_id: int | None) -> None:
        """Empty the table and make it again as the layer is defined, with its own columns and its indexes."""
        run, name, kind = self.database.execute, layer.name, str(layer.geometry_type).upper()
        geometry = str(self._geometry_column(layer))
        (key,) = run("SELECT name FROM pragma_table_info(?) WHERE pk", (name,)).fetchone() or ("fid",)
        columns = {key: "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL", geometry: kind}
        columns |= _sql_types(layer) | self.own_columns(layer)
        attached = run(
            "SELECT sql FROM sqlite_master WHERE lower(tbl_name) = ? AND type != 'table' AND sql NOT NULL",
            (name,),
        ).fetchall()
        run(f"DELETE FROM {name}")
        run(f"DROP TABLE {name}")
        run(
            f"CREATE TABLE {name} ({', '.join(f'{quoted(column)} {sql}' for column, sql in columns.items())})"
        )
        for (statement,) in attached:
            run(statement)
        values = {"name": name, "crs": crs_id, "kind": kind, "geometry": geometry}
        own_row = "table_name = :name, srs_id = :crs WHERE lower(table_name) = :name"
        run(f"UPDATE gpkg_contents SET {own_row}", values)
        run(f"UPDATE gpkg_geometry_columns SET geometry_type_name = :kind, z = 0, m = 0, {own_row}", values)
        run(
            "DELETE FROM gpkg_extensions WHERE table_name = :name AND extension_name LIKE 'gpkg_geom_%'",
            values,
        )
        add_styles(self.database, [layer])
        run("UPDATE layer_styles SET f_geometry_column = :geometry WHERE f_table_name = :name", values)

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
        query = "SELECT column_name FROM gpkg_geometry_columns WHERE lower(table_name) = ?"
        return next((name for (name,) in self.database.execute(query, (layer.name,))), None)

    def columns(self, layer: Layer) -> dict[str, str]:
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


def _sql_types(layer: Layer) -> dict[str, str]:
    return {name: _SQL_TYPES[kind] for name, kind in layer.fields.items()}


def _explanation(error: sqlite3.Error) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return "another program has it locked. Save or close it there, then try again"
    if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return "it or its folder is read-only. Make them writable, or update a copy"
    return str(error)
