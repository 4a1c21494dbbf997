"""The crack graph while it is being built: paths over a table of points, in grid pixels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from crackgis.geometry import Points, Ragged, ranges
from crackgis.graph.tracing import join_paths

_FOLLOWED_POINTS = 40
_JUNCTION_STROKES = 4


@dataclass(frozen=True)
class SkeletonGraph:
    """A node is a point at which a path ends. End 2b is the start of branch b, and end 2b + 1 its finish."""

    points: Points
    """Column + row * 1j, with pixel centres at whole numbers. Too large to copy: nodes move in place."""
    strength: NDArray[np.uint8]
    """Each point's probability, out of 255."""
    stroke: NDArray[np.float32]
    """The width in pixels of the band that was thinned to each point."""
    paths: Ragged

    @property
    def ends(self) -> NDArray[np.intp]:
        """The point at each end."""
        return self.paths.ends

    @cached_property
    def end_nodes(self) -> NDArray[np.intp]:
        """The node at each end, numbered without gaps."""
        return np.unique(self.ends, return_inverse=True)[1]

    @cached_property
    def degrees(self) -> NDArray[np.intp]:
        """How many branches meet at each branch's start and finish (branches x 2)."""
        return np.bincount(self.end_nodes)[self.end_nodes].reshape(-1, 2)

    @cached_property
    def lengths(self) -> NDArray[np.float64]:
        """Rough lengths in pixels, for telling short branches from long ones. They are never reported."""
        lengths = self.paths.sizes.astype(float) - 1
        is_short = lengths <= _FOLLOWED_POINTS
        lengths[is_short] = self.paths.select(is_short).lengths(self.points)
        return lengths

    @cached_property
    def end_strokes(self) -> NDArray[np.float32]:
        """The wider of the strokes at each branch's two ends."""
        return np.maximum(self.stroke[self.paths.first], self.stroke[self.paths.last])

    def peaks(self) -> NDArray[np.uint8]:
        return self.paths.reduce(np.maximum, self.strength[self.paths.values])

    def means(self, per_point: NDArray) -> NDArray[np.float64]:
        return self.paths.reduce(np.add, per_point[self.paths.values].astype(np.float32)) / self.paths.sizes

    def cracks(self) -> NDArray[np.int32]:
        """The connected crack that each branch belongs to."""
        return components(self.end_nodes.reshape(-1, 2))[self.end_nodes[::2]]

    def inwards(self, ends: NDArray[np.intp], steps: NDArray[np.floating] | int) -> Points:
        """The point so many steps along its branch from each end, stopping at the far end."""
        branch, is_finish = np.divmod(ends, 2)
        span = self.paths.sizes[branch] - 1
        along = np.minimum(steps, span).astype(np.intp)
        position = self.paths.offsets[branch] + np.where(is_finish, span - along, along)
        return self.points[self.paths.values[position]]

    def without(self, branches: NDArray[np.bool_]) -> Self:
        return replace(self, paths=join_paths(self.paths, ~branches)) if branches.any() else self

    def straightened(self, ends: NDArray[np.intp], counts: NDArray[np.intp]) -> Self:
        """Run straight from the node at each of these ends, past so many of its branch's points."""
        paths, (branch, is_finish) = self.paths, np.divmod(ends, 2)
        beside_node = np.where(is_finish, paths.offsets[branch + 1] - 2, paths.offsets[branch] + 1)
        passed = np.unique(ranges(beside_node, counts, 1 - 2 * is_finish))
        offsets = paths.offsets - np.searchsorted(passed, paths.offsets)
        return replace(self, paths=Ragged(np.delete(paths.values, passed), offsets)) if len(passed) else self

    def linked(self, pairs: NDArray[np.intp]) -> Self:
        """Add a straight link between each pair of points, splitting any branch that one lands on."""
        paths = self.paths
        is_linked = np.zeros(len(self.points), bool)
        is_linked[pairs] = True
        is_linked[self.ends] = False
        cuts = np.flatnonzero(is_linked[paths.values])
        # A cut point is doubled, to end one path and start the next. The links follow all the paths.
        positions = np.append(cuts, np.full(pairs.size, len(paths.values)))
        values = np.insert(paths.values, positions, np.append(paths.values[cuts], pairs))
        offsets = [
            paths.offsets + np.searchsorted(cuts, paths.offsets),
            cuts + np.arange(len(cuts)) + 1,
            len(values) - 2 * np.arange(len(pairs)),
        ]
        return replace(self, paths=join_paths(Ragged(values, np.sort(np.concatenate(offsets)))))

    def contracted(self, branches: NDArray[np.bool_]) -> Self:
        """Contract these branches. The nodes that they joined become one, at their middle.

        Where so many join up that they reach further than any junction, they are fine cracking, and stay.
        """
        if not branches.any():
            return self
        nodes, pairs = np.unique(self.ends.reshape(-1, 2)[branches], return_inverse=True)
        group = components(pairs.reshape(-1, 2))
        _, first, members = np.unique(group, return_index=True, return_counts=True)
        survivors = nodes[first]
        middles = np.zeros(len(survivors), complex)
        np.add.at(middles, group, self.points[nodes])
        middles /= members
        is_far = np.abs(self.points[nodes] - middles[group]) > _JUNCTION_STROKES * (self.stroke[nodes] + 2)
        if is_far.any():
            compact = branches.copy()
            compact[branches] = ~np.isin(group[pairs.ravel()[::2]], group[is_far])
            return self.contracted(compact)
        self.points[survivors] = middles
        paths = self.paths.select(~branches)
        ends = np.append(paths.offsets[:-1], paths.offsets[1:] - 1)
        ends = ends[np.isin(paths.values[ends], nodes)]
        paths.values[ends] = survivors[group[np.searchsorted(nodes, paths.values[ends])]]
        return replace(self, paths=join_paths(paths))


def components(pairs: NDArray[np.intp]) -> NDArray[np.int32]:
    """Label the vertices 0 to `pairs.max()` by the connected part that they are in."""
    size = int(pairs.max(initial=-1)) + 1
    links = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(size, size))
    return connected_components(links, directed=False)[1]
