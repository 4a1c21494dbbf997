"""Splitting a chain where it turns a corner, from longitudinal to transverse or back."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Lines, Points, Ragged, as_points, as_xy, dot, ranges, unit

_WANDER_M = 0.3
_SHORTEST_TURN_M = 1.0
# Well past 45 degrees, so that a slanting crack is not cut up by its own wandering.
_CLEAR_TURN = np.cos(2 * np.radians(60))
_SLIVER_M = 0.05


def portions_of(
    lines: Lines, chains: Ragged, distress: NDArray[np.str_], axis_at: Callable[[Points], Points]
) -> pd.DataFrame:
    """The branches of the chains, each in one or more rows: `line`, `start_m`, `stop_m` and `distress`.

    `distress` is each chain's own.
    """
    line, is_backwards = np.divmod(chains.values, 2)
    length, chain = lines.lengths[line], chains.rows()
    # All chains are laid end to end, and positions are distances along them.
    bounds = np.append(0, np.cumsum(length))
    can_turn = (distress != "linear") & (chains.reduce(np.add, length) > _SHORTEST_TURN_M)
    corners, along, of_chain = _corners(
        lines, chains.values[can_turn[chain]], bounds[:-1][can_turn[chain]], chain[can_turn[chain]]
    )
    turns = _turns(corners, along, of_chain, np.where(distress == "longitudinal", 1, -1), axis_at)

    before = np.searchsorted(bounds, turns).clip(1, len(line)) - 1
    cuts = np.union1d(
        bounds, turns[np.minimum(turns - bounds[before], bounds[before + 1] - turns) > _SLIVER_M]
    )
    middle = (cuts[:-1] + cuts[1:]) / 2
    step = np.searchsorted(bounds, middle) - 1
    own, is_turned = distress[chain[step]], np.searchsorted(turns, middle) % 2 == 1
    start, stop = cuts[:-1] - bounds[step], cuts[1:] - bounds[step]
    return pd.DataFrame(
        {
            "line": line[step],
            "start_m": np.where(is_backwards[step], length[step] - stop, start).clip(0),
            "stop_m": np.where(is_backwards[step], length[step] - start, stop),
            "distress": np.where(is_turned, np.where(own == "transverse", "longitudinal", "transverse"), own),
        }
    )


def _corners(
    lines: Lines, entries: NDArray[np.intp], starts: NDArray[np.float64], chain: NDArray[np.intp]
) -> tuple[Points, NDArray[np.float64], NDArray[np.intp]]:
    """The vertices of the simplified chains (Douglas-Peucker), each with its position and its chain."""
    line, is_backwards = np.divmod(entries, 2)
    first, sizes = lines.rows.ends[entries], lines.rows.sizes[line]
    vertex = ranges(first, sizes, 1 - 2 * is_backwards)
    along = np.repeat(starts, sizes) + np.abs(
        lines.chainage[vertex] - np.repeat(lines.chainage[first], sizes)
    )
    numbers, path = np.unique(chain, return_inverse=True)
    paths = shapely.linestrings(
        np.column_stack([as_xy(lines.vertices[vertex]), along]),
        indices=np.repeat(path, sizes),
        out=np.empty(len(numbers), object),
    )
    legs = shapely.simplify(paths, _WANDER_M, preserve_topology=False)
    xyz, path = shapely.get_coordinates(legs, include_z=True, return_index=True)
    return as_points(xyz[:, :2]), xyz[:, 2], numbers[path]


def _turns(
    corners: Points,
    along: NDArray[np.float64],
    chain: NDArray[np.intp],
    sign: NDArray[np.intp],
    axis_at: Callable[[Points], Points],
) -> NDArray[np.float64]:
    """The start and stop of each turn, in order. `sign` is 1 for a longitudinal chain, and otherwise -1."""

    def agreement(start: NDArray[np.intp], stop: NDArray[np.intp]) -> NDArray[np.float64]:
        axis = axis_at((corners[start] + corners[stop]) / 2)
        return sign[chain[start]] * dot(unit(corners[stop] - corners[start]) ** 2, axis)

    leg = np.flatnonzero(np.diff(chain) == 0)
    is_contrary = np.zeros(len(corners), int)
    is_contrary[leg] = agreement(leg, leg + 1) < 0
    # Contrary legs in a row are judged together, as those of a zigzag get nowhere across the chain.
    start, stop = np.flatnonzero(np.diff(is_contrary, prepend=0)).reshape(-1, 2).T
    is_turn = np.abs(corners[stop] - corners[start]) >= _SHORTEST_TURN_M
    is_turn &= agreement(start, stop) <= _CLEAR_TURN
    return np.sort(along[np.append(start[is_turn], stop[is_turn])])
