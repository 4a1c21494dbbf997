"""Tracks: the connected components of cracks that run along one another in any two epochs."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from crackgis.change.epochs import Epoch
from crackgis.change.segments import CrackSet, Indices, Segments
from crackgis.change.tracking.gaps import gap_links
from crackgis.graph.skeleton_graph import components

_LINK_M = 0.1


class Tracker:
    """Every crack seen so far, where it was last seen.

    Tracks are numbered as they appear, and a merger keeps the lowest number. Nothing depends on a later
    survey, so adding one changes no earlier number.
    """

    def __init__(self) -> None:
        self.known = CrackSet(Segments.of_lines(np.empty(0, object)), shapely.MultiPolygon())
        """A segment's `line` is its track."""
        self.older = self.known.segments
        """The part of `known` that the latest survey lacks."""
        self.survivor: Indices = np.zeros(1, np.intp)
        """For each track, the one that it is now part of. There is no track 0."""
        self.merged_into: Indices = np.zeros(1, np.intp)

    def add(self, epoch: Epoch) -> Indices:
        """Take in the next survey, and return the track of each of its segments."""
        segments, known, count = epoch.segments, self.known.segments, len(self.survivor)
        crack = np.unique(epoch.crack, return_inverse=True)[1]
        cracks, tracks = self._links(epoch, crack)
        # Tracks are the first vertices, so a group's first member is its oldest track or longest crack.
        vertices = np.arange(count + crack.max(initial=-1) + 1)
        edges = np.column_stack([np.append(vertices, tracks), np.append(vertices, count + cracks)])
        group = components(np.concatenate([edges, count + crack[gap_links(epoch)]]))
        first = np.unique(group, return_index=True)[1][group]
        fresh = np.unique(first[first >= count])
        number = np.where(first < count, first, count + np.searchsorted(fresh, first))

        merging = np.flatnonzero(number[:count] != vertices[:count])
        self.merged_into[merging] = number[merging]
        self.merged_into = np.append(self.merged_into, np.zeros_like(fresh))
        self.survivor = np.append(number[self.survivor], count + np.arange(len(fresh)))

        track, reach = number[count + crack], epoch.tolerance_m
        missed = known[segments.nearest(known.middle, known.heading, reach).gap > reach]
        self.older = replace(missed, line=self.survivor[missed.line])
        self.known = CrackSet(
            replace(segments, line=track) + self.older,
            shapely.union(self.known.footprint, epoch.footprint),
        )
        return track

    def _links(self, epoch: Epoch, crack: Indices) -> tuple[Indices, Indices]:
        """The cracks and tracks that run together for a fair length, or for half of the shorter."""
        segments, known, reach = epoch.segments, self.known.segments, epoch.tolerance_m
        near = known.nearest(segments.middle, segments.heading, reach)
        on = near.runs_along(reach)
        shared = pd.Series(segments.length[on]).groupby([crack[on], known.line[near.segment[on]]]).sum()
        cracks, tracks = (shared.index.get_level_values(level).to_numpy(np.intp) for level in (0, 1))
        shorter = np.minimum(
            np.bincount(crack, segments.length)[cracks], np.bincount(known.line, known.length)[tracks]
        )
        linked = shared.to_numpy() >= np.minimum(_LINK_M, shorter / 2)
        return cracks[linked], tracks[linked]
