"""Keeping each crack's identity from survey to survey."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from crackgis.change.continuity import broken_cracks
from crackgis.change.cycle import Cycle
from crackgis.change.patches import Pattern
from crackgis.change.pieces import Indices, Pieces
from crackgis.change.sides import tolerance_m
from crackgis.graph.skeleton_graph import components

_LINK_M = 0.1


class Register:
    """Every crack seen so far, where it was last seen.

    Tracks are numbered as they appear, and a merger keeps the lowest number. Nothing depends on a later
    survey, so adding one changes no earlier number.
    """

    def __init__(self) -> None:
        self.known = Pattern(Pieces.of_lines(np.empty(0, object)), shapely.MultiPolygon())
        """A piece's `line` is its track."""
        self.remembered = self.known.pieces
        """The part of `known` that the latest survey did not draw."""
        self.survivor: Indices = np.zeros(1, np.intp)
        """For each track, the one that it is now part of. There is no track 0."""
        self.merged_into: Indices = np.zeros(1, np.intp)

    def add(self, cycle: Cycle) -> Indices:
        """Take in the next survey, and return the track of each of its pieces."""
        pieces, known, count = cycle.pieces, self.known.pieces, len(self.survivor)
        crack = np.unique(cycle.crack, return_inverse=True)[1]
        cracks, tracks = self._links(cycle, crack)
        # Tracks are the first vertices, so a group's first member is its oldest track or longest crack.
        vertices = np.arange(count + crack.max(initial=-1) + 1)
        edges = np.column_stack([np.append(vertices, tracks), np.append(vertices, count + cracks)])
        group = components(np.concatenate([edges, count + crack[broken_cracks(cycle)]]))
        first = np.unique(group, return_index=True)[1][group]
        fresh = np.unique(first[first >= count])
        number = np.where(first < count, first, count + np.searchsorted(fresh, first))

        merging = np.flatnonzero(number[:count] != vertices[:count])
        self.merged_into[merging] = number[merging]
        self.merged_into = np.append(self.merged_into, np.zeros_like(fresh))
        self.survivor = np.append(number[self.survivor], count + np.arange(len(fresh)))

        track, reach = number[count + crack], tolerance_m(cycle)
        missed = known[pieces.nearest(known.middle, known.heading, reach).gap > reach]
        self.remembered = replace(missed, line=self.survivor[missed.line])
        self.known = Pattern(
            Pieces.joined([replace(pieces, line=track), self.remembered]),
            shapely.union(self.known.footprint, cycle.footprint),
        )
        return track

    def _links(self, cycle: Cycle, crack: Indices) -> tuple[Indices, Indices]:
        """The cracks and tracks that run together for a fair length, or for half of the shorter."""
        pieces, known, reach = cycle.pieces, self.known.pieces, tolerance_m(cycle)
        near = known.nearest(pieces.middle, pieces.heading, reach)
        on = (near.gap <= reach) & near.parallel
        shared = pd.Series(pieces.length[on]).groupby([crack[on], known.line[near.piece[on]]]).sum()
        cracks, tracks = (shared.index.get_level_values(level).to_numpy(np.intp) for level in (0, 1))
        shorter = np.minimum(
            np.bincount(crack, pieces.length)[cracks], np.bincount(known.line, known.length)[tracks]
        )
        linked = shared.to_numpy() >= np.minimum(_LINK_M, shorter / 2)
        return cracks[linked], tracks[linked]
