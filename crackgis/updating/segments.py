"""Segments: the parts of a branch between which its origin or its review state changes.

A table of them has the columns of `EDITS`, a user's own branch columns, `is_new`, and `geometry` in
metres. The segments of one original line share a `source_id`, and stay in their order along it.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Lines, Points, Shapes, as_points, as_xy
from crackgis.store.survey_schema import BRANCHES, EDITS

SLIVER_M = 1e-3
LINESTRING = shapely.GeometryType.LINESTRING


def shapes_of(table: pd.DataFrame) -> Shapes:
    return table["geometry"].to_numpy(object)


def own_columns(segments: pd.DataFrame) -> list[str]:
    return [name for name in segments if name not in (*EDITS.fields, *BRANCHES.fields, "is_new", "geometry")]


def last_id(*ids: pd.Series) -> int:
    return int(np.nanmax([0, *(each.max() for each in ids)]))


def concat_in_order(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True).sort_values("source_id", kind="stable", ignore_index=True)


def exploded(table: pd.DataFrame, shapes: Shapes) -> pd.DataFrame:
    """A row for each line in each row's new shape."""
    parts, row = shapely.get_parts(shapes, return_index=True)
    is_line = (shapely.get_type_id(parts) == LINESTRING) & (shapely.length(parts) > 0)
    return table.iloc[row[is_line]].assign(geometry=parts[is_line]).reset_index(drop=True)


def cut(table: pd.DataFrame, cuts: Mapping[int, list[complex]]) -> pd.DataFrame:
    """Split rows at points on or beside them. The halves end exactly at those points."""
    shapes = shapes_of(table).copy()
    for row, points in cuts.items():
        shapes[row] = _split(shapes[row], np.unique(points))
    return exploded(table, shapes)


def _split(line: shapely.LineString, points: Points) -> shapely.MultiLineString:
    path = Lines.of(np.array([line]))
    vertices, along = path.vertices, path.chainage - path.chainage[0]
    at = shapely.line_locate_point(line, shapely.points(as_xy(points)))
    wanted = (at > 0) & (at < along[-1]) & ~np.isin(points, path.ends)
    order = np.argsort(at[wanted])
    stops = np.concatenate([[0], at[wanted][order], along[-1:]])
    ends = np.concatenate([vertices[:1], points[wanted][order], vertices[-1:]])
    halves = []
    for start, stop, first, last in zip(stops, stops[1:], ends, ends[1:], strict=False):
        between = vertices[(along > start) & (along < stop) & (vertices != first) & (vertices != last)]
        halves.append(as_xy(np.concatenate([[first], between, [last]])))
    return shapely.MultiLineString(halves)


def intersection_points(line: shapely.Geometry, other: shapely.Geometry) -> Points:
    return as_points(shapely.get_coordinates(line & other))


def intersects_any(shapes: Shapes, others: Shapes) -> NDArray[np.bool_]:
    return np.isin(np.arange(len(shapes)), shapely.STRtree(shapes).query(others, predicate="intersects")[1])


def midpoints_in(table: pd.DataFrame, polygons: Shapes) -> NDArray[np.bool_]:
    return intersects_any(shapely.line_interpolate_point(shapes_of(table), 0.5, normalized=True), polygons)
