"""Overlays of polygons, and the cleaning that their results need."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.geometry.points import Points, as_xy, contains

Shapes = NDArray[np.object_]

_FINEST_M, _THINNEST_M = 1e-6, 1e-4


def polygons_of(shapes: Any) -> Shapes:
    """The polygons in the result of an overlay, without any lines and points."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.area(parts) > 0]


def without_slivers(shapes: Any) -> Shapes:
    """The polygons of an overlay in metres, without the slivers and spikes that a projection would tangle."""
    parts = polygons_of(shapely.set_precision(shapely.set_precision(polygons_of(shapes), _FINEST_M), 0))
    return parts[shapely.area(parts) > _THINNEST_M * shapely.length(parts)]


def subtract(shapes: Shapes, polygons: Shapes, *, earlier_only: bool = False) -> Shapes:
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


def shares_within(
    polygons: Shapes, shapes: Shapes
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Each polygon and shape that meet, and the share of the shape's length or area that lies inside."""
    shapely.prepare(polygons)
    polygon, shape = shapely.STRtree(shapes).query(polygons)
    # Prepared tests are far quicker than overlays, so only what crosses an edge is cut.
    is_inside = shapely.contains_properly(polygons[polygon], shapes[shape])
    meets = is_inside.copy()
    meets[~is_inside] = shapely.intersects(polygons[polygon[~is_inside]], shapes[shape[~is_inside]])
    polygon, shape, crosses = polygon[meets], shape[meets], ~is_inside[meets]
    whole = shapes[shape[crosses]]
    both = np.array([shapely.intersection(polygons[polygon[crosses]], whole), whole])
    part, size = np.where(shapely.get_dimensions(whole) == 2, shapely.area(both), shapely.length(both))
    share = np.ones(len(shape))
    share[crosses] = part / size
    return polygon, shape, share


def containing_polygon(polygons: Shapes, points: Points) -> NDArray[np.intp]:
    """The first polygon that contains each point, or -1."""
    point, polygon = shapely.STRtree(polygons).query(shapely.points(as_xy(points)))
    is_inside = contains(polygons[polygon], points[point])
    first = np.full(len(points), len(polygons))
    np.minimum.at(first, point[is_inside], polygon[is_inside])
    return np.where(first < len(polygons), first, -1)
