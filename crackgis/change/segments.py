"""Cracks cut into short straight segments, the unit in which surveys are registered and compared.

All coordinates are in ground metres.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crackgis.geometry import Points, Shapes, as_points, as_xy, contains
from crackgis.geometry.neighbours import cell_keys, kd_tree
from crackgis.graph.skeleton_graph import components

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

SEGMENT_M = 0.02
_COLLINEAR_M = 1e-4
_PARALLEL = np.cos(np.radians(45))


def grid_cells(points: Points, size_m: float) -> tuple[Indices, Points]:
    """Number the occupied cells of a square grid. Returns each point's cell, and each cell's centroid."""
    _, cell, counts = np.unique(cell_keys(points, size_m), return_inverse=True, return_counts=True)
    return cell, as_points(np.column_stack([np.bincount(cell, part) / counts for part in as_xy(points).T]))


class Nearest(NamedTuple):
    segment: Indices
    gap: Floats
    """Infinite where no segment is in reach."""
    across: Floats
    """The part of the gap that lies to the segment's left."""
    beyond: Floats
    """The part that lies past its end."""
    parallel: Mask

    def runs_along(self, reach_m: Floats | float) -> Mask:
        return (self.gap <= reach_m) & self.parallel


@dataclass(frozen=True)
class Segments:
    """The segments of a line follow one another, in its order."""

    start: Points
    end: Points
    line: Indices
    length: Floats
    """As surveyed: moving the segments does not alter it."""

    @classmethod
    def of_lines(cls, lines: Shapes) -> Self:
        xy, line = shapely.get_coordinates(shapely.segmentize(lines, SEGMENT_M), return_index=True)
        vertices = as_points(xy)
        first = np.flatnonzero((np.diff(line) == 0) & (np.diff(vertices) != 0))
        start, end = vertices[first], vertices[first + 1]
        return cls(start, end, line[first], np.abs(end - start))

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, which: Mask | Indices) -> Self:
        return type(self)(self.start[which], self.end[which], self.line[which], self.length[which])

    def __add__(self, other: Self) -> Self:
        columns = ((each.start, each.end, each.line, each.length) for each in (self, other))
        return type(self)(*map(np.append, *columns))

    @cached_property
    def middle(self) -> Points:
        return (self.start + self.end) / 2

    @cached_property
    def heading(self) -> Points:
        return (self.end - self.start) / np.abs(self.end - self.start)

    @cached_property
    def tree(self) -> KDTree:
        return kd_tree(self.middle)

    def sample(self, most: int) -> Self:
        """An even sample, whose lengths still add up to the whole."""
        if len(self) <= most:
            return self
        ends = np.cumsum(self.length)
        share = ends[-1] / most
        sample = self[np.searchsorted(ends, (np.arange(most) + 0.5) * share)]
        return replace(sample, length=np.full(most, share))

    def around(self, point: complex, radius_m: float) -> Self:
        return self[np.array(self.tree.query_ball_point([point.real, point.imag], radius_m), np.intp)]

    def nearest(self, points: Points, headings: Points, reach_m: float) -> Nearest:
        """The segment nearest to each point, and whether it is parallel to that point's heading."""
        if not len(self):
            nothing = np.zeros(len(points))
            return Nearest(nothing.astype(np.intp), nothing + np.inf, nothing, nothing, nothing.astype(bool))
        distance, segment = self.tree.query(as_xy(points), distance_upper_bound=reach_m + SEGMENT_M / 2)
        segment = np.minimum(segment, len(self) - 1)
        to_local = self.heading[segment].conj()
        offset = (points - self.middle[segment]) * to_local
        beyond = np.maximum(np.abs(offset.real) - self.length[segment] / 2, 0)
        gap = np.where(np.isfinite(distance), np.hypot(beyond, offset.imag), np.inf)
        return Nearest(segment, gap, offset.imag, beyond, np.abs((headings * to_local).real) >= _PARALLEL)

    def connected_lengths(self, chosen: Mask, marked: Mask) -> Floats:
        """For each chosen segment, the length of its connected group, and how much of that is marked."""
        ends = np.column_stack([self.start[chosen], self.end[chosen]])
        vertex = np.unique(ends.ravel(), return_inverse=True)[1].reshape(-1, 2)
        group, length = components(vertex)[vertex[:, 0]], self.length[chosen]
        totals = np.zeros((2, len(self)))
        totals[:, chosen] = [np.bincount(group, part)[group] for part in (length, length * marked[chosen])]
        return totals

    def to_lines(self, row: Indices) -> Shapes:
        """A LineString for each row, numbered in order from 0, of segments that follow one another."""
        if not len(self):
            return np.empty(0, object)
        last = np.flatnonzero(np.diff(row, append=-1))
        vertices = np.insert(self.start, last + 1, self.end[last])
        lines = shapely.linestrings(as_xy(vertices), indices=np.insert(row, last + 1, row[last]))
        return shapely.simplify(lines, _COLLINEAR_M, preserve_topology=False)


@dataclass(frozen=True)
class CrackSet:
    """Cracks, and the area in which they were looked for."""

    segments: Segments
    footprint: shapely.Geometry

    def covers(self, points: Points) -> Mask:
        return contains(self.footprint, points)
