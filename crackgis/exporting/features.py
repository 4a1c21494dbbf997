"""The GIS formats: GeoJSON, Shapefile, File Geodatabase and GeoParquet."""

import io
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from crackgis.exporting.tables import Tables
from crackgis.files import vector_path
from crackgis.store.short_names import short_names

_DBF_TEXT_BYTES = 254


def write_geojson(path: Path, tables: Tables) -> None:
    ((name, frame),) = tables.frames.items()
    text = io.BytesIO()
    # Nine decimals of a degree are 0.1 mm. GDAL's default of seven would move a crack by its own width.
    _write(text, tables, name, frame, driver="GeoJSON", RFC7946="YES", COORDINATE_PRECISION=9)
    path.write_bytes(text.getbuffer())


def write_shapefile(path: Path, tables: Tables) -> None:
    ((name, frame),) = tables.frames.items()
    for field in frame.select_dtypes(["string", "datetime", "datetimetz"]):
        text = frame[field].astype("string")
        cut = text.str.encode("utf-8").map(_fitted, na_action="ignore").astype("string")
        if (cut != text).any():
            tables.notes.append(f"Text in {field} is cut to a Shapefile's {_DBF_TEXT_BYTES} bytes.")
        frame = frame.assign(**{field: cut})
    frame = frame.rename(columns=short_names(frame.columns))
    _write(path, tables, name, frame, driver="ESRI Shapefile", layer_options={"2GB_LIMIT": "YES"})


def write_geodatabase(path: Path, tables: Tables) -> None:
    for name, frame in tables.each():
        # ArcGIS before Pro 3.2 has no 64-bit integers, and GDAL would write them as floats.
        small = [field for field in frame.select_dtypes("int64") if frame[field].abs().lt(2**31).all()]
        _write(path, tables, name, frame.astype(dict.fromkeys(small, "Int32")), driver="OpenFileGDB")


def write_parquet(path: Path, tables: Tables) -> None:
    (frame,) = tables.frames.values()
    frame.to_parquet(path, index=False)


def _fitted(text: bytes) -> str:
    return text[:_DBF_TEXT_BYTES].decode("utf-8", "ignore")


def _write(path: Path | io.BytesIO, tables: Tables, name: str, frame: pd.DataFrame, **options: Any) -> None:
    if isinstance(frame, gpd.GeoDataFrame):
        # An empty layer has no features to tell its type by.
        options["geometry_type"] = tables.geometry_type(name)
    target = vector_path(path) if isinstance(path, Path) else path
    try:
        pyogrio.write_dataframe(frame, target, layer=name, **options)
    except (DataSourceError, DataLayerError) as error:
        raise OSError(" ".join(str(error).split())) from error
    if isinstance(path, Path) and not _reads_back(path, name, frame):
        raise OSError("it came out incomplete. Check that the disk has room")


def _reads_back(path: Path, name: str, frame: pd.DataFrame) -> bool:
    """GDAL's Shapefile and geodatabase drivers say nothing when their last writes fail."""
    try:
        written = pyogrio.read_dataframe(path, layer=name if path.is_dir() else None)
        if path.is_dir() and name not in set(pyogrio.read_dataframe(path, layer="GDB_Items")["Name"]):
            return False
    except (DataSourceError, DataLayerError):
        return False
    return (written.shape, _shape_count(written)) == (frame.shape, _shape_count(frame))


def _shape_count(frame: pd.DataFrame) -> int:
    return int((frame.count_coordinates() > 0).sum()) if isinstance(frame, gpd.GeoDataFrame) else 0
