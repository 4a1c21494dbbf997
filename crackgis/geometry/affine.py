"""Affine maps: of shapes, and between a CRS and metres."""

from typing import Any

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from crackgis.geometry.points import Points, as_points, as_xy
from crackgis.geometry.projection import LocalProjection


class AffineApproximation:
    """The affine map into metres that agrees with a local projection at its centre.

    It is good for shapes and shares, and is far quicker than the projection, which gives every measure.
    """

    def __init__(self, projection: LocalProjection) -> None:
        self.projection = projection
        self._centre = np.array(projection.centre)
        self._from_metres = projection.from_metres(np.eye(2)) - self._centre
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


def transformed(shapes: Any, transform: Affine) -> Any:
    """A geometry, or an array of them."""
    return shapely.transform(shapes, lambda xy: np.column_stack(transform @ (xy[:, 0], xy[:, 1])))
