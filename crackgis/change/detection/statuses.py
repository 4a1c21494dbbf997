"""The status of every segment between two registered epochs.

A crack that only one survey has is change only if the other shows no trace of it and could have shown it.
"""

from typing import NamedTuple

import numpy as np

from crackgis.change.detection.matching import Matching
from crackgis.change.detection.reasons import Reason, misregistered_areas, unconfirmed_reasons
from crackgis.change.detection.visibility import CERTAIN, DETECTED, FAINT, NO_TRACE, Visibility, visibility_of
from crackgis.change.epochs import Pair
from crackgis.change.segments import Floats, Indices, Mask, Segments
from crackgis.store.trend_schema import STATUSES

NEW, GROWN, WIDENED, GONE, UNCHANGED, UNCONFIRMED, NOT_OBSERVED = map(
    STATUSES.index, ("new", "grown", "widened", "gone", "unchanged", "unconfirmed", "not_observed")
)

# Cracks do not heal, and no repair is as small as a little growth.
_SHORTEST_M = {NEW: 0.1, WIDENED: 0.1, GONE: 0.2}
_CLEAR_SHARE = 0.35
_JITTER_M = 0.05


class Statuses(NamedTuple):
    """One value for each segment of one epoch."""

    status: Indices
    reason: Indices
    in_both: Mask
    other_width_mm: Floats


def compare(pair: Pair, older: Segments) -> tuple[Statuses, Statuses]:
    """The statuses of the earlier and the later epoch. `older` is what only surveys before them had."""
    earlier, later = pair.earlier, pair.later
    before, after = Matching(earlier, later), Matching(later, earlier)
    misregistered_before, misregistered_after = misregistered_areas(before, after)
    visibility = visibility_of(earlier, later, before.unmatched, may_be_repaired=True)
    reasons = unconfirmed_reasons(pair, before, after, visibility, misregistered_before)
    gone = _statuses(pair, before, GONE, visibility, reasons)

    wider = after.wider()
    visibility = visibility_of(later, earlier, after.unmatched | wider, may_be_repaired=False)
    reasons = unconfirmed_reasons(pair, after, before, visibility, misregistered_after)
    reasons[Reason.SEEN_BEFORE] = after.unmatched_along(older, after.tolerance_m)
    new = _statuses(pair, after, NEW, visibility, reasons)

    # Sun darkens a crack's shoulder, and a mask's width is that of its brush: neither is widening.
    wider &= ~visibility.relit & ~misregistered_after
    wider &= later.segments.connected_lengths(wider, wider)[0] >= _SHORTEST_M[WIDENED]
    if pair.is_aligned and (earlier.survey.run.model is None) == (later.survey.run.model is None):
        new.status[wider] = WIDENED
    return gone, new


def _statuses(
    pair: Pair, match: Matching, change: int, visibility: Visibility, reasons: dict[Reason, Mask]
) -> Statuses:
    segments, touching = match.own.segments, match.touching
    reason = np.select(list(reasons.values()), list(reasons), Reason.WEAK_EVIDENCE)
    there = np.where(match.dismissed_there, 0, visibility.there)

    # Change is a connected length, of which a good part is certain here and without a trace there.
    # Where it touches a crack of the other survey, the probability there is that crack's.
    possible = match.unmatched & (reason == Reason.WEAK_EVIDENCE) & (touching | (there < DETECTED))
    clear = ~touching & (there < NO_TRACE) & (visibility.here >= CERTAIN)
    if change == NEW:
        clear &= ~visibility.relit  # A shadow's edge can pass for a crack.
    whole_m, clear_m = segments.connected_lengths(possible, clear)
    changed = whole_m >= _SHORTEST_M[change] + match.error_m
    changed &= clear_m >= np.maximum(_CLEAR_SHARE * whole_m, _SHORTEST_M[change] / 2)

    unsure = match.unmatched & ~changed & ~touching & ~((there >= FAINT) & pair.is_aligned)
    # Two drawings of one crack part briefly at every junction and corner.
    parted_m, out_of_reach_m = segments.connected_lengths(unsure, np.isinf(match.near.gap))
    unsure &= (parted_m > _JITTER_M) | (out_of_reach_m > 0)

    in_both = touching & ~changed
    status = np.select(
        [changed, unsure, match.observed | in_both], [change, UNCONFIRMED, UNCHANGED], NOT_OBSERVED
    )
    other_width = np.full(len(segments), np.nan)
    other_width[match.matched] = match.other.per_segment("width_mean_mm")[match.near.segment[match.matched]]
    return Statuses(status, reason * unsure, in_both, other_width)
