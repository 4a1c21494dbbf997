"""Lines and points in a flat frame, as arrays of complex numbers, so that no step loops over branches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.graph.ragged import Ragged, runs
from crackgis.raster import Ground

Points = NDArray[np.complex128]
Shapes = NDArray[np.object_]

_FINEST_M, _THINNEST_M = 1e-6, 1e-4


class Plane:
    """The affine map that agrees with the ground at a survey's middle. Points are x + y * 1j, in metres.

    It is good for shapes and shares, and far quicker than `Ground`, which every reported measure comes from.
    """

    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self._centre = np.array(ground.centre)
        self._from_metres = ground.from_metres(np.eye(2)) - self._centre
        self._to_metres = np.linalg.inv(self._from_metres)

    def points(self, xy: NDArray[np.float64]) -> Points:
        # Not a matrix product, whose rounding can depend on a point's place in the array.
        east, north = self._to_metres @ [1, 1j]
        return (xy[:, 0] - self._centre[0]) * east + (xy[:, 1] - self._centre[1]) * north

    def coordinates(self, points: Points) -> NDArray[np.float64]:
        east, north = self._from_metres
        return np.outer(points.real, east) + np.outer(points.imag, north) + self._centre

    def project(self, shapes: Any) -> Any:
        return shapely.transform(shapes, lambda xy: as_xy(self.points(xy)))

    def unproject(self, shapes: Any) -> Any:
        return shapely.transform(shapes, lambda xy: self.coordinates(as_points(xy)))


class Chords(NamedTuple):
    middle: Points
    vector: Points
    line: NDArray[np.intp]

    def of_lines(self, wanted: NDArray[np.bool_]) -> "Chords":
        kept = wanted[self.line]
        return Chords(self.middle[kept], self.vector[kept], self.line[kept])


@dataclass(frozen=True)
class Lines:
    vertices: Points
    rows: Ragged
    chainage: NDArray[np.float64]
    """The distance to each vertex, along all the lines in turn."""

    @classmethod
    def of(cls, shapes: Shapes, plane: Plane | None = None) -> Self:
        """From LineStrings in metres, or in the CRS of `plane`."""
        xy = shapely.get_coordinates(shapes)
        vertices = plane.points(xy) if plane else as_points(xy)
        rows = Ragged.of_sizes(np.arange(len(xy)), shapely.get_num_coordinates(shapes))
        steps = np.abs(np.diff(vertices, prepend=0))
        steps[rows.first] = 1
        return cls(vertices, rows, np.cumsum(steps))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        return self.chainage[self.rows.last] - self.chainage[self.rows.first]

    @property
    def ends(self) -> Points:
        """End 2b is the start of line b, and end 2b + 1 its finish."""
        return self.vertices[np.column_stack([self.rows.first, self.rows.last]).ravel()]

    def at(self, line: NDArray[np.intp], distance: NDArray[np.float64]) -> Points:
        if not len(line):
            return self.vertices[:0]
        return np.interp(self.chainage[self.rows.first][line] + distance, self.chainage, self.vertices)

    def stations(self, spacing: float) -> tuple[Points, NDArray[np.intp]]:
        """Points from end to end of each line, at most `spacing` apart, and the line of each."""
        lengths = self.lengths
        steps = (lengths / spacing).astype(np.intp) + 1
        line = np.repeat(np.arange(len(self)), steps + 1)
        number = runs(np.zeros_like(steps), steps + 1, np.ones_like(steps))
        return self.at(line, number * (lengths / steps)[line]), line

    def chords(self, longest: float) -> Chords:
        points, line = self.stations(longest)
        start = np.flatnonzero(np.diff(line) == 0)
        return Chords((points[start] + points[start + 1]) / 2, points[start + 1] - points[start], line[start])


class PointIndex:
    """Points sorted into squares. It is built ten times sooner than a tree."""

    _ROW = 1 << 32

    def __init__(self, points: Points, square_m: float = 2.0) -> None:
        self.points, self._square_m = points, square_m
        keys = self._square(points.imag) * self._ROW + self._square(points.real)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def near(self, boxes: NDArray[np.floating]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Pairs of a box and a point that is in it or just outside it, in the boxes' order."""
        left, bottom, right, top = self._square(np.reshape(boxes, (-1, 4))).T
        box = np.repeat(np.arange(len(left)), top - bottom + 1)
        rows = runs(bottom, top - bottom + 1, np.ones_like(top)) * self._ROW
        starts, stops = np.searchsorted(self._keys, [rows + left[box], rows + right[box] + 1])
        return np.repeat(box, stops - starts), self._order[runs(starts, stops - starts, np.ones_like(starts))]

    def pairs(self, polygons: Shapes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each polygon with each point that it holds, in the polygons' order."""
        present = np.flatnonzero(~shapely.is_empty(polygons))
        box, point = self.near(shapely.bounds(polygons[present]))
        polygon, places = present[box], self.points[point]
        shapely.prepare(polygons)
        is_inside = shapely.contains_xy(polygons[polygon], places.real, places.imag)
        return polygon[is_inside], point[is_inside]

    def within(self, polygon: shapely.Geometry) -> NDArray[np.intp]:
        return self.pairs(np.array([polygon]))[1]

    def owners(self, polygons: Shapes) -> NDArray[np.intp]:
        """The first polygon that holds each point, or -1."""
        polygon, point = self.pairs(polygons)
        owner = np.full(len(self.points), -1)
        owner[point[::-1]] = polygon[::-1]  # the last to be assigned stays
        return owner

    def _square(self, metres: NDArray[np.floating]) -> NDArray[np.int64]:
        return np.floor(metres / self._square_m).astype(np.int64)


def near_edges(
    polygons: Shapes, points: Points, reach: float, step: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of a polygon and a point within `reach` of its edge, which is sampled every `step`. Some repeat.

    A buffer would tell the same, in a time that grows with the square of a ragged edge's vertices.
    """
    places = as_xy(points)
    if not len(places):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    frame = shapely.box(*(places.min(axis=0) - reach), *(places.max(axis=0) + reach))
    met = np.flatnonzero(shapely.intersects(shapely.envelope(polygons), frame))
    parts, polygon = shapely.get_parts(polygons[met], return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    stations, ring = Lines.of(rings).stations(step)
    boxes = np.hstack([as_xy(stations) - reach, as_xy(stations) + reach])
    station, point = PointIndex(points, reach).near(boxes)
    is_near = np.abs(stations[station] - points[point]) <= reach
    return met[polygon[part[ring[station[is_near]]]]], point[is_near]


def as_points(xy: NDArray[np.float64]) -> Points:
    return np.ascontiguousarray(xy, float).view(complex).ravel()


def as_xy(points: Points) -> NDArray[np.float64]:
    return np.ascontiguousarray(points, complex).view(float).reshape(-1, 2)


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
