"""Longitudinal or transverse, judged on chains of branches that carry on through junctions."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crackgis.geometry import Chords, Lines, Points, Ragged, as_xy, dot, unit, weighted_means
from crackgis.graph.tracing import chain_edges

_HEADING_M = 0.2
_COURSE_M = 3.0
_SHARPEST_TURN = np.cos(np.radians(50))


def chains_of(lines: Lines, nodes: NDArray[np.intp], wanted: NDArray[np.bool_]) -> Ragged:
    """The `wanted` branches in chains. At a junction, two ends join if each is the other's straightest way.

    `nodes` holds the node at each end. A chain lists the end by which it enters each of its branches.
    """
    ends = np.flatnonzero(np.repeat(wanted, 2))
    line, is_finish = np.divmod(ends, 2)
    length = lines.lengths[line]
    step = np.minimum(length, _HEADING_M)
    heading = unit(lines.at(line, np.where(is_finish, length - step, step)) - lines.ends[ends])
    table = pd.DataFrame({"node": nodes[ends], "end": np.arange(len(ends))})
    pairs = table.merge(table, on="node")[["end_x", "end_y"]].to_numpy()
    straightness = -dot(heading[pairs[:, 0]], heading[pairs[:, 1]])
    order = np.flatnonzero(straightness >= _SHARPEST_TURN)
    order = order[np.argsort(straightness[order], kind="stable")]
    own, onward = np.arange(len(ends)), np.arange(len(ends))
    onward[pairs[order, 0]] = pairs[order, 1]  # the last to be assigned is the straightest
    chains = chain_edges(np.where(onward[onward] == own, np.minimum(own, onward), own))
    return Ragged(ends[chains.values], chains.offsets)


def directions(chords: Chords, axis: Points, chains: Ragged) -> NDArray[np.str_]:
    """Each chain's distress, from the axis at each chord. A chain that mostly lacks one is `linear`."""
    chain = np.zeros(chords.line.max() + 1, np.intp)
    chain[chains.values // 2] = chains.rows()
    of_chord, length = chain[chords.line], np.abs(chords.vector)
    alignment = dot(_principal_axes(chords, of_chord), axis)
    along, known, total = (
        np.bincount(of_chord, length * weight, len(chains)) for weight in (alignment, axis != 0, 1)
    )
    return np.select([2 * known <= total, along >= 0], ["linear", "longitudinal"], "transverse")


def _principal_axes(chords: Chords, chain: NDArray[np.intp]) -> Points:
    """At each chord, the principal axis of a few metres of its chain, as a doubled angle.

    The legs of a zigzag can all lie across the way that it goes.
    """
    _, first, number = np.unique(chain, return_index=True, return_inverse=True)
    offset, length = chords.middle - chords.middle[first][number], np.abs(chords.vector)
    part = pd.Series(length).groupby([chain, *np.rint(as_xy(offset) / _COURSE_M).T]).ngroup().to_numpy()

    def mean(values: Points) -> Points:
        real, imaginary = (np.nan_to_num(weighted_means(each, length, part)) for each in as_xy(values).T)
        return (real + 1j * imaginary)[part]

    return unit(mean((offset - mean(offset)) ** 2 + chords.vector**2 / 12))
