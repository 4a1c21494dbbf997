"""Undoing what thinning does where strokes overlap: it splits a junction, or slides it into a fork."""

import numpy as np
from numpy.typing import NDArray

from crackgis.geometry import unit
from crackgis.graph.skeleton_graph import SkeletonGraph

_STRAIGHT_PX = 0.8
_THICK_PX = 4.5


def knots(network: SkeletonGraph) -> NDArray[np.bool_]:
    """Branches between junctions so close that they are one junction."""
    return (np.minimum(*network.degrees.T) >= 3) & (network.lengths <= network.end_strokes + 1.5)


def crossings(network: SkeletonGraph) -> NDArray[np.bool_]:
    """The short stretch that thinning leaves where two cracks cross at a slant.

    It differs from a real link between two forks in that all four arms point at its middle.
    """
    stroke, pairs = network.end_strokes, network.ends.reshape(-1, 2)
    is_link = (network.degrees == 3).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
    links = np.flatnonzero(is_link & (network.lengths <= 5 * stroke + 5))
    meeting = _three_ends(network, pairs[links])
    arms = meeting[meeting // 2 != links[:, None, None]].reshape(-1, 4)
    middle = network.points[pairs[links]].mean(axis=1, keepdims=True)
    found = np.zeros(len(network.paths), bool)
    found[links] = _all_point_at(middle, *_arm_lines(network, arms, stroke[links, None]), stroke[links, None])
    return found


def squared_up(network: SkeletonGraph) -> SkeletonGraph:
    """Move each fork of three long, straight arms to where their lines meet."""
    paths = network.paths
    nodes = np.unique(network.ends[network.degrees.ravel() == 3])
    arms, stroke = _three_ends(network, nodes), network.stroke[nodes, None]
    is_long = (paths.sizes[arms // 2] > _far(stroke)).all(axis=1)
    nodes, arms, stroke = nodes[is_long], arms[is_long], stroke[is_long]
    near, heading = _arm_lines(network, arms, stroke)
    place = network.points[nodes, None]
    shift = _nearest_to_lines(near - place, heading)
    fits = _all_point_at(place + shift, near, heading, stroke) & (np.abs(shift) <= 2 * stroke + 2)[:, 0]
    # A curved arm's line misses its own start, and would drag the junction after it.
    halfway = network.inwards(arms, (_near(stroke) + _far(stroke)) / 2)
    fits &= np.abs(((halfway - near) * heading.conj()).imag).max(axis=1, initial=0) <= _STRAIGHT_PX
    arms, shift, stroke = arms[fits], shift[fits], stroke[fits]

    network.points[nodes[fits]] += shift[:, 0]
    # Each arm now runs straight from the node, past its bent points and any that the node has overtaken.
    bent = (np.maximum((shift * heading[fits].conj()).real, 0) + stroke).astype(np.intp).ravel()
    return network.straightened(arms.ravel(), bent)


def steadied(network: SkeletonGraph) -> SkeletonGraph:
    """A thick stroke thins to a hook at a tip, and to bent arms at a crossing. Go straight past both."""
    stroke, degree = network.stroke[network.ends], network.degrees.ravel()
    ends = np.flatnonzero((stroke >= _THICK_PX) & ((degree == 1) | (degree >= 4)))
    reach = stroke[ends] * np.where(degree[ends] == 1, 0.5, 1)
    return network.straightened(ends, np.minimum(reach, network.paths.sizes[ends // 2] // 4).astype(np.intp))


def _three_ends(network: SkeletonGraph, nodes: NDArray[np.intp]) -> NDArray[np.intp]:
    """The ends that meet at each of these nodes of degree three, along a new last axis."""
    by_node = np.argsort(network.ends, kind="stable")
    return by_node[np.searchsorted(network.ends[by_node], nodes)[..., None] + np.arange(3)]


def _near(stroke: NDArray) -> NDArray:
    return 2 * stroke + 2


def _far(stroke: NDArray) -> NDArray:
    return 4 * stroke + 20


def _arm_lines(network: SkeletonGraph, arms: NDArray[np.intp], stroke: NDArray) -> tuple[NDArray, NDArray]:
    """A place on each arm that is clear of the junction, and the arm's heading from there."""
    near = network.inwards(arms, _near(stroke))
    return near, unit(network.inwards(arms, _far(stroke)) - near)


def _all_point_at(place: NDArray, near: NDArray, heading: NDArray, stroke: NDArray) -> NDArray[np.bool_]:
    miss = np.abs(((place - near) * heading.conj()).imag)
    return ((miss <= 1.5 + 0.1 * stroke) & (heading != 0)).all(axis=1)


def _nearest_to_lines(through: NDArray, heading: NDArray) -> NDArray[np.complex128]:
    """The least-squares meeting place of each row's lines. Where they are parallel, it is near zero."""
    normal = heading * 1j
    pull = (normal * (through * normal.conj()).real).sum(axis=1, keepdims=True)
    even, skew = heading.shape[1] / 2 + 1e-3, (normal**2).sum(axis=1, keepdims=True) / 2
    return (even * pull - skew * pull.conj()) / (even**2 - np.abs(skew) ** 2)
