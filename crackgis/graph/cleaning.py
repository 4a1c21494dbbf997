"""Cleaning a skeleton graph: merge junctions, prune spurs, bridge gaps, and drop weak or short cracks."""

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.graph.bridging import bridge_gaps
from crackgis.graph.junctions import refit_junctions, split_crossings, split_junctions, straighten_ends
from crackgis.graph.skeleton_graph import SkeletonGraph

SPUR_MM = 30.0
GAP_MM = 30.0
SHORTEST_CRACK_MM = 30.0

_BEYOND_GAP_PX = 6  # A bridge reaches a skeleton's stroke further than the gap, and junctions move a little.


def clean(graph: SkeletonGraph, gsd_mm: float, strong: int) -> SkeletonGraph:
    """A crack is kept only if its probability somewhere reaches `strong` (hysteresis thresholding)."""
    spur = max(SPUR_MM / gsd_mm, 3)
    graph = graph.contracted(split_junctions(graph))
    graph = graph.without(_spurs(graph, spur) | _tiny_loops(graph))
    graph = graph.without(_spurs(graph, spur))
    graph = bridge_gaps(graph, GAP_MM / gsd_mm)
    graph = graph.without(_spurs(graph, spur))
    graph = straighten_ends(
        refit_junctions(graph.contracted(split_junctions(graph) | split_crossings(graph)))
    )
    return graph.without(_specks(graph, max(SHORTEST_CRACK_MM / gsd_mm, 3), strong))


def may_survive_cleaning(
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    is_strong: NDArray[np.bool_],
    shape: tuple[int, int],
    gsd_mm: float,
) -> NDArray[np.bool_]:
    """Which of a tile's skeleton pixels `clean` could keep: those that bridges might join to a strong one.

    Sound pavement is full of faint specks, which would otherwise fill the memory of a large survey.
    """
    side = int(GAP_MM / gsd_mm) + _BEYOND_GAP_PX
    cells = rows // side, columns // side
    occupied = np.zeros([length // side + 1 for length in shape], np.uint8)
    occupied[cells] = 1
    groups = cv2.connectedComponents(occupied)[1].astype(np.intp)[cells]
    from_edge = np.minimum(np.minimum(rows, shape[0] - 1 - rows), np.minimum(columns, shape[1] - 1 - columns))
    return np.bincount(groups, is_strong | (from_edge < side))[groups] > 0


def _tiny_loops(graph: SkeletonGraph) -> NDArray[np.bool_]:
    """The far side of each loop too small to enclose pavement."""
    small = np.flatnonzero(graph.lengths <= 2 * graph.end_strokes + 6)
    small = small[np.argsort(graph.lengths[small], kind="stable")]
    low, high = np.sort(graph.ends.reshape(-1, 2)[small], axis=1).T
    _, shortest = np.unique(low * len(graph.points) + high, return_index=True)
    is_loop = np.zeros(len(graph.paths), bool)
    is_loop[small] = True
    is_loop[small[shortest]] = (low == high)[shortest]
    return is_loop


def _spurs(graph: SkeletonGraph, longest: float) -> NDArray[np.bool_]:
    """Short dead ends, but never so many at one junction that the crack itself would get shorter."""
    degrees = graph.degrees
    is_short = graph.lengths < np.maximum(longest, graph.end_strokes)
    short = np.flatnonzero(is_short & (np.minimum(*degrees.T) == 1) & (np.maximum(*degrees.T) >= 3))
    junction = graph.ends[2 * short + degrees[short].argmax(axis=1)]
    order = np.lexsort((graph.lengths[short], junction))
    short, junction = short[order], junction[order]
    rank = np.arange(len(short)) - np.searchsorted(junction, junction)
    spurs = np.zeros(len(graph.paths), bool)
    spurs[short[rank < degrees[short].max(axis=1) - 2]] = True
    return spurs


def _specks(graph: SkeletonGraph, shortest: float, strong: int) -> NDArray[np.bool_]:
    crack = graph.cracks()
    is_short = np.bincount(crack, graph.lengths) < shortest
    is_weak = np.bincount(crack, graph.peaks() >= strong) == 0
    return (is_short | is_weak)[crack]
