"""Typed, styled layers in a GeoPackage. Surveys and trends are both stored through this."""

import sqlite3
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crackgis.errors import CrackgisError
from crackgis.files import StrPath, is_database, vector_path

INTEGER, REAL, TEXT, BOOLEAN = "Int64", "float64", "string", "boolean"

# GDAL before 3.7, and so QGIS 3.22, warns about version 1.4.
_GEOPACKAGE_VERSION = "1.3"
_GEOMETRY_COLUMN = "geom"

_STYLES_TABLE = """
    CREATE TABLE IF NOT EXISTS layer_styles (
        id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, f_table_catalog TEXT(256), f_table_schema TEXT(256),
        f_table_name TEXT(256), f_geometry_column TEXT(256), styleName TEXT(30), styleQML TEXT, styleSLD TEXT,
        useAsDefault BOOLEAN, description TEXT, owner TEXT(30), ui TEXT(30), update_time DATETIME
    )
"""


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    geometry_type: str | None
    fields: Mapping[str, str]
    """Each field's name and pandas type, in order."""
    style: str
    """The default style, as QGIS's QML."""
    is_optional: bool = False
    """A file may lack it, which means the same as having no rows."""
    least_fields: int = 0
    """A table of this name with fewer of these fields is the user's own, from before the layer existed."""

    def is_in(self, database: sqlite3.Connection) -> bool:
        columns = database.execute("SELECT lower(name) FROM pragma_table_info(?)", [self.name]).fetchall()
        return bool(columns) and sum(name in self.fields for (name,) in columns) >= self.least_fields

    def empty(self, crs: Any) -> gpd.GeoDataFrame:
        return self.conform(gpd.GeoDataFrame(geometry=[], crs=crs))

    def conform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with this layer's fields, typed and in order. Missing ones are null; others follow."""
        columns = [*self.fields, *frame.columns.difference(list(self.fields), sort=False)]
        return frame.reindex(columns=columns).astype(dict(self.fields))


def write_layers(path: Path, frames: Mapping[Layer, pd.DataFrame]) -> None:
    """Write each frame as its layer. Fields that it lacks are null, and any further columns follow them."""
    # GDAL quotes the whole statement that failed before it gives the cause.
    with _gdal_errors(lambda cause: OSError(cause.rpartition(" failed: ")[2])):
        for layer, frame in frames.items():
            pyogrio.write_dataframe(
                layer.conform(frame),
                vector_path(path, writing=True),
                layer=layer.name,
                driver="GPKG",
                geometry_type=layer.geometry_type,
                promote_to_multi=(layer.geometry_type or "").startswith("Multi"),
                use_arrow=True,
                dataset_options={"VERSION": _GEOPACKAGE_VERSION},
            )
    with connect(path, write=True) as database:
        _check_finished(database, frames)
        add_styles(database, frames)


def _check_finished(database: sqlite3.Connection, layers: Collection[Layer]) -> None:
    """GDAL makes an empty layer, and any layer's index, while closing the file, and hides a failure there."""
    wanted = {layer.name for layer in layers}
    wanted |= {f"rtree_{layer.name}_{_GEOMETRY_COLUMN}" for layer in layers if layer.geometry_type}
    if wanted - {name for (name,) in database.execute("SELECT name FROM sqlite_master")}:
        raise OSError("it was cut short, so the disk is probably full")


def add_styles(database: sqlite3.Connection, layers: Iterable[Layer]) -> None:
    """Give each layer its default style, unless it has one."""
    add_table(database, "layer_styles", _STYLES_TABLE)
    # QGIS ignores a style whose schema is null, or whose geometry column is not the real one.
    database.executemany(
        """INSERT INTO layer_styles (f_table_catalog, f_table_schema, f_table_name, f_geometry_column,
                                         styleName, styleQML, useAsDefault)
               SELECT '', '', :name, :geometry, 'crackgis', :style, 1
               WHERE NOT EXISTS (SELECT 1 FROM layer_styles WHERE f_table_name = :name)""",
        [
            {
                "name": layer.name,
                "geometry": _GEOMETRY_COLUMN if layer.geometry_type else "",
                "style": layer.style,
            }
            for layer in layers
        ],
    )


def read_layer(path: Path, layer: str, **options: Any) -> pd.DataFrame:
    """A layer as a GeoDataFrame, or a DataFrame if it has no geometry. Options are pyogrio's."""
    with _gdal_errors(lambda cause: CrackgisError(f"Cannot read the {layer} layer of {path}: {cause}")):
        return pyogrio.read_dataframe(vector_path(path), layer=layer, **options)


@contextmanager
def connect(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction on an existing GeoPackage, for what needs no geometry."""
    try:
        with closing(sqlite3.connect(existing_file(path), uri=True)) as database, database:
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.Error as error:
        if write:
            raise OSError(str(error)) from error
        raise CrackgisError(f"Cannot read {path} as a crackgis GeoPackage: {error}.") from error


def existing_file(path: Path) -> str:
    """An SQLite address that never creates the file. `as_uri` would make a network share's server a host."""
    return f"file:{quote(bytes(path), safe='')}?mode=rw"


def table_names(path: StrPath) -> set[str]:
    """The tables of a GeoPackage; none for any other file."""
    if not is_database(path):
        return set()
    with connect(Path(path)) as database:
        return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def add_table(database: sqlite3.Connection, name: str, definition: str) -> None:
    """Create a table without geometry, and register it so that GDAL and QGIS list it."""
    database.execute(definition)
    database.execute(
        "INSERT OR IGNORE INTO gpkg_contents (table_name, data_type, identifier) VALUES (?, 'attributes', ?)",
        (name, name),
    )


@contextmanager
def _gdal_errors(explain: Callable[[str], Exception]) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # The user chooses the file's name, whatever its suffix.
            warnings.filterwarnings("ignore", ".*extension", RuntimeWarning)
            yield
    except (DataSourceError, DataLayerError) as error:
        raise explain(" ".join(str(error).split())) from error
