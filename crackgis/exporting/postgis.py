"""Loading a result into PostGIS, in one transaction, in place of any earlier load of the same result.

Each layer is one table, shared by every result in the schema. `dataset_id` says whose a row is.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import geopandas as gpd
import pandas as pd
import psycopg
import pyproj
import shapely
from psycopg.sql import SQL, Identifier

from crackgis.errors import CrackgisError
from crackgis.exporting.address import Address
from crackgis.exporting.tables import WGS84, Tables, crs_of, is_on_earth, reprojected
from crackgis.store import Survey
from crackgis.store.trend import Trend

_OURS = "Loaded by crackgis export."
_OWN_COLUMNS = ("fid", "dataset_id", "geom")
_TYPES = {"b": "boolean", "i": "bigint", "u": "bigint", "f": "double precision", "M": "timestamptz"}
_LOCAL_SRID = 0
_CONNECT_TIMEOUT_S = "15"
_LOCK = int.from_bytes(b"crackgis")

_DATASET_COLUMNS = """dataset_id text PRIMARY KEY, kind text NOT NULL, file text NOT NULL,
    units text NOT NULL, srid integer NOT NULL, loaded_at timestamptz NOT NULL"""
_LAYER_COLUMNS = """fid bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    dataset_id text NOT NULL REFERENCES {datasets} ON DELETE CASCADE"""


def load(address: Address, schema: str, tables: Tables, crs: pyproj.CRS | None) -> pyproj.CRS:
    """Load the tables, whose geometry is still in the result's own CRS. Returns the CRS it is stored in."""
    result = tables.result
    with _transaction(address) as connection:
        database = _Database(connection, schema)
        srid = database.srid_for(tables, crs)
        stored = pyproj.CRS.from_epsg(srid) if srid else None
        dataset = dataset_id(result)
        again = database.register(dataset, tables, srid)
        for name, frame in tables.each():
            has_geometry = isinstance(frame, gpd.GeoDataFrame)
            geometry_type = tables.geometry_type(name).replace(" ", "") if has_geometry else None
            table = f"trend_{name}" if isinstance(result, Trend) else name
            database.replace_rows(table, dataset, reprojected(frame, stored), geometry_type, srid)
    replaced = ", in place of its earlier load" if again else ""
    tables.notes.append(f"Loaded into the schema {schema} as dataset_id {dataset}{replaced}.")
    return stored or crs_of(result)


def dataset_id(result: Survey | Trend) -> str:
    """What a result is still known by after it is renamed, moved or updated."""
    if isinstance(result, Survey):
        return result.run.settings["survey_id"]
    return hashlib.sha256(json.dumps(sorted(result.surveys["survey_id"])).encode()).hexdigest()[:16]


@contextmanager
def _transaction(address: Address) -> Iterator[psycopg.Connection]:
    defaults: dict[str, Any] = {
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_TIMEOUT_S),
        "client_encoding": "UTF8",
        "fallback_application_name": "crackgis",
    }
    # Not chained, because psycopg's exception carries the connection, and the connection its password.
    try:
        connection = psycopg.connect(**defaults | address.parameters)
    except psycopg.Error as error:
        raise CrackgisError(
            f"Cannot connect to {address}: {_cause(error)}. Check the address and the password."
        ) from None
    try:
        with connection:
            yield connection
    except psycopg.Error as error:
        advice = ""
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            advice = " Ask the database's owner to allow it, or give a --schema that you may write to."
        raise CrackgisError(f"Nothing was loaded into {address}: {_cause(error)}.{advice}") from None


def _cause(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error)).splitlines()[0].strip(" .")


class _Database:
    """One schema, inside the transaction."""

    def __init__(self, connection: psycopg.Connection, schema: str) -> None:
        self._connection, self._schema = connection, schema
        # Two loads at once would both try to create the same tables.
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        connection.execute("CREATE EXTENSION IF NOT EXISTS postgis")
        # PostGIS may live in a schema that is not on the user's path.
        connection.execute(
            "SELECT set_config('search_path', extnamespace::regnamespace::text, true) "
            "FROM pg_extension WHERE extname = 'postgis'"
        )
        # IF NOT EXISTS would ask for the right to create a schema even where it exists.
        if not connection.execute("SELECT FROM pg_namespace WHERE nspname = %s::name", [schema]).rowcount:
            self._run("CREATE SCHEMA {}", Identifier(schema))
        if not self._columns("datasets"):
            self._create("datasets", _DATASET_COLUMNS)

    def srid_for(self, tables: Tables, asked: pyproj.CRS | None) -> int:
        """The first load fixes a schema's units and CRS, so that its tables add up and overlay."""
        if asked and asked.to_epsg() is None:
            raise CrackgisError("PostGIS knows coordinate systems by number. Give --dst-crs as EPSG:NUMBER.")
        on_earth = is_on_earth(crs_of(tables.result))
        wanted = (asked or WGS84).to_epsg() if on_earth or asked else _LOCAL_SRID
        first = self._run("SELECT units, srid FROM {datasets} LIMIT 1")
        units, srid = first.fetchone() or (tables.units.system, wanted)
        holds = f"The schema {self._schema} holds"
        if units != tables.units.system:
            raise CrackgisError(f"{holds} {units} units. Pass --units {units}, or another --schema.")
        if (asked and srid != wanted) or on_earth == (srid == _LOCAL_SRID):
            raise CrackgisError(
                f"{holds} geometry in {_srid_name(srid)}, and this is in {_srid_name(wanted)}. "
                "Give it another --schema."
            )
        return srid

    def register(self, dataset: str, tables: Tables, srid: int) -> bool:
        """Whether it had been loaded before."""
        file = tables.result.path.name
        update = "UPDATE {datasets} SET file = {}, loaded_at = now() WHERE dataset_id = {}"
        if self._run(update, file, dataset).rowcount:
            return True
        row = dataset, tables.result.KIND, file, tables.units.system, srid
        self._run("INSERT INTO {datasets} VALUES ({}, {}, {}, {}, {}, now())", *row)
        return False

    def replace_rows(
        self, name: str, dataset: str, frame: pd.DataFrame, geometry_type: str | None, srid: int
    ) -> None:
        rows = pd.DataFrame(frame.drop(columns="geometry", errors="ignore"))
        rows = rows.rename(columns={column: f"source_{column}" for column in _OWN_COLUMNS})
        types = {column: _TYPES.get(dtype.kind, "text") for column, dtype in rows.dtypes.items()}
        if geometry_type:
            types["geom"] = f"geometry({geometry_type}, {srid})"
            shapes = shapely.set_srid(frame.geometry.to_numpy(), srid)
            rows["geom"] = shapely.to_wkb(shapes, hex=True, include_srid=True)

        table, known = Identifier(self._schema, name), self._columns(name)
        if not known:
            self._create(name, _LAYER_COLUMNS)
            self._run("CREATE INDEX ON {} (dataset_id)", table)
        for column in (column for column in types if column not in known):
            self._run("ALTER TABLE {} ADD COLUMN {} {}", table, Identifier(column), SQL(types[column]))
            if column == "geom":
                self._run("CREATE INDEX ON {} USING gist (geom)", table)
        self._run("DELETE FROM {} WHERE dataset_id = {}", table, dataset)
        columns = SQL(", ").join(map(Identifier, ["dataset_id", *rows]))
        with self._connection.cursor().copy(SQL("COPY {} ({}) FROM STDIN").format(table, columns)) as copy:
            for row in rows.to_numpy(object, na_value=None).tolist():
                copy.write_row([dataset, *row])

    def _run(self, statement: str, *parts: Any) -> psycopg.Cursor:
        """psycopg quotes each part that is not already SQL."""
        datasets = Identifier(self._schema, "datasets")
        return self._connection.execute(SQL(statement).format(*parts, datasets=datasets))

    def _create(self, name: str, columns: str) -> None:
        self._run("CREATE TABLE {} (" + columns + ")", Identifier(self._schema, name))
        self._run("COMMENT ON TABLE {} IS {}", Identifier(self._schema, name), _OURS)

    def _columns(self, name: str) -> set[str]:
        """The columns of one of our tables; none if it does not exist."""
        table = Identifier(self._schema, name).as_string(self._connection)
        found = self._connection.execute(
            "SELECT attname, obj_description(attrelid, 'pg_class') FROM pg_attribute "
            "WHERE attrelid = to_regclass(%s)",
            [table],
        ).fetchall()
        if any(comment != _OURS for _, comment in found):
            raise CrackgisError(f"The table {table} exists, and is not crackgis's. Give another --schema.")
        return {column for column, _ in found}


def _srid_name(srid: int | None) -> str:
    return f"EPSG:{srid}" if srid else "a local site grid"
