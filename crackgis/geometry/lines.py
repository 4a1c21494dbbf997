"""Many lines as flat arrays, so that no step loops over branches."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.geometry.affine import AffineApproximation
from crackgis.geometry.overlays import Shapes
from crackgis.geometry.points import Points, as_points
from crackgis.geometry.ragged import Ragged, ranges


class Chords(NamedTuple):
    """Straight steps along lines."""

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
    def of(cls, shapes: Shapes, approximation: AffineApproximation | None = None) -> Self:
        """From LineStrings in metres, or in the CRS of `approximation`."""
        xy = shapely.get_coordinates(shapes)
        vertices = approximation.points(xy) if approximation else as_points(xy)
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
        return self.vertices[self.rows.ends]

    def at(self, line: NDArray[np.intp], distance: NDArray[np.float64]) -> Points:
        if not len(line):
            return self.vertices[:0]
        return np.interp(self.chainage[self.rows.first][line] + distance, self.chainage, self.vertices)

    def stations(self, spacing: float) -> tuple[Points, NDArray[np.intp]]:
        """Points from end to end of each line, at most `spacing` apart, and the line of each."""
        lengths = self.lengths
        steps = (lengths / spacing).astype(np.intp) + 1
        line = np.repeat(np.arange(len(self)), steps + 1)
        number = ranges(np.zeros_like(steps), steps + 1)
        return self.at(line, number * (lengths / steps)[line]), line

    def chords(self, longest: float) -> Chords:
        points, line = self.stations(longest)
        start = np.flatnonzero(np.diff(line) == 0)
        return Chords((points[start] + points[start + 1]) / 2, points[start + 1] - points[start], line[start])
