"""Removing what thinning and noise add to a crack graph, and restoring what they break."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crackgis.geometry import unit
from crackgis.graph.junctions import crossings, knots, squared_up, steadied
from crackgis.graph.skeleton_graph import SkeletonGraph

SPUR_MM = 30.0
GAP_MM = 30.0
SHORTEST_CRACK_MM = 30.0

_FACING = np.cos(np.radians(50))
_HEADING_POINTS = 8
_BEYOND_GAP_PX = 6  # A bridge reaches a skeleton's stroke further than the gap, and junctions move a little.
_SLOTS = 1 << 22  # Squares of ground share these, as in a hash table.


def clean(network: SkeletonGraph, gsd_mm: float, strong: int) -> SkeletonGraph:
    """Prune, bridge, and keep the cracks whose strength somewhere reaches `strong` (hysteresis)."""
    spur = max(SPUR_MM / gsd_mm, 3)
    network = network.contracted(knots(network))
    network = network.without(_spurs(network, spur) | _pinholes(network))
    network = network.without(_spurs(network, spur))
    network = _bridged(network, GAP_MM / gsd_mm)
    network = network.without(_spurs(network, spur))
    network = steadied(squared_up(network.contracted(knots(network) | crossings(network))))
    return network.without(_specks(network, max(SHORTEST_CRACK_MM / gsd_mm, 3), strong))


def might_stay(
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    is_strong: NDArray[np.bool_],
    shape: tuple[int, int],
    gsd_mm: float,
) -> NDArray[np.bool_]:
    """Which of a block's skeleton pixels `clean` could keep: those that bridges might join to a strong one.

    Sound pavement is full of faint specks, which would otherwise fill the memory of a large survey.
    """
    side = int(GAP_MM / gsd_mm) + _BEYOND_GAP_PX
    cells = rows // side, columns // side
    occupied = np.zeros([length // side + 1 for length in shape], np.uint8)
    occupied[cells] = 1
    groups = cv2.connectedComponents(occupied)[1].astype(np.intp)[cells]
    from_edge = np.minimum(np.minimum(rows, shape[0] - 1 - rows), np.minimum(columns, shape[1] - 1 - columns))
    return np.bincount(groups, is_strong | (from_edge < side))[groups] > 0


def _pinholes(network: SkeletonGraph) -> NDArray[np.bool_]:
    """The far side of each loop too small to enclose pavement."""
    small = np.flatnonzero(network.lengths <= 2 * network.end_strokes + 6)
    small = small[np.argsort(network.lengths[small], kind="stable")]
    low, high = np.sort(network.ends.reshape(-1, 2)[small], axis=1).T
    _, shortest = np.unique(low * len(network.points) + high, return_index=True)
    pinholes = np.zeros(len(network.paths), bool)
    pinholes[small] = True
    pinholes[small[shortest]] = (low == high)[shortest]
    return pinholes


def _spurs(network: SkeletonGraph, longest: float) -> NDArray[np.bool_]:
    """Short dead ends, but never so many at one junction that the crack itself would get shorter."""
    degrees = network.degrees
    is_short = network.lengths < np.maximum(longest, network.end_strokes)
    short = np.flatnonzero(is_short & (np.minimum(*degrees.T) == 1) & (np.maximum(*degrees.T) >= 3))
    junction = network.ends[2 * short + degrees[short].argmax(axis=1)]
    order = np.lexsort((network.lengths[short], junction))
    short, junction = short[order], junction[order]
    rank = np.arange(len(short)) - np.searchsorted(junction, junction)
    spurs = np.zeros(len(network.paths), bool)
    spurs[short[rank < degrees[short].max(axis=1) - 2]] = True
    return spurs


def _bridged(network: SkeletonGraph, gap: float) -> SkeletonGraph:
    """Continue each tip across a small gap: to a tip that faces it, or else to a branch just ahead."""
    ends = np.flatnonzero(network.degrees.ravel() == 1)
    if not len(ends):
        return network
    tips = network.ends[ends]
    place = network.points[tips]
    heading = unit(place - network.inwards(ends, _HEADING_POINTS))
    reach = gap + np.minimum(network.stroke[tips], gap)

    first, second = _tree(place).query_pairs(reach.max(), output_type="ndarray").T
    across = place[second] - place[first]
    facing = np.minimum(
        (unit(across) * heading[first].conj()).real, -(unit(across) * heading[second].conj()).real
    )
    close = np.abs(across) <= np.minimum(reach[first], reach[second])
    facing_pairs = np.column_stack([first, second])[close & (facing >= _FACING)]
    facing_pairs = _mutually_nearest(facing_pairs, place)

    free = np.delete(np.arange(len(tips)), facing_pairs.ravel())
    landings = _landings(network, place[free], heading[free], reach[free] * 0.75)
    side_pairs = np.column_stack([tips[free], landings])[landings >= 0]
    # Two tips that each land beside the other would otherwise close a sliver of a loop.
    middles = network.points[side_pairs].mean(axis=1)
    twins = _tree(middles).query_pairs(gap / 2, output_type="ndarray")
    side_pairs = np.delete(side_pairs, twins[:, 1], axis=0)
    return network.linked(np.concatenate([tips[facing_pairs], side_pairs]))


def _mutually_nearest(pairs: NDArray[np.intp], place: NDArray[np.complex128]) -> NDArray[np.intp]:
    pairs = pairs[np.lexsort((*pairs.T, np.abs(place[pairs[:, 0]] - place[pairs[:, 1]])))]
    is_nearest = np.zeros(pairs.size, bool)
    is_nearest[np.unique(pairs, return_index=True)[1]] = True
    return pairs[is_nearest.reshape(-1, 2).all(axis=1)]


def _landings(
    network: SkeletonGraph, place: NDArray[np.complex128], heading: NDArray[np.complex128], reach: NDArray
) -> NDArray[np.intp]:
    """The centreline point nearest the middle of a disc just ahead of each tip; -1 if there is none."""
    radius = (reach - 1) / 2
    ahead = place + heading * (radius + 1)
    candidates = network.paths.values
    candidates = candidates[_maybe_near(network.points, ahead, radius.max(initial=1))[candidates]]
    if not len(candidates):
        return np.full(len(place), -1)
    distance, nearest = _tree(network.points[candidates]).query(
        np.column_stack([ahead.real, ahead.imag]), distance_upper_bound=radius.max(initial=0)
    )
    return np.where(distance <= radius, candidates.take(nearest, mode="clip"), -1)


def _maybe_near(points: NDArray[np.complex128], places: NDArray, reach: float) -> NDArray[np.bool_]:
    """All the points within `reach` of a place, and few others. Far cheaper than a tree of every point."""

    def slots(of: NDArray[np.complex128]) -> NDArray[np.intp]:
        columns, rows = ((part * (0.5 / reach)).astype(np.intp) for part in (of.real, of.imag))
        return (rows * 4099 + columns) & (_SLOTS - 1)

    is_near = np.zeros(_SLOTS, bool)
    is_near[slots(places[:, None] + reach * np.array([-1 - 1j, -1 + 1j, 1 - 1j, 1 + 1j]))] = True
    # In parts that fit the processor's cache.
    return np.concatenate(
        [is_near[slots(part)] for part in np.array_split(points, 1 + len(points) // 20_000)]
    )


def _specks(network: SkeletonGraph, shortest: float, strong: int) -> NDArray[np.bool_]:
    crack = network.cracks()
    is_short = np.bincount(crack, network.lengths) < shortest
    is_weak = np.bincount(crack, network.peaks() >= strong) == 0
    return (is_short | is_weak)[crack]


def _tree(points: NDArray[np.complex128]) -> KDTree:
    return KDTree(np.column_stack([points.real, points.imag]), 32, compact_nodes=False, balanced_tree=False)
