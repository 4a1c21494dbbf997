"""Valid polygons or lines, from whatever a layer holds."""

from typing import Literal

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Shapes

Kind = Literal["polygon", "line"]

_DIMENSIONS = {"line": 1, "polygon": 2}


def of_kind(layer: gpd.GeoDataFrame, kind: Kind) -> gpd.GeoDataFrame:
    """The rows that have parts of this kind, with those parts alone, in two dimensions."""
    parts, row = _parts(layer.geometry.to_numpy())
    wanted = (shapely.get_dimensions(parts) == _DIMENSIONS[kind]) & (shapely.length(parts) > 0)
    return _regrouped(layer, parts[wanted], row[wanted], kind)


def enclosed(layer: gpd.GeoDataFrame, *, is_drawing: bool) -> gpd.GeoDataFrame:
    """Closed lines as polygons.

    A drawing has other lines beside its outlines. Elsewhere all must close, because a roundabout among
    roads is no outline.
    """
    lines = of_kind(layer, "line")
    parts, row = _parts(shapely.line_merge(lines.geometry.to_numpy()))
    closed = shapely.is_closed(parts) & (shapely.get_num_coordinates(parts) > 3)
    closed &= is_drawing or bool(closed.all())
    areas = np.array([shapely.Polygon(part) for part in parts[closed]], object)
    return _regrouped(lines, areas, row[closed], "polygon")


def repaired(shapes: Shapes) -> Shapes:
    """Valid polygons. One that encloses nothing becomes empty."""
    shapes, invalid = shapes.copy(), ~shapely.is_valid(shapes)
    # "structure" joins overlapping parts, where the default would cut the overlap out.
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return shapes


def _parts(shapes: Shapes) -> tuple[Shapes, NDArray[np.intp]]:
    members, row = shapely.get_parts(shapely.force_2d(shapes), return_index=True)
    parts, member = shapely.get_parts(members, return_index=True)
    return parts, row[member]


def _regrouped(layer: gpd.GeoDataFrame, parts: Shapes, row: NDArray[np.intp], kind: Kind) -> gpd.GeoDataFrame:
    rows, first, number, counts = np.unique(row, return_index=True, return_inverse=True, return_counts=True)
    join = shapely.multipolygons if kind == "polygon" else shapely.multilinestrings
    shapes = np.where(counts == 1, parts[first], join(parts, indices=number)) if len(parts) else parts
    return layer.iloc[rows].set_geometry(shapes, crs=layer.crs)
