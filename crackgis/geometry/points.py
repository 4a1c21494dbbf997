"""Points and vectors as complex numbers, x + y * 1j. Multiplying by 1j turns a vector to its left."""

import numpy as np
import shapely
from numpy.typing import NDArray

Points = NDArray[np.complex128]


def as_points(xy: NDArray[np.number]) -> Points:
    return np.ascontiguousarray(xy, float).view(complex).ravel()


def as_xy(points: Points) -> NDArray[np.float64]:
    return np.ascontiguousarray(points, complex).view(float).reshape(-1, 2)


def unit(vectors: Points) -> Points:
    """Unit vectors. A zero vector stays zero."""
    return vectors / np.maximum(np.abs(vectors), 1e-9)


def dot(first: Points, second: Points) -> NDArray[np.float64]:
    return (first * second.conj()).real


def cross(first: Points, second: Points) -> NDArray[np.float64]:
    return (second * first.conj()).imag


def contains(area: shapely.Geometry | NDArray[np.object_], points: Points) -> NDArray[np.bool_]:
    shapely.prepare(area)
    return shapely.contains_xy(area, points.real, points.imag)
