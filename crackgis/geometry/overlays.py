"""Overlays of polygons, and the cleaning that their results need."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

Shapes = NDArray[np.object_]

_FINEST_M, _THINNEST_M = 1e-6, 1e-4


def polygons_of(shapes: Any) -> Shapes:
    """The polygons in the result of an overlay, without any lines and points."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.area(parts) > 0]


def tidied(shapes: Any) -> Shapes:
    """The polygons of an overlay in metres, without the slivers and spikes that a projection would tangle."""
    parts = polygons_of(shapely.set_precision(shapely.set_precision(polygons_of(shapes), _FINEST_M), 0))
    return parts[shapely.area(parts) > _THINNEST_M * shapely.length(parts)]


def without(shapes: Shapes, polygons: Shapes, *, earlier_only: bool = False) -> Shapes:
    """Each shape, less the polygons that it meets, or only those with a lower index than its own."""
    shapes = shapes.copy()
    shape, polygon = shapely.STRtree(polygons).query(shapes)
    if earlier_only:
        shape, polygon = shape[polygon < shape], polygon[polygon < shape]
    for number, met in zip(
        np.unique(shape), np.split(polygon, np.flatnonzero(np.diff(shape)) + 1), strict=False
    ):
        shapes[number] -= shapely.disjoint_subset_union_all(polygons[met])
    return shapes
