"""The road's direction, from its centrelines or from the sides of a long, narrow area."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crackgis.geometry import Lines, Points, Shapes, as_xy, polygons_of, unit

_LEAST_ELONGATION = 3.0
_LEAST_AGREEMENT = 0.4
_ROAD_STEP_M = 0.5
_NARROWEST_M = 1.0


@dataclass(frozen=True)
class Axis:
    """A heading is a unit vector with its angle doubled, so opposites are equal."""

    samples: Points
    headings: Points
    reach_m: NDArray[np.float64]

    @classmethod
    def of_roads(cls, centrelines: Shapes, reach_m: NDArray[np.float64]) -> Self:
        chords = Lines.of(centrelines).chords(_ROAD_STEP_M)
        return cls(chords.middle, unit(chords.vector) ** 2, reach_m[chords.line])

    @classmethod
    def of_outline(cls, area: shapely.Geometry) -> Self:
        """From the sides of those parts that are long and narrow, straight or not."""
        none = (np.empty(0, complex), np.empty(0, complex), np.empty(0))
        samples = [_along_sides(part) for part in polygons_of(area)]
        return cls(*map(np.concatenate, zip(none, *filter(None, samples), strict=True)))

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(as_xy(self.samples))

    def at(self, points: Points) -> Points:
        """The heading at each point, or 0 where there is none."""
        if not len(self.samples) or not len(points):
            return np.zeros_like(points)
        distance, nearest = self._tree.query(as_xy(points))
        return self.headings[nearest] * (distance <= self.reach_m[nearest])


def _along_sides(part: shapely.Polygon) -> tuple[Points, Points, NDArray[np.float64]] | None:
    if part.area < _LEAST_ELONGATION * _NARROWEST_M**2:
        return None
    # Small holes are parked cars and gaps in the imagery. A large one is the inside of a ring road.
    holes = [ring for ring in part.interiors if shapely.Polygon(ring).area > part.area / 4]
    solid = shapely.Polygon(part.exterior, holes)
    width = 2 * shapely.maximum_inscribed_circle(solid, np.sqrt(solid.area) / 500).length
    if solid.area < 0.99 * _LEAST_ELONGATION * width**2 or width < _NARROWEST_M:
        return None
    chords = Lines.of(shapely.get_rings(solid.simplify(width / 20))).chords(width / 8)
    headings = unit(chords.vector) ** 2
    tree = KDTree(as_xy(chords.middle))
    pairs = tree.sparse_distance_matrix(tree, 1.5 * width, output_type="ndarray")
    # The two sides outvote an end. At a crossing or a right-angled corner nothing wins.
    total = np.zeros_like(headings)
    np.add.at(total, pairs["i"], headings[pairs["j"]])
    agrees = np.abs(total) >= _LEAST_AGREEMENT * np.bincount(pairs["i"])
    return chords.middle, unit(total) * agrees, np.full(len(total), width)
