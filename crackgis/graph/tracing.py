"""From centreline pixels to paths between nodes.

Pixels are joined on their global indices, after every tile is in, so there are no seams to mend.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order

from crackgis.geometry import Ragged, ranges

_BAND_PIXELS = 50_000


def trace(rows: NDArray[np.integer], columns: NDArray[np.integer]) -> Ragged:
    """Paths of indices into pixels that are sorted by row, then column. Lone pixels are left out."""
    if not len(rows):
        return Ragged.of_sizes(*np.empty((2, 0), np.intp))

    def trace_band(top: int, bottom: int) -> Ragged:
        start, stop = np.searchsorted(rows, np.array([top, bottom + 1], rows.dtype))
        band = rows[start:stop]
        pairs = _neighbour_pairs(band, columns[start:stop])
        ends = pairs.compress(band[pairs[:, 0]] < bottom, axis=0).ravel()
        chains = chain_edges(ends, stops_at=((band == top) | (band == bottom))[ends])
        # Each chain lists the tails of its steps; the head of its last step completes it.
        pixels = np.insert(ends[chains.values], chains.offsets[1:], ends[chains.last ^ 1])
        return Ragged.of_sizes(np.add(pixels, start, dtype=np.int32), chains.sizes + 1)

    # Bands of rows fit the processor's cache. They are cut by the pixels alone, whatever the tiles were.
    cuts = np.append(np.unique(rows[::_BAND_PIXELS]), rows[-1] + 1)
    with ThreadPoolExecutor(2) as pool:
        return join_paths(Ragged.stacked(list(pool.map(trace_band, cuts[:-1], cuts[1:]))))


def join_paths(paths: Ragged, wanted: NDArray[np.bool_] | None = None) -> Ragged:
    """Make one path of any two that meet end to end where no third does, of all or of the `wanted`."""
    chosen = np.arange(len(paths)) if wanted is None else np.flatnonzero(wanted)
    chains = chain_edges(np.unique(paths.ends.reshape(-1, 2)[chosen].ravel(), return_inverse=True)[1])
    path, backwards = chosen[chains.values // 2], chains.values % 2
    step = 1 - 2 * backwards
    start = np.where(backwards, paths.offsets[path + 1] - 1, paths.offsets[path])
    repeats_node = np.ones(len(path), np.intp)
    repeats_node[chains.offsets[:-1]] = 0
    sizes = paths.sizes[path] - repeats_node
    values = paths.values.take(ranges(start + step * repeats_node, sizes, step))
    return Ragged.of_sizes(values, chains.reduce(np.add, sizes))


def chain_edges(ends: NDArray[np.intp], stops_at: NDArray[np.bool_] | bool = False) -> Ragged:
    """Chain edges through every vertex where exactly two meet, except at the ends that `stops_at` marks.

    Edge e joins `ends[2 * e]` and `ends[2 * e + 1]`. A chain lists steps: step s leaves `ends[s]` along edge
    `s // 2`, so `s ^ 1` is the same edge walked backwards.
    """
    steps = np.arange(len(ends))
    passes_through = (np.bincount(ends) == 2)[ends] & np.logical_not(stops_at)
    # Of the two steps that leave a vertex, each is their sum less the other.
    other_way_out = np.bincount(ends, weights=steps).astype(np.intp)[ends] - steps
    following = np.where(passes_through, other_way_out, -1).reshape(-1, 2)[:, ::-1].ravel()

    # Every chain is found once from each end; one direction is kept.
    between_nodes = _follow(following, np.flatnonzero(~passes_through))
    chains = between_nodes.select(between_nodes.first < between_nodes.last ^ 1)
    if len(between_nodes.values) == len(ends):
        return chains
    in_ring = np.ones(len(ends), bool)
    in_ring[between_nodes.values] = False
    ring_steps = np.flatnonzero(in_ring)
    rings = _follow(np.searchsorted(ring_steps, following[ring_steps]), np.arange(len(ring_steps)))
    rings = rings.select(rings.first % 2 == 0)
    return Ragged.stacked([chains, Ragged(ring_steps[rings.values], rings.offsets)])


def _follow(following: NDArray[np.intp], starts: NDArray[np.intp]) -> Ragged:
    """Follow successors from each start that has not been reached yet.

    An extra vertex leads to each start and on to the next, so one depth-first search lists every chain.
    """
    count = len(following)
    if not len(starts):
        return Ragged.of_sizes(starts, starts)
    extra = count + np.arange(len(starts))
    targets = np.concatenate(
        [np.where(following < 0, count, following), np.column_stack([starts, extra + 1]).ravel()],
        dtype=np.int32,
    )
    bounds = np.concatenate([np.arange(count), count + 2 * np.arange(len(starts) + 1), [len(targets)]])
    size = len(bounds) - 1
    links = csr_array((np.ones(len(targets)), targets, bounds.astype(np.int32)), shape=(size, size))
    order = depth_first_order(links, count, return_predecessors=False)
    sizes = np.diff(np.flatnonzero(order >= count)) - 1
    return Ragged.of_sizes(order[order < count].astype(np.intp), sizes[sizes > 0])


def _neighbour_pairs(rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.intp]:
    """Pairs of touching pixels. A diagonal counts only where no corner pixel links them."""
    width = int(columns.max(initial=0)) + 2
    keys = rows.astype(np.int64) * width + columns
    padded = np.append(keys, [-1, -1, -1])
    east = padded[1:-2] == keys + 1
    west = np.roll(east, 1)
    at_south_west = np.searchsorted(keys, keys + (width - 1))
    south_west = padded[at_south_west] == keys + (width - 1)
    at_south = at_south_west + south_west
    south = padded[at_south] == keys + width
    at_south_east = at_south + south
    south_east = padded[at_south_east] == keys + (width + 1)
    pairs = []
    for linked, partner in (
        (east, np.arange(1, len(keys) + 1)),
        (south, at_south),
        (south_west & ~south & ~west, at_south_west),
        (south_east & ~south & ~east, at_south_east),
    ):
        pixel = np.flatnonzero(linked)
        pairs.append(np.column_stack([pixel, partner[pixel]]))
    return np.concatenate(pairs)
