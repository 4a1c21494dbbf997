"""Longitudinal or transverse, judged on whole runs through junctions rather than on each short branch."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crackgis.geometry import Chords, Lines, Points, Ragged, as_xy, unit
from crackgis.graph.tracing import chain_edges

_HEADING_M = 0.2
_COURSE_M = 3.0
_SHARPEST_TURN = np.cos(np.radians(50))


def runs_of(lines: Lines, nodes: NDArray[np.intp], wanted: NDArray[np.bool_]) -> Ragged:
    """The `wanted` branches in runs. At a junction, two ends carry on if each is the other's straightest way.

    `nodes` holds the node at each end. A run lists the end by which it enters each of its branches in turn.
    """
    ends = np.flatnonzero(np.repeat(wanted, 2))
    line, is_finish = np.divmod(ends, 2)
    length = lines.lengths[line]
    step = np.minimum(length, _HEADING_M)
    heading = unit(lines.at(line, np.where(is_finish, length - step, step)) - lines.ends[ends])
    table = pd.DataFrame({"node": nodes[ends], "end": np.arange(len(ends))})
    pairs = table.merge(table, on="node")[["end_x", "end_y"]].to_numpy()
    straightness = -(heading[pairs[:, 0]] * heading[pairs[:, 1]].conj()).real
    order = np.flatnonzero(straightness >= _SHARPEST_TURN)
    order = order[np.argsort(straightness[order], kind="stable")]
    onward = np.arange(len(ends))
    onward[pairs[order, 0]] = pairs[order, 1]  # the last to be assigned is the straightest
    own = np.arange(len(ends))
    chains = chain_edges(np.where(onward[onward] == own, np.minimum(own, onward), own))
    return Ragged(ends[chains.values], chains.offsets)


def directions(chords: Chords, axis: Points, runs: Ragged) -> NDArray[np.str_]:
    """Each run's distress, from the axis at each of their chords. A run that mostly lacks one is `linear`."""
    run = np.zeros(chords.line.max() + 1, np.intp)
    run[runs.values // 2] = runs.rows()
    of_chord, length = run[chords.line], np.abs(chords.vector)
    alignment = (_courses(chords, of_chord) * axis.conj()).real
    along, known, total = (
        np.bincount(of_chord, length * weight, len(runs)) for weight in (alignment, axis != 0, 1)
    )
    return np.select([2 * known <= total, along >= 0], ["linear", "longitudinal"], "transverse")


def _courses(chords: Chords, run: NDArray[np.intp]) -> Points:
    """At each chord, the way that its run spreads over a few metres, as a doubled angle.

    The legs of a zigzag can all lie across the way that it goes.
    """
    _, first, number = np.unique(run, return_index=True, return_inverse=True)
    offset, length = chords.middle - chords.middle[first][number], np.abs(chords.vector)
    part = pd.Series(length).groupby([run, *np.rint(as_xy(offset) / _COURSE_M).T]).ngroup().to_numpy()

    def mean(values: Points) -> Points:
        real, imaginary = (np.bincount(part, length * each) for each in as_xy(values).T)
        return (real + 1j * imaginary)[part] / np.maximum(np.bincount(part, length)[part], 1e-12)

    return unit(mean((offset - mean(offset)) ** 2 + chords.vector**2 / 12))
