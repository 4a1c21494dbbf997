"""One epoch's segments, matched to the nearest cracks of the other epoch of a pair."""

import numpy as np

from crackgis.change.epochs import Epoch
from crackgis.change.segments import SEGMENT_M, Mask, Segments

_LEAST_MEASURED_SHARE = 0.5
_OVERSHOOT_M = 0.05


class Matching:
    """Each array has one value for each of `own`'s segments."""

    def __init__(self, own: Epoch, other: Epoch) -> None:
        self.own, self.other, points = own, other, own.segments.middle
        self.tolerance_m = max(own.tolerance_m, other.tolerance_m)
        self.near = other.segments.nearest(points, own.segments.heading, 2 * self.tolerance_m)
        self.observed = other.covers(points)
        self.touching = self.near.gap <= self.tolerance_m
        # Alongside a crack of the other survey: not across it, nor past its tip.
        self.matched = self.near.runs_along(self.tolerance_m) & (self.near.beyond <= SEGMENT_M / 2)
        self.unmatched = self.observed & ~self.matched
        self.confirmed_there, self.dismissed_there = other.inspected(points)
        # The positional error of the two registrations, which only unmatched segments need.
        self.error_m = np.zeros(len(points))
        for epoch in (own, other):
            self.error_m[self.unmatched] += epoch.registration.positional_error_m(points[self.unmatched])

    def unmatched_along(self, others: Segments, reach_m: np.ndarray | float) -> Mask:
        """The unmatched segments that run along one of `others`."""
        own = self.own.segments[self.unmatched]
        near = others.nearest(own.middle, own.heading, float(np.max(reach_m, initial=0)))
        along = np.zeros_like(self.unmatched)
        along[self.unmatched] = near.runs_along(reach_m) & (near.beyond <= _OVERSHOOT_M)
        return along

    def wider(self) -> Mask:
        """The matched segments that are wider than in the other survey, by more than the widths' errors.

        A width is the mean of a branch, and a new junction cuts a branch into a wide part and a narrow one.
        So the gain must hold over the whole of this survey's branch and over the whole of the other's.
        """
        if not self.matched.any():
            return self.matched.copy()
        own, other, partner = self.own, self.other, self.near.segment
        gain = own.per_segment("width_mean_mm") - other.per_segment("width_mean_mm")[partner]
        error = np.hypot(own.per_segment("width_error_mm"), other.per_segment("width_error_mm")[partner])
        # Whatever the errors claim, a gain within one pixel may come from how the imagery was resampled.
        error = np.maximum(error, max(own.survey.run.gsd_mm, other.survey.run.gsd_mm))
        measured = self.matched & np.isfinite(gain + error)
        length = own.segments.length * measured
        excess = length * np.where(measured, gain - error, 0)

        wider = measured & (own.per_segment("width_resolved") == 1) & (gain > 0)
        for branch, whole in (
            (own.segments.line, own.per_segment("length_m")),
            (other.segments.line[partner], other.per_segment("length_m")[partner]),
        ):
            wider &= np.bincount(branch, excess)[branch] > 0
            wider &= np.bincount(branch, length)[branch] >= _LEAST_MEASURED_SHARE * whole
        return wider
