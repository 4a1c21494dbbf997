"""The status of every piece of crack between two aligned surveys.

A crack that only one survey drew is change only if the other shows no trace of it and could have shown it.
"""

from dataclasses import dataclass

import numpy as np

from crackgis.change.alignment import Pair
from crackgis.change.doubts import Reason, doubts_about, jumbled_ground, runs_along
from crackgis.change.pieces import Floats, Mask, Pieces
from crackgis.change.sides import Side
from crackgis.change.sight import DRAWN, NO_TRACE, SEEN, SURE, Sight, look_across
from crackgis.change.widening import widened
from crackgis.store.trend_schema import STATUSES

NEW, GROWN, WIDENED, GONE, UNCHANGED, UNCONFIRMED, NOT_OBSERVED = (
    STATUSES.index(name)
    for name in ("new", "grown", "widened", "gone", "unchanged", "unconfirmed", "not_observed")
)

# Cracks do not heal, and no repair is as small as a little growth.
_SHORTEST_M = {NEW: 0.1, WIDENED: 0.1, GONE: 0.2}
_CLEAR_SHARE = 0.35
_JITTER_M = 0.05


@dataclass(frozen=True)
class Verdict:
    """One value for each piece of one of the two surveys."""

    status: np.ndarray
    reason: np.ndarray
    in_both: Mask
    other_width_mm: Floats


def compare(pair: Pair, remembered: Pieces) -> tuple[Verdict, Verdict]:
    """The verdicts on the earlier and the later survey. `remembered` is what only older surveys drew."""
    earlier, later = pair.earlier, pair.later
    before, after = Side(earlier, later, pair), Side(later, earlier, pair)
    jumbled_before, jumbled_after = jumbled_ground(before, after)
    lost = look_across(earlier, later, before.alone, may_be_repaired=True)
    gone = _judged(before, GONE, lost, doubts_about(before, after, lost, jumbled_before))

    wider = widened(earlier, later, after.near.piece, after.matched)
    found = look_across(later, earlier, after.alone | wider, may_be_repaired=False)
    doubts = doubts_about(after, before, found, jumbled_after)
    doubts[Reason.SEEN_BEFORE] = runs_along(after, remembered, after.tolerance_m)
    new = _judged(after, NEW, found, doubts)

    # Sun darkens a crack's shoulder, and a mask's width is that of its brush: neither is widening.
    wider &= ~found.relit & ~jumbled_after
    wider &= later.pieces.stretch_lengths(wider, wider)[0] >= _SHORTEST_M[WIDENED]
    if pair.is_aligned and (earlier.survey.run.model is None) == (later.survey.run.model is None):
        new.status[wider] = WIDENED
    return gone, new


def _judged(side: Side, change: int, sight: Sight, doubts: dict[Reason, Mask]) -> Verdict:
    pieces = side.own.pieces
    reason = np.select(list(doubts.values()), list(doubts), Reason.WEAK_EVIDENCE)
    _, dismissed_there = side.inspected_there
    faint = np.where(dismissed_there, 0, sight.faint)
    changed = _changed(side, change, sight, faint, side.alone & (reason == Reason.WEAK_EVIDENCE))

    seen_faintly = (faint >= SEEN) & side.pair.is_aligned
    unsure = side.alone & ~changed & ~side.touching & ~seen_faintly
    # Two drawings of one crack part for a moment at every junction and corner.
    parted_m, apart_m = pieces.stretch_lengths(unsure, np.isinf(side.near.gap))
    unsure &= (parted_m > _JITTER_M) | (apart_m > 0)

    in_both = side.touching & ~changed
    status = np.select(
        [changed, unsure, side.observed | in_both], [change, UNCONFIRMED, UNCHANGED], NOT_OBSERVED
    )
    other_width = np.full(len(pieces), np.nan)
    other_width[side.matched] = side.other.along("width_mean_mm")[side.near.piece[side.matched]]
    return Verdict(status, reason * unsure, in_both, other_width)


def _changed(side: Side, change: int, sight: Sight, faint: Floats, undoubted: Mask) -> Mask:
    """Whole stretches, of which a good part is certain in this survey and without a trace in the other."""
    # Where it touches a crack that the other survey drew, the evidence there is that crack's.
    possible = undoubted & (side.touching | (faint < DRAWN))
    clear = ~side.touching & (faint < NO_TRACE) & (sight.strength >= SURE)
    if change == NEW:
        clear &= ~sight.relit  # A shadow's edge can pass for a crack.
    whole_m, clear_m = side.own.pieces.stretch_lengths(possible, clear)
    shortest = _SHORTEST_M[change]
    return (whole_m >= shortest + side.slack_m) & (
        clear_m >= np.maximum(_CLEAR_SHARE * whole_m, shortest / 2)
    )
