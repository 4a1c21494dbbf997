"""The user's own vector files: an area of interest, sections or road centrelines."""

import warnings
from pathlib import Path
from typing import Literal

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from crackgis.errors import CrackgisError
from crackgis.outputs import StrPath, vector_path
from crackgis.raster.files import files_behind

Kind = Literal["polygon", "line"]

_DIMENSIONS = {"line": 1, "polygon": 2}
_LONGEST_EDGE_M = 50.0  # a straight edge in one CRS is a curve in another
_EARTH_RADIUS_M = 6.4e6


def read_features(path: StrPath, crs: pyproj.CRS, kind: Kind) -> geopandas.GeoDataFrame:
    """Every polygon, or every line, in a vector file: valid, two-dimensional and in `crs`.

    Rows keep their attributes and their order. A `fid` column becomes `source_fid`, because a GeoPackage
    reserves that name. A file with no CRS is taken to be in `crs`.
    """
    path, crs = Path(path), pyproj.CRS.from_user_input(crs)
    if not path.exists():
        raise CrackgisError(f"{path} does not exist; check the path")
    layers = [_of_kind(layer, kind) for layer in _layers(path)]
    layers = [_reprojected(layer, crs, path) for layer in layers if len(layer)]
    if not layers:
        raise CrackgisError(f"{path} holds no {kind}s; give a file of {kind}s")
    features = pd.concat(layers, ignore_index=True)
    return features.rename(columns=lambda name: "source_fid" if name.lower() == "fid" else name)


def _layers(path: Path) -> list[geopandas.GeoDataFrame]:
    """All layers, because KML makes one of each folder."""
    if path.is_file():
        files_behind(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # about Z, M and open rings, all put right here
            return [
                pyogrio.read_dataframe(vector_path(path), layer=name, force_2d=True, on_invalid="fix")
                for name, geometry_type in pyogrio.list_layers(vector_path(path))
                if geometry_type is not None
            ]
    except (DataSourceError, DataLayerError) as error:
        raise CrackgisError(
            f"{path} cannot be read as vector data; give a whole GeoPackage, Shapefile, GeoJSON or KML file"
        ) from error


def _of_kind(layer: geopandas.GeoDataFrame, kind: Kind) -> geopandas.GeoDataFrame:
    layer = layer.set_geometry([_parts_of_kind(shape, kind) for shape in layer.geometry], crs=layer.crs)
    return layer[layer.geometry.notna()]


def _parts_of_kind(shape: shapely.Geometry | None, kind: Kind) -> shapely.Geometry | None:
    # "structure" joins overlapping parts, where the default would cut the overlap out.
    valid = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.get_parts(valid))
    parts = parts[(shapely.get_dimensions(parts) == _DIMENSIONS[kind]) & ~shapely.is_empty(parts)]
    if len(parts) <= 1:
        return parts[0] if len(parts) else None
    return shapely.union_all(parts) if kind == "polygon" else shapely.multilinestrings(parts)


def _reprojected(layer: geopandas.GeoDataFrame, crs: pyproj.CRS, path: Path) -> geopandas.GeoDataFrame:
    if layer.crs is None or layer.crs.to_2d().equals(crs.to_2d(), ignore_axis_order=True):
        return layer.set_crs(crs, allow_override=True)
    if crs.geodetic_crs is None or layer.crs.geodetic_crs is None:
        # Nothing ties a site grid to the Earth. GeoJSON claims degrees even when it holds site coordinates.
        if layer.crs.is_projected:
            raise CrackgisError(
                f"{path} is in {layer.crs.name}, which has no known tie to {crs.name}; "
                "draw it in the imagery's own coordinates"
            )
        return layer.set_crs(crs, allow_override=True)
    if layer.crs.is_geographic and np.abs(layer.total_bounds).max() > 360:
        return layer.set_crs(crs, allow_override=True)  # GeoJSON of projected coordinates, with no CRS named

    unit_m = layer.crs.axis_info[0].unit_conversion_factor * (
        _EARTH_RADIUS_M if layer.crs.is_geographic else 1
    )
    step = np.maximum(_LONGEST_EDGE_M / unit_m, shapely.length(layer.geometry.to_numpy()) / 10_000)
    layer = layer.set_geometry(layer.segmentize(step)).to_crs(crs)
    if not np.isfinite(layer.total_bounds).all():
        raise CrackgisError(f"{path} lies outside the range of {crs.name}; check its coordinate system")
    return layer.set_geometry(layer.make_valid(method="structure", keep_collapsed=False))
