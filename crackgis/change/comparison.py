"""The status of every piece of crack between two aligned surveys.

A crack that only one survey drew is change only if the other shows no trace of it and could have shown it.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import shapely

from crackgis.change.alignment import Pair
from crackgis.change.cycle import Cycle
from crackgis.change.pieces import PIECE_M, Floats, Mask, Nearest, Pieces, as_xy, cells_of, pooling
from crackgis.change.schema import STATUSES
from crackgis.change.sight import Sight, look_across
from crackgis.change.widening import widened

SHORTEST_CHANGE_M = 0.1

_TOLERANCE_M, _TOLERANCE_PX = 0.02, 3
_JITTER_M = 0.05
_EDGE_M = 0.03
_DISPLACED_M = 0.08
# Centreline probabilities: no trace in the other survey; seen there too; drawn; and sure in this one.
_NO_TRACE, _SEEN, _DRAWN, _SURE = 0.04, 0.2, 0.5, 0.7
_CLEAR_SHARE = 0.4
_JUMBLE_M, _JUMBLE_LEAST_M, _JUMBLE_SHARE = 1.0, 2.0, 0.25

NEW, GROWN, WIDENED, GONE, UNCHANGED, UNCONFIRMED, NOT_OBSERVED = range(len(STATUSES))


class Reason(IntEnum):
    """Why a stretch is unconfirmed."""

    NONE = 0
    ALIGNMENT = 1
    MODEL = 2
    INSPECTOR = 3
    SEEN_BEFORE = 4
    HIDDEN = 5
    TOO_FINE = 6
    EDGE = 7
    WEAK_EVIDENCE = 8


@dataclass(frozen=True)
class Verdict:
    """One value for each piece of one of the two surveys."""

    status: np.ndarray
    reason: np.ndarray
    in_both: Mask
    other_width_mm: Floats


@dataclass(frozen=True)
class _Side:
    """One survey's pieces, held against the other survey."""

    own: Cycle
    other: Cycle
    pair: Pair

    @cached_property
    def tolerance_m(self) -> float:
        return tolerance_m(self.own, self.other)

    @cached_property
    def near(self) -> Nearest:
        return self.other.pieces.nearest(
            self.own.pieces.middle, self.own.pieces.heading, 2 * self.tolerance_m
        )

    @cached_property
    def observed(self) -> Mask:
        return self.other.covers(self.own.pieces.middle)

    @cached_property
    def matched(self) -> Mask:
        """Alongside a crack of the other survey: not across it, nor past its tip."""
        near = self.near
        alongside = near.gap**2 - near.across**2 <= (PIECE_M / 2) ** 2
        return (near.gap <= self.tolerance_m) & near.parallel & alongside

    @cached_property
    def alone(self) -> Mask:
        return self.observed & ~self.matched

    @cached_property
    def inspected_there(self) -> tuple[Mask, Mask]:
        return self.other.inspected(self.own.pieces.middle)

    @cached_property
    def slack_m(self) -> Floats:
        """For the pieces that are alone."""
        slack = np.zeros(len(self.alone))
        slack[self.alone] = self.pair.slack_m(self.own.pieces.middle[self.alone])
        return slack


def tolerance_m(*cycles: Cycle) -> float:
    """How far apart these surveys may draw the same crack."""
    return max(_TOLERANCE_M, *(_TOLERANCE_PX * cycle.survey.run.gsd_mm / 1000 for cycle in cycles))


def compare(pair: Pair, remembered: Pieces) -> tuple[Verdict, Verdict]:
    """The verdicts on the earlier and the later survey. `remembered` is what only older surveys drew."""
    earlier, later = pair.earlier, pair.later
    before, after = _Side(earlier, later, pair), _Side(later, earlier, pair)
    jumbled_before, jumbled_after = _jumbled(before, after)
    lost = look_across(earlier, later, before.alone, may_be_repaired=True)
    gone = _judged(before, GONE, lost, _doubts(before, after, lost, jumbled_before))

    wider = widened(earlier, later, after.near.piece, after.matched)
    found = look_across(later, earlier, after.alone | wider, may_be_repaired=False)
    doubts = _doubts(after, before, found, jumbled_after)
    doubts[Reason.SEEN_BEFORE] = _beside(after, remembered, after.tolerance_m)
    new = _judged(after, NEW, found, doubts)

    # Sun darkens a crack's shoulder, and a mask's width is that of its brush: neither is widening.
    wider &= ~found.relit & ~jumbled_after
    wider &= later.pieces.stretch_totals(wider, later.pieces.length) >= SHORTEST_CHANGE_M
    if pair.is_aligned and (earlier.survey.run.model is None) == (later.survey.run.model is None):
        new.status[wider] = WIDENED
    return gone, new


def _doubts(side: _Side, opposite: _Side, sight: Sight, jumbled: Mask) -> dict[Reason, Mask]:
    """Every ground on which the other survey's silence proves nothing."""
    own, other, alone = side.own, side.other, side.alone
    places = own.pieces.middle
    slack = side.slack_m[alone]
    # A seam in a mosaic moves a crack sideways, and it would come out once as gone and once as new.
    strays = other.pieces[opposite.alone & (opposite.near.gap > side.tolerance_m)]
    displaced = _beside(side, strays, _DISPLACED_M + slack)

    edge, at_edge = shapely.boundary(other.footprint), np.zeros(len(places), bool)
    shapely.prepare(edge)
    at_edge[alone] = shapely.dwithin(edge, shapely.points(as_xy(places[alone])), _EDGE_M + slack)
    # What the model drew in both surveys, and an inspector threw out of one, is no crack in the other either.
    (_, dismissed_here), (confirmed_there, dismissed_there) = own.inspected(places), side.inspected_there
    return {
        Reason.ALIGNMENT: jumbled | displaced | (not side.pair.is_aligned),
        Reason.MODEL: np.full(len(places), not side.pair.has_one_model),
        Reason.INSPECTOR: dismissed_here | confirmed_there | (dismissed_there & (sight.faint >= _DRAWN)),
        Reason.HIDDEN: sight.hidden,
        Reason.TOO_FINE: _too_fine(own, sight.softness),
        Reason.EDGE: at_edge,
    }


def _too_fine(own: Cycle, softness: Floats) -> Mask:
    """A flight twice as coarse surely shows only a crack that is a pixel of its own wide, error and all.

    One that is as sharp shows whatever this one does, and the demand rises evenly between the two.
    """
    run = own.survey.run
    width = np.nan_to_num(own.along("width_mean_mm"), nan=run.finest_crack_mm)
    sure_width = softness * run.gsd_mm + np.nan_to_num(own.along("width_error_mm"))
    return width < sure_width * np.clip(softness - 1, 0, 1)


def _beside(side: _Side, pieces: Pieces, reach_m: Floats | float) -> Mask:
    """The pieces that are alone, and run along one of these."""
    own = side.own.pieces[side.alone]
    near = pieces.nearest(own.middle, own.heading, float(np.max(reach_m, initial=0)))
    beside = np.zeros(len(side.alone), bool)
    beside[side.alone] = (
        (near.gap <= reach_m) & near.parallel & (near.gap**2 - near.across**2 <= _JITTER_M**2)
    )
    return beside


def _jumbled(*sides: _Side) -> list[Mask]:
    """Where both surveys drew plenty and little of it agrees, the mosaic is at fault, not the pavement."""
    cell, centres = cells_of(np.concatenate([side.own.pieces.middle for side in sides]), _JUMBLE_M)
    cells, pool = np.split(cell, [len(sides[0].own.pieces)]), pooling(centres, _JUMBLE_M)

    def least(lengths: list[Floats]) -> Floats:
        sums = [pool @ np.bincount(*pair, len(centres)) for pair in zip(cells, lengths, strict=True)]
        return np.min(sums, axis=0)

    drawn = least([side.own.pieces.length * side.observed for side in sides])
    agreed = least([side.own.pieces.length * side.matched for side in sides])
    jumbled = (drawn >= _JUMBLE_LEAST_M) & (agreed < _JUMBLE_SHARE * drawn)
    return [jumbled[cell] for cell in cells]


def _judged(side: _Side, change: int, sight: Sight, doubts: dict[Reason, Mask]) -> Verdict:
    pieces, length = side.own.pieces, side.own.pieces.length
    reason = np.select(list(doubts.values()), list(doubts), Reason.WEAK_EVIDENCE)
    faint = np.where(side.inspected_there[1], 0, sight.faint)
    # Next to a crack that the other survey drew, its evidence is that crack's.
    touching = side.near.gap <= side.tolerance_m
    possible = side.alone & (reason == Reason.WEAK_EVIDENCE) & (touching | (faint < _SEEN))
    clear = possible & ~touching & (faint < _NO_TRACE) & (sight.strength >= _SURE)
    clear &= (change == GONE) | ~sight.relit
    clear_m, whole_m = pieces.stretch_totals(possible, np.array([length * clear, length]))
    changed = possible & (clear_m >= np.maximum(_CLEAR_SHARE * whole_m, SHORTEST_CHANGE_M / 2))
    changed &= whole_m >= SHORTEST_CHANGE_M + side.slack_m

    rest = side.alone & ~changed
    in_both = side.matched | (touching & ~changed)
    unsure = rest & ~touching & ((faint < _SEEN) | (not side.pair.is_aligned))
    # Two drawings of one crack part for a moment at every junction and corner.
    parted_m, apart_m = pieces.stretch_totals(unsure, np.array([length, length * np.isinf(side.near.gap)]))
    unsure &= (parted_m > _JITTER_M) | (apart_m > 0)
    status = np.select(
        [changed, unsure, side.observed | in_both], [change, UNCONFIRMED, UNCHANGED], NOT_OBSERVED
    )
    other_width = np.full(len(pieces), np.nan)
    other_width[side.matched] = side.other.along("width_mean_mm")[side.near.piece[side.matched]]
    return Verdict(status, reason * unsure, in_both, other_width)
