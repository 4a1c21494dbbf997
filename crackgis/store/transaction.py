"""A GeoPackage's layers, read and replaced in one SQLite transaction.

GDAL commits each layer by itself, so a failure would leave half an update, and swapping in a new file would
pull it from under QGIS. Rows travel as SQLite's own values, so a user's columns keep their types.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyproj
import shapely

from crackgis.errors import CrackgisError
from crackgis.files.seal import quoted
from crackgis.store.blobs import HEADER, decode, encode
from crackgis.store.geopackage import BOOLEAN, INTEGER, REAL, TEXT, Layer, add_styles, existing_file

FID = "rowid"
"""The name of an index that holds feature ids."""

_SQL_TYPES = {INTEGER: "INTEGER", REAL: "REAL", TEXT: "TEXT", BOOLEAN: "BOOLEAN"}
_MULTI = {"MultiPolygon": shapely.multipolygons, "MultiLineString": shapely.multilinestrings}
_WAIT_SECONDS = 3.0


class Transaction:
    """Every layer is written in the CRS of `reference`."""

    def __init__(self, database: sqlite3.Connection, reference: Layer) -> None:
        self.database, self.run = database, database.execute
        self.srs_id = self.geometry_column(reference).get("srs_id")
        # The spatial index's triggers call these, on geometry that `replace` has encoded.
        database.create_function("ST_IsEmpty", 1, lambda _: False, deterministic=True)
        for place, name in enumerate(("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"), 4):
            database.create_function(
                name, 1, lambda blob, at=place: HEADER.unpack_from(blob)[at], deterministic=True
            )

    def geometry_column(self, layer: Layer) -> dict:
        """The layer's row of `gpkg_geometry_columns`; empty if it has none."""
        query = "SELECT * FROM gpkg_geometry_columns WHERE lower(table_name) = ?"
        return dict(self.run(query, [layer.name]).fetchone() or {})

    def has(self, layer: Layer) -> bool:
        return bool(self.geometry_column(layer)) and layer.is_in(self.database)

    def crs(self, layer: Layer) -> pyproj.CRS | None:
        query = "SELECT * FROM gpkg_spatial_ref_sys WHERE srs_id = :srs_id AND srs_id > 0"
        row = dict(self.run(query, self.geometry_column(layer)).fetchone() or {})
        for column in ("definition_12_063", "definition"):
            with suppress(pyproj.exceptions.CRSError):
                return pyproj.CRS.from_wkt(row.get(column) or "undefined")
        return None

    def columns(self, layer: Layer) -> dict[str, str]:
        """Every column but the feature id and the geometry, with its SQL type."""
        query = "SELECT name, type FROM pragma_table_info(?) WHERE NOT pk AND name != ?"
        return dict(map(tuple, self.run(query, [layer.name, self._geometry_name(layer)])))

    def own_columns(self, layer: Layer) -> dict[str, str]:
        """The columns that a user has added."""
        return {name: kind for name, kind in self.columns(layer).items() if name not in layer.fields}

    def read(self, layer: Layer) -> pd.DataFrame:
        """By feature id: numbers and booleans as floats, the rest as stored, and a flat `geometry`."""
        names = [FID, self._geometry_name(layer), *self.columns(layer)]
        query = f"SELECT {', '.join(map(quoted, names))} FROM {layer.name} ORDER BY rowid"
        rows = list(map(tuple, self.run(query))) if self.has(layer) else []
        stored = pd.DataFrame(rows, columns=names, dtype=object).astype({FID: int}).set_index(FID)
        table = stored.reindex(columns=[*layer.fields, *self.own_columns(layer)]).astype(object)
        for name, kind in layer.fields.items():
            if kind != TEXT:
                table[name] = pd.to_numeric(table[name], errors="coerce").astype(float)
        return table.assign(geometry=decode(stored[names[1]]))

    def replace(self, layer: Layer, table: pd.DataFrame, own: Mapping[str, str] | None = None) -> None:
        """Make these the layer's rows. A missing layer or field is added, and so are the `own` columns."""
        if not self.is_as_defined(layer):
            self._define(layer)
        present = self.columns(layer)
        for name, kind in (_sql_types(layer) | dict(own or {})).items():
            if name not in present:
                self.run(f"ALTER TABLE {layer.name} ADD COLUMN {quoted(name)} {kind}")
        shapes = table["geometry"].to_numpy(object)
        if multi := _MULTI.get(str(layer.geometry_type)):
            parts, row = shapely.get_parts(shapes, return_index=True)
            shapes = shapely.empty(len(shapes))
            multi(parts, indices=row, out=shapes)
        fids = table.index.tolist() if table.index.name == FID else range(1, len(table) + 1)
        names = [name for name in self.columns(layer) if name in table]
        values = [table[name].astype(object).where(table[name].notna(), None).tolist() for name in names]
        listed = ", ".join(map(quoted, [self._geometry_name(layer), *names]))
        self.run(f"DELETE FROM {layer.name}")
        self.database.executemany(
            f"INSERT INTO {layer.name} (rowid, {listed}) VALUES (?, ?{', ?' * len(names)})",
            zip(fids, encode(shapes, self.srs_id), *values, strict=True),
        )
        self.run(
            """UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?,
               last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?""",
            (*(shapely.total_bounds(shapes).tolist() if len(shapes) else [None] * 4), layer.name),
        )

    def is_as_defined(self, layer: Layer) -> bool:
        """Whether the table has the layer's name, flat geometry type and CRS, and no mistyped field."""
        types = _sql_types(layer)
        is_typed = all(types.get(name, kind) == kind for name, kind in self.columns(layer).items())
        return is_typed and self.geometry_column(layer) == self._defined_geometry_column(layer)

    def _define(self, layer: Layer) -> None:
        """Make the layer's table afresh and empty, keeping a user's columns and any indexes and triggers."""
        name, row = layer.name, self._defined_geometry_column(layer)
        (key,) = self.run("SELECT name FROM pragma_table_info(?) WHERE pk", [name]).fetchone() or ("fid",)
        columns = {key: "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"}
        columns |= (
            {row["column_name"]: row["geometry_type_name"]} | _sql_types(layer) | self.own_columns(layer)
        )
        query = "SELECT sql FROM sqlite_master WHERE lower(tbl_name) = ? AND type != 'table' AND sql NOT NULL"
        attached = self.run(query, [name]).fetchall()
        if self.geometry_column(layer):
            self.run(f"DELETE FROM {name}")  # Its triggers empty the spatial index.
            self.run(f"DROP TABLE {name}")
        self.run(f"CREATE TABLE {name} ({', '.join(f'{quoted(n)} {kind}' for n, kind in columns.items())})")
        for (statement,) in attached:
            self.run(statement)
        for statement in (
            "UPDATE gpkg_contents SET table_name = :table_name, srs_id = :srs_id"
            " WHERE lower(table_name) = :table_name",
            "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, srs_id)"
            " VALUES (:table_name, 'features', :srs_id)",
            "DELETE FROM gpkg_geometry_columns WHERE lower(table_name) = :table_name",
            f"INSERT INTO gpkg_geometry_columns ({', '.join(row)}) VALUES (:{', :'.join(row)})",
            "DELETE FROM gpkg_extensions WHERE table_name = :table_name"
            " AND extension_name LIKE 'gpkg_geom_%'",
        ):
            self.run(statement, row)
        add_styles(self.database, [layer])
        self.run(
            "UPDATE layer_styles SET f_geometry_column = :column_name WHERE f_table_name = :table_name", row
        )

    def _geometry_name(self, layer: Layer) -> str:
        return self.geometry_column(layer).get("column_name", "geom")

    def _defined_geometry_column(self, layer: Layer) -> dict:
        names = {"table_name": layer.name, "column_name": self._geometry_name(layer)}
        return names | {
            "geometry_type_name": str(layer.geometry_type).upper(),
            "srs_id": self.srs_id,
            "z": 0,
            "m": 0,
        }


@contextmanager
def transaction(path: Path, reference: Layer) -> Iterator[Transaction]:
    """No one else can write until it ends, so no edit is lost between reading and replacing."""
    try:
        address = existing_file(path)
        with closing(sqlite3.connect(address, uri=True, timeout=_WAIT_SECONDS)) as database, database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA cache_size = -200000")
            database.execute("BEGIN IMMEDIATE")
            yield Transaction(database, reference)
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
