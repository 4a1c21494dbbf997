"""Points as complex numbers, x + y * 1j."""

import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.geometry.overlays import Shapes
from crackgis.geometry.ragged import runs

Points = NDArray[np.complex128]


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


def as_points(xy: NDArray[np.float64]) -> Points:
    return np.ascontiguousarray(xy, float).view(complex).ravel()


def as_xy(points: Points) -> NDArray[np.float64]:
    return np.ascontiguousarray(points, complex).view(float).reshape(-1, 2)
