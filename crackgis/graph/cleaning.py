"""Removing what thinning and noise add to a crack graph, and restoring what they break."""

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.graph.bridging import bridge_gaps
from crackgis.graph.junctions import crossings, knots, squared_up, steadied
from crackgis.graph.skeleton_graph import SkeletonGraph

SPUR_MM = 30.0
GAP_MM = 30.0
SHORTEST_CRACK_MM = 30.0

_BEYOND_GAP_PX = 6  # A bridge reaches a skeleton's stroke further than the gap, and junctions move a little.


def clean(network: SkeletonGraph, gsd_mm: float, strong: int) -> SkeletonGraph:
    """Prune, bridge, and keep the cracks whose strength somewhere reaches `strong` (hysteresis)."""
    spur = max(SPUR_MM / gsd_mm, 3)
    network = network.contracted(knots(network))
    network = network.without(_spurs(network, spur) | _pinholes(network))
    network = network.without(_spurs(network, spur))
    network = bridge_gaps(network, GAP_MM / gsd_mm)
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


def _specks(network: SkeletonGraph, shortest: float, strong: int) -> NDArray[np.bool_]:
    crack = network.cracks()
    is_short = np.bincount(crack, network.lengths) < shortest
    is_weak = np.bincount(crack, network.peaks() >= strong) == 0
    return (is_short | is_weak)[crack]
