"""The layers of a data set, with their fields as they were written."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio

from crackgis.errors import CrackgisError
from crackgis.files import vector_path
from crackgis.vectors.tables import crs_named, csv_rows, features_in
from crackgis.vectors.text import decoded

ROW_KEYS = ("fid", "objectid", "ogc_fid")
"""The names of keys that a format makes up. Such a key is read as `source_fid`."""

_OPEN_OPTIONS = {
    ".shp": {"ADJUST_TYPE": "YES"},  # or a field of 19 digits is read as a float
    ".geojson": {"DATE_AS_STRING": "YES"},
    ".json": {"DATE_AS_STRING": "YES"},
    ".gml": {"WRITE_GFS": "NO", "DOWNLOAD_SCHEMA": "NO"},
}


class SourceLayer(NamedTuple):
    name: str
    read: Callable[[], gpd.GeoDataFrame | None]
    """Gives None for a table with no shapes."""
    is_drawing: bool = False
    """From CAD, where an area is drawn as a closed line."""


def layers_in(path: Path, name: object) -> list[SourceLayer]:
    """`name` is what the user gave, for messages."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".psv", ".txt"):
        return [SourceLayer(path.stem, partial(_csv, path, name))]
    if suffix in (".parquet", ".geoparquet"):
        return [SourceLayer(path.stem, partial(_parquet, path))]
    if suffix == ".dxf":
        return _drawing_layers(path)
    listed = pyogrio.list_layers(vector_path(path))
    if suffix in (".xlsx", ".ods"):
        return [SourceLayer(sheet, partial(_sheet, path, sheet, name)) for sheet, _ in listed]
    return [SourceLayer(layer, partial(_with_gdal, path, layer, name)) for layer, shapes in listed if shapes]


def _csv(path: Path, name: object) -> gpd.GeoDataFrame:
    features = features_in(csv_rows(path, name), name)
    if features is None:
        raise CrackgisError(
            f"{name} has no column of shapes. Give each row its WKT, in quotes, "
            'such as "POLYGON ((0 0, 5 0, 5 3, 0 0))".'
        )
    if features.crs is None and (prj := path.with_suffix(".prj")).is_file():
        return features.set_crs(crs_named(decoded(prj.read_bytes(), prj), prj))
    return features


def _sheet(path: Path, sheet: str, name: object) -> gpd.GeoDataFrame | None:
    cells = pyogrio.read_dataframe(vector_path(path), layer=sheet, HEADERS="DISABLE", FIELD_TYPES="STRING")
    return features_in(cells.to_numpy(object, na_value="").tolist(), name)


def _parquet(path: Path) -> gpd.GeoDataFrame:
    features = gpd.read_parquet(path, to_pandas_kwargs={"integer_object_nulls": True})
    return features if features.geometry.name == "geometry" else features.rename_geometry("geometry")


def _drawing_layers(path: Path) -> list[SourceLayer]:
    """GDAL reads a drawing as one table, in which a field names each entity's CAD layer."""
    entities = pyogrio.read_dataframe(vector_path(path), force_2d=True, on_invalid="fix")
    entities = entities.loc[entities["PaperSpace"].ne(1), ["Layer", "geometry"]]
    return [SourceLayer(str(name), rows.copy, True) for name, rows in entities.groupby("Layer", dropna=False)]


def _with_gdal(path: Path, layer: str, name: object) -> gpd.GeoDataFrame:
    file, options = vector_path(path), {"layer": layer, **_OPEN_OPTIONS.get(path.suffix.lower(), {})}
    info = pyogrio.read_info(file, **options)
    features = pyogrio.read_dataframe(file, force_2d=True, on_invalid="fix", fid_as_index=True, **options)

    # Integers with a blank among them come as floats, which cannot hold a long id. Arrow keeps them whole,
    # but does not turn curves into lines, so it reads only these.
    integers = info["fields"][info["dtypes"] == "int64"]
    if rounded := [field for field in integers if features[field].dtype.kind == "f"]:
        _, exact = pyogrio.read_arrow(file, columns=rounded, read_geometry=False, **options)
        for field in rounded:
            features[field] = pd.array(exact[field].to_pylist(), "Int64")

    if info["driver"] == "ESRI Shapefile" and info["encoding"] != "UTF-8":
        features = _recoded(features, info["encoding"], name)
    if info["driver"] == "LIBKML" and features["Name"].notna().any():
        features = features.rename(columns={"id": "placemark"})  # made up by whatever wrote the file

    is_numbered = info["driver"] == "GeoJSON" and not np.array_equal(features.index, range(len(features)))
    key = info["fid_column"] or ("fid" if is_numbered else "")
    key = "fid" if key.lower() in ROW_KEYS else key
    if key and key.lower() not in features.columns.str.lower():
        features[key] = features.index
    return features.reset_index(drop=True)


def _recoded(features: gpd.GeoDataFrame, assumed: str, name: object) -> gpd.GeoDataFrame:
    """A Shapefile that does not declare its encoding is decoded like any other text."""
    for field in features.select_dtypes(["object", "string"]):
        cells = features[field].dropna()
        if not all(map(str.isascii, cells)):
            text = decoded("\n\n".join(cell.replace("\n", " ") for cell in cells).encode(assumed), name)
            features.loc[cells.index, field] = text.split("\n\n")
    return features
