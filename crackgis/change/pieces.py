"""Cracks cut into short straight pieces, the unit in which surveys are aligned and compared.

A place is a complex number, east + north * 1j, in ground metres.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from crackgis.geometry import as_points, as_xy
from crackgis.graph.skeleton_graph import components

Places = NDArray[np.complex128]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

PIECE_M = 0.02
_COLLINEAR_M = 1e-4
_PARALLEL = np.cos(np.radians(45))


def tree_of(places: Places) -> KDTree:
    return KDTree(as_xy(places), 32, compact_nodes=False, balanced_tree=False)


def within(area: shapely.Geometry, places: Places) -> Mask:
    shapely.prepare(area)
    return shapely.contains_xy(area, places.real, places.imag)


def cells_of(places: Places, size_m: float) -> tuple[Indices, Places]:
    """Number the occupied squares of a grid. Returns each place's square, and each square's mean place."""
    columns, rows = np.floor(as_xy(places) / size_m).astype(np.int64).T
    _, cell, counts = np.unique((columns << 32) + rows, return_inverse=True, return_counts=True)
    return cell, as_points(np.column_stack([np.bincount(cell, part) / counts for part in as_xy(places).T]))


def pooling(places: Places, sigma_m: float) -> sparse.coo_array:
    """The matrix that sums a value at each place over its neighbours, with Gaussian weights."""
    tree = tree_of(places)
    pairs = tree.sparse_distance_matrix(tree, 2.5 * sigma_m, output_type="ndarray")
    weights = np.exp(-0.5 * (pairs["v"] / sigma_m) ** 2)
    return sparse.coo_array((weights, (pairs["i"], pairs["j"])), shape=(len(places), len(places)))


class Nearest(NamedTuple):
    piece: Indices
    gap: Floats
    """Infinite where no piece is in reach."""
    across: Floats
    """The part of the gap that lies to the piece's left."""
    beyond: Floats
    """The part that lies past its end."""
    parallel: Mask


@dataclass(frozen=True)
class Pieces:
    """The pieces of a line follow one another, in its order."""

    start: Places
    end: Places
    line: Indices
    length: Floats
    """As surveyed: moving the pieces does not alter it."""

    @classmethod
    def of_lines(cls, lines: NDArray[np.object_]) -> Self:
        xy, line = shapely.get_coordinates(shapely.segmentize(lines, PIECE_M), return_index=True)
        vertices = as_points(xy)
        first = np.flatnonzero((np.diff(line) == 0) & (np.diff(vertices) != 0))
        start, end = vertices[first], vertices[first + 1]
        return cls(start, end, line[first], np.abs(end - start))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([part.start for part in parts]),
            np.concatenate([part.end for part in parts]),
            np.concatenate([part.line for part in parts]),
            np.concatenate([part.length for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.line)

    def __getitem__(self, which: Mask | Indices) -> Self:
        return type(self)(self.start[which], self.end[which], self.line[which], self.length[which])

    @cached_property
    def middle(self) -> Places:
        return (self.start + self.end) / 2

    @cached_property
    def heading(self) -> Places:
        return (self.end - self.start) / np.abs(self.end - self.start)

    @cached_property
    def tree(self) -> KDTree:
        return tree_of(self.middle)

    def thinned(self, most: int) -> Self:
        """An even sample, whose lengths still add up to the whole."""
        if len(self) <= most:
            return self
        ends = np.cumsum(self.length)
        share = ends[-1] / most
        sample = self[np.searchsorted(ends, (np.arange(most) + 0.5) * share)]
        return replace(sample, length=np.full(most, share))

    def around(self, place: complex, radius_m: float) -> Self:
        return self[np.array(self.tree.query_ball_point([place.real, place.imag], radius_m), np.intp)]

    def nearest(self, places: Places, headings: Places, reach_m: float) -> Nearest:
        """The piece nearest to each place, and whether it runs the same way as that place's heading."""
        if not len(self):
            nothing = np.zeros(len(places))
            return Nearest(nothing.astype(np.intp), nothing + np.inf, nothing, nothing, nothing.astype(bool))
        distance, piece = self.tree.query(as_xy(places), distance_upper_bound=reach_m + PIECE_M / 2)
        piece = np.minimum(piece, len(self) - 1)
        turn = self.heading[piece].conj()
        offset = (places - self.middle[piece]) * turn
        beyond = np.maximum(np.abs(offset.real) - self.length[piece] / 2, 0)
        gap = np.where(np.isfinite(distance), np.hypot(beyond, offset.imag), np.inf)
        return Nearest(piece, gap, offset.imag, beyond, np.abs((headings * turn).real) >= _PARALLEL)

    def stretch_lengths(self, chosen: Mask, marked: Mask) -> Floats:
        """For each piece, the length of its stretch, and the marked length in it. Zero if it is not chosen.

        A stretch is a connected group of chosen pieces, which may run through junctions.
        """
        ends = np.column_stack([self.start[chosen], self.end[chosen]])
        vertex = np.unique(ends.ravel(), return_inverse=True)[1].reshape(-1, 2)
        stretch, length = components(vertex)[vertex[:, 0]], self.length[chosen]
        totals = np.zeros((2, len(self)))
        totals[:, chosen] = [
            np.bincount(stretch, part)[stretch] for part in (length, length * marked[chosen])
        ]
        return totals

    def drawn(self, run: Indices) -> NDArray[np.object_]:
        """A LineString for each run of pieces that follow one another. Runs are numbered in order, from 0."""
        if not len(self):
            return np.empty(0, object)
        after = np.flatnonzero(np.diff(run, append=-1)) + 1
        vertices, run = (
            np.insert(self.start, after, self.end[after - 1]),
            np.insert(run, after, run[after - 1]),
        )
        lines = shapely.linestrings(as_xy(vertices), indices=run)
        return shapely.simplify(lines, _COLLINEAR_M, preserve_topology=False)
