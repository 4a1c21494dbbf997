"""Bridging small gaps at the tips of cracks."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crackgis.geometry import Points, as_xy, dot, unit
from crackgis.geometry.neighbours import cell_keys, kd_tree
from crackgis.graph.skeleton_graph import SkeletonGraph

_FACING_DEGREES = 50
_HEADING_POINTS = 8


def facing_pairs(tips: Points, headings: Points, reach: NDArray | float, degrees: float) -> NDArray[np.intp]:
    """Pairs of tips that are within each other's reach, and point at each other to within so many degrees."""
    reach = np.broadcast_to(reach, len(tips))
    pairs = kd_tree(tips).query_pairs(reach.max(initial=0), output_type="ndarray")
    first, second = pairs.T
    across = tips[second] - tips[first]
    facing = np.minimum(dot(unit(across), headings[first]), -dot(unit(across), headings[second]))
    return pairs[(np.abs(across) <= reach[pairs].min(axis=1)) & (facing >= np.cos(np.radians(degrees)))]


def bridge_gaps(graph: SkeletonGraph, gap: float) -> SkeletonGraph:
    """Continue each tip across a small gap: to a tip that faces it, or else to a branch just ahead."""
    ends = np.flatnonzero(graph.degrees.ravel() == 1)
    if not len(ends):
        return graph
    nodes = graph.ends[ends]
    tips = graph.points[nodes]
    headings = unit(tips - graph.inwards(ends, _HEADING_POINTS))
    reach = gap + np.minimum(graph.stroke[nodes], gap)
    facing = _mutually_nearest(facing_pairs(tips, headings, reach, _FACING_DEGREES), tips)

    free = np.delete(np.arange(len(tips)), facing.ravel())
    ahead = _points_ahead(graph, tips[free], headings[free], reach[free] * 0.75)
    to_branches = np.column_stack([nodes[free], ahead])[ahead >= 0]
    # Two tips that each land beside the other would otherwise close a sliver of a loop.
    twins = kd_tree(graph.points[to_branches].mean(axis=1)).query_pairs(gap / 2, output_type="ndarray")
    return graph.linked(np.concatenate([nodes[facing], np.delete(to_branches, twins[:, 1], axis=0)]))


def _mutually_nearest(pairs: NDArray[np.intp], tips: Points) -> NDArray[np.intp]:
    pairs = pairs[np.lexsort((*pairs.T, np.abs(tips[pairs[:, 0]] - tips[pairs[:, 1]])))]
    is_nearest = np.zeros(pairs.size, bool)
    is_nearest[np.unique(pairs, return_index=True)[1]] = True
    return pairs[is_nearest.reshape(-1, 2).all(axis=1)]


def _points_ahead(graph: SkeletonGraph, tips: Points, headings: Points, reach: NDArray) -> NDArray[np.intp]:
    """The centreline point nearest the middle of a disc just ahead of each tip, or -1 if it holds none."""
    radius = (reach - 1) / 2
    centres, largest = tips + headings * (radius + 1), radius.max(initial=1)
    # A tree of every point would take a fifth of the graph's time, so it holds only cells that a disc meets.
    corners = centres[:, None] + largest * np.array([-1 - 1j, -1 + 1j, 1 - 1j, 1 + 1j])
    is_near = pd.Index(cell_keys(graph.points, 2 * largest)).isin(cell_keys(corners.ravel(), 2 * largest))
    candidates = np.unique(graph.paths.values[is_near[graph.paths.values]])
    if not len(candidates):
        return np.full(len(tips), -1)
    distance, nearest = kd_tree(graph.points[candidates]).query(
        as_xy(centres), 2, distance_upper_bound=largest
    )
    # Of two pixels that are equally near, the first wins, however the tree was built.
    nearest = np.where(distance[:, 0] == distance[:, 1], nearest.min(axis=1), nearest[:, 0])
    return np.where(distance[:, 0] <= radius, candidates.take(nearest, mode="clip"), -1)
