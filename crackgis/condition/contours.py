"""The outlines of a picture's regions, measured all at once."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.geometry import Points, Ragged

# Trying eight angles overstates a square's side by a tenth at most.
_TURNS = np.exp(1j * np.linspace(0, np.pi, 16, endpoint=False)).astype(np.complex64)


@dataclass(frozen=True)
class Contours:
    """Each runs through the centres of a region's outermost pixels. Holes are left out."""

    vertices: NDArray[np.int32]
    rows: Ragged
    area: NDArray[np.float64]

    @classmethod
    def of(cls, mask: NDArray[np.bool_], largest_area: float) -> Self:
        found, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        vertices = np.concatenate([np.empty((0, 1, 2), np.int32), *found])[:, 0]
        rows = Ragged.of_sizes(np.arange(len(vertices)), np.fromiter(map(len, found), np.intp))
        previous = rows.values - 1
        previous[rows.first] = rows.last
        x, y = vertices.T
        area = rows.reduce(np.add, x * y[previous] - y * x[previous]) / 2
        return cls(vertices, rows, area).select((area >= 0) & (area <= largest_area))

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, wanted: NDArray[np.bool_]) -> Self:
        sizes = self.rows.sizes[wanted]
        vertices = self.vertices.compress(np.repeat(wanted, self.rows.sizes), axis=0)
        return type(self)(vertices, Ragged.of_sizes(np.arange(len(vertices)), sizes), self.area[wanted])

    def each(self) -> list[NDArray[np.int32]]:
        offsets = self.rows.offsets.tolist()
        return [self.vertices[start:stop] for start, stop in pairwise(offsets)]

    def keep_within(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return self.rows.reduce(np.logical_and, mask[self.vertices[:, 1], self.vertices[:, 0]])

    def reach_edge(self, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        x, y = self.vertices.T
        return self.rows.reduce(
            np.logical_or, (x == 0) | (y == 0) | (x == shape[1] - 1) | (y == shape[0] - 1)
        )

    def boxes(self) -> tuple[Points, NDArray[np.float32], NDArray[np.float32]]:
        """The middle, length and breadth of the tightest rectangle around each."""
        x, y = self.vertices.T.astype(np.float32)
        along = _TURNS.real[:, None] * x + _TURNS.imag[:, None] * y
        low, high = (end.reduceat(along, self.rows.offsets[:-1], axis=1) for end in (np.minimum, np.maximum))
        sides, middles = (each.reshape(2, len(_TURNS) // 2, -1) for each in (high - low, (high + low) / 2))
        best, row = (sides[0] + sides[1]).argmin(axis=0), np.arange(len(self))
        (a, b), (u, v) = sides[:, best, row], middles[:, best, row]
        return ((u + 1j * v) * _TURNS[best]).astype(complex), np.maximum(a, b), np.minimum(a, b)
