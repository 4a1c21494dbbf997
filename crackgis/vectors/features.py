"""The polygons or lines that a vector option names."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import geopandas as gpd
import pandas as pd
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from crackgis.errors import CrackgisError
from crackgis.vectors.folders import data_sets
from crackgis.vectors.layers import SourceLayer, layers_in
from crackgis.vectors.reprojection import reprojected
from crackgis.vectors.shapes import Kind, enclosed, of_kind, repaired
from crackgis.vectors.source import EVERY_LAYER, Source

OUTSIDE = "(outside)"
"""The `section_id` under which a survey totals the cracks that are in no section."""


def read_features(
    value: str | os.PathLike[str],
    crs: pyproj.CRS,
    kind: Kind,
    *,
    usual_layer: str = "",
    extent: shapely.Geometry | None = None,
) -> gpd.GeoDataFrame:
    """One layer's polygons or lines, in two dimensions and in `crs`. Rows keep their fields and their order.

    `value` is `FILE` or `FILE|layername=NAME`. With no name, the layer is `usual_layer` or else the only one
    that holds this kind. `extent` is the imagery's, and helps to place a file that has no CRS.
    A `fid` field becomes `source_fid`, because a GeoPackage reserves that name.
    """
    source, crs = Source.parse(value), pyproj.CRS.from_user_input(crs)
    with _opened(source.path) as layers:
        chosen = _chosen(layers, source, kind, usual_layer)
    features = pd.concat([reprojected(layer, crs, extent, source) for layer in chosen], ignore_index=True)
    if "section_id" in features:
        # Exported sections have a row for the ground outside them, and a trend's repeat for each interval.
        keys = features[["section_id"]].assign(shape=features.geometry.to_wkb())
        features = features[~keys["section_id"].isin([OUTSIDE]) & ~keys.duplicated()]
    if kind == "polygon":
        features = of_kind(features.set_geometry(repaired(features.geometry.to_numpy()), crs=crs), kind)
    if features.empty:
        raise _none_of_kind(source, kind)
    features = features.reset_index(drop=True)
    return features.rename(columns=lambda name: "source_fid" if name.lower() == "fid" else name)


@contextmanager
def _opened(path: Path) -> Iterator[list[SourceLayer]]:
    if not path.exists():
        raise CrackgisError(f"{path} does not exist. Check the path.")
    try:
        # The warnings are about Z, M and open rings, which are all put right.
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as scratch:
            found = [
                (file, layer) for file in data_sets(path, Path(scratch)) for layer in layers_in(file, path)
            ]
            names = [layer.name for _, layer in found]
            yield [
                layer._replace(name=f"{file.parent.name}/{file.name}/{layer.name}")
                if names.count(layer.name) > 1
                else layer
                for file, layer in found
            ]
    except UnicodeDecodeError as error:
        raise CrackgisError(f"The text in {path} is not in its stated encoding. Save it as UTF-8.") from error
    except OSError as error:
        raise CrackgisError(f"{path} cannot be read: {error.strerror or error}.") from error
    except (DataSourceError, DataLayerError, ParseError, ValueError) as error:
        raise CrackgisError(
            f"{path} cannot be read as vector data. Give a whole GeoPackage, Shapefile, GeoJSON, KML, DXF or "
            "CSV file. A Shapefile needs its .shx and .dbf beside it."
        ) from error


def _chosen(
    layers: list[SourceLayer], source: Source, kind: Kind, usual_layer: str
) -> list[gpd.GeoDataFrame]:
    names = ", ".join(layer.name for layer in layers)
    asked = _named(layers, source.layer or usual_layer)
    # QGIS shows the whole of a drawing as one layer, called entities.
    is_whole = source.layer == "entities" and any(layer.is_drawing for layer in layers)
    if source.layer and source.layer != EVERY_LAYER and not (asked or is_whole):
        raise CrackgisError(f"{source.path} has no layer {source.layer}. Its layers are: {names or 'none'}.")
    found = _holding(asked or layers, kind)
    if not found:
        error = _none_of_kind(Source(source.path, asked[0].name) if asked and layers[1:] else source, kind)
        raise CrackgisError(f"{error} Its layers are: {names}.") if layers[1:] else error
    if len(found) > 1 and source.layer != EVERY_LAYER:
        raise CrackgisError(
            f"{source.path} has {kind}s in {len(found)} layers: {', '.join(found)}. Choose one, as in "
            f'"{Source(source.path, next(iter(found)))}", or take them all with layername={EVERY_LAYER}.'
        )
    return list(found.values())


def _named(layers: list[SourceLayer], name: str) -> list[SourceLayer]:
    exact = [layer for layer in layers if layer.name == name]
    return exact or [layer for layer in layers if layer.name.lower() == name.lower()]


def _holding(layers: list[SourceLayer], kind: Kind) -> dict[str, gpd.GeoDataFrame]:
    """What each layer has of this kind, if anything."""
    read = [(layer, rows) for layer in layers if (rows := layer.read()) is not None]
    found = {layer.name: of_kind(rows, kind) for layer, rows in read}
    if kind == "polygon":
        has_polygons = any(map(len, found.values()))
        for layer, rows in read:
            if layer.is_drawing or not has_polygons:
                outlines = enclosed(rows, is_drawing=layer.is_drawing)
                found[layer.name] = _with_hatches(outlines, found[layer.name])
    return {name: rows for name, rows in found.items() if len(rows)}


def _with_hatches(outlines: gpd.GeoDataFrame, hatches: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A hatch that only fills an outline is the same area, not a second one."""
    filling, _ = outlines.sindex.query(hatches.representative_point(), predicate="within")
    return pd.concat([outlines, hatches.drop(hatches.index[filling])]).sort_index()


def _none_of_kind(source: Source, kind: Kind) -> CrackgisError:
    wanted = "polygons or closed lines" if kind == "polygon" else "lines"
    return CrackgisError(f"{source} holds no {kind}s. Give a layer of {wanted}.")
