"""Correcting thinning where strokes overlap: it splits a junction in two, or slides it into a fork."""

import numpy as np
from numpy.typing import NDArray

from crackgis.geometry import Points, cross, dot, unit
from crackgis.graph.skeleton_graph import SkeletonGraph

_STRAIGHT_PX = 0.8
_THICK_PX = 4.5


def split_junctions(graph: SkeletonGraph) -> NDArray[np.bool_]:
    """Branches between junctions so close that they are one junction."""
    return (np.minimum(*graph.degrees.T) >= 3) & (graph.lengths <= graph.end_strokes + 1.5)


def split_crossings(graph: SkeletonGraph) -> NDArray[np.bool_]:
    """The short branch that thinning leaves where two cracks cross at a slant.

    It differs from a real link between two forks in that all four arms point at its middle.
    """
    stroke, pairs = graph.end_strokes, graph.ends.reshape(-1, 2)
    is_link = (graph.degrees == 3).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
    links = np.flatnonzero(is_link & (graph.lengths <= 5 * stroke + 5))
    meeting = _three_ends(graph, pairs[links])
    arms = meeting[meeting // 2 != links[:, None, None]].reshape(-1, 4)
    middle = graph.points[pairs[links]].mean(axis=1, keepdims=True)
    found = np.zeros(len(graph.paths), bool)
    found[links] = _all_point_at(middle, *_arm_lines(graph, arms, stroke[links, None]), stroke[links, None])
    return found


def refit_junctions(graph: SkeletonGraph) -> SkeletonGraph:
    """Move each fork of three long, straight arms to where their lines meet."""
    paths = graph.paths
    nodes = np.unique(graph.ends[graph.degrees.ravel() == 3])
    arms, stroke = _three_ends(graph, nodes), graph.stroke[nodes, None]
    is_long = (paths.sizes[arms // 2] > _far(stroke)).all(axis=1)
    nodes, arms, stroke = nodes[is_long], arms[is_long], stroke[is_long]
    near, heading = _arm_lines(graph, arms, stroke)
    point = graph.points[nodes, None]
    shift = _intersection(near - point, heading)
    fits = _all_point_at(point + shift, near, heading, stroke) & (np.abs(shift) <= 2 * stroke + 2)[:, 0]
    # A curved arm's line misses its own start, and would drag the junction after it.
    halfway = graph.inwards(arms, (_near(stroke) + _far(stroke)) / 2)
    fits &= np.abs(cross(heading, halfway - near)).max(axis=1, initial=0) <= _STRAIGHT_PX
    arms, shift, stroke = arms[fits], shift[fits], stroke[fits]

    graph.points[nodes[fits]] += shift[:, 0]
    # Each arm now runs straight from the node, past its bent points and any that the node has overtaken.
    bent = (np.maximum(dot(shift, heading[fits]), 0) + stroke).astype(np.intp).ravel()
    return graph.straightened(arms.ravel(), bent)


def straighten_ends(graph: SkeletonGraph) -> SkeletonGraph:
    """A thick stroke thins to a hook at a tip, and to bent arms at a crossing. Go straight past both."""
    stroke, degree = graph.stroke[graph.ends], graph.degrees.ravel()
    ends = np.flatnonzero((stroke >= _THICK_PX) & ((degree == 1) | (degree >= 4)))
    reach = stroke[ends] * np.where(degree[ends] == 1, 0.5, 1)
    return graph.straightened(ends, np.minimum(reach, graph.paths.sizes[ends // 2] // 4).astype(np.intp))


def _three_ends(graph: SkeletonGraph, nodes: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ends that meet at each of these nodes of degree three, along a new last axis."""
    by_node = np.argsort(graph.ends, kind="stable")
    return by_node[np.searchsorted(graph.ends[by_node], nodes)[..., None] + np.arange(3)]


def _near(stroke: NDArray) -> NDArray:
    return 2 * stroke + 2


def _far(stroke: NDArray) -> NDArray:
    return 4 * stroke + 20


def _arm_lines(graph: SkeletonGraph, arms: NDArray[np.intp], stroke: NDArray) -> tuple[NDArray, NDArray]:
    """A point on each arm that is clear of the junction, and the arm's heading from there."""
    near = graph.inwards(arms, _near(stroke))
    return near, unit(graph.inwards(arms, _far(stroke)) - near)


def _all_point_at(point: NDArray, near: NDArray, heading: NDArray, stroke: NDArray) -> NDArray[np.bool_]:
    miss = np.abs(cross(heading, point - near))
    return ((miss <= 1.5 + 0.1 * stroke) & (heading != 0)).all(axis=1)


def _intersection(through: NDArray, heading: NDArray) -> Points:
    """The least-squares intersection of each row's lines. Where they are parallel, it is near zero."""
    normal = heading * 1j
    pull = (normal * dot(through, normal)).sum(axis=1, keepdims=True)
    even, skew = heading.shape[1] / 2 + 1e-3, (normal**2).sum(axis=1, keepdims=True) / 2
    return (even * pull - skew * pull.conj()) / (even**2 - np.abs(skew) ** 2)
