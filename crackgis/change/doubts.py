"""The grounds on which the other survey's silence about a crack proves nothing."""

from enum import IntEnum

import numpy as np
import shapely

from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Floats, Mask, Pieces, cells_of, pooling
from crackgis.change.sides import Side
from crackgis.change.sight import DRAWN, Sight
from crackgis.geometry import as_xy

_EDGE_M = 0.03
_OVERSHOOT_M = 0.05
_DISPLACED_M, _DISPLACED_SHARE = 0.1, 0.5
_JUMBLE_M, _JUMBLE_LEAST_M, _JUMBLE_SHARE = 1.0, 2.0, 0.25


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


def doubts_about(side: Side, opposite: Side, sight: Sight, jumbled: Mask) -> dict[Reason, Mask]:
    """The pieces that each reason applies to, the weightiest reason first."""
    own, other, alone = side.own, side.other, side.alone
    places = own.pieces.middle
    slack = side.slack_m[alone]
    edge, at_edge = shapely.boundary(other.footprint), np.zeros(len(places), bool)
    shapely.prepare(edge)
    at_edge[alone] = shapely.dwithin(edge, shapely.points(as_xy(places[alone])), _EDGE_M + slack)
    # What the model drew in both surveys, and an inspector threw out of one, is no crack in the other either.
    (_, dismissed_here), (confirmed_there, dismissed_there) = own.inspected(places), side.inspected_there
    return {
        Reason.ALIGNMENT: jumbled | _displaced(side, opposite) | (not side.pair.is_aligned),
        Reason.MODEL: np.full(len(places), not side.pair.has_one_model),
        Reason.INSPECTOR: dismissed_here | confirmed_there | (dismissed_there & (sight.faint >= DRAWN)),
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


def _displaced(side: Side, opposite: Side) -> Mask:
    """A seam in a mosaic moves a crack sideways, and it would come out once as gone and once as new."""
    strays = side.other.pieces[opposite.alone & ~opposite.touching]
    beside = runs_along(side, strays, _DISPLACED_M + side.slack_m[side.alone])
    whole_m, beside_m = side.own.pieces.stretch_lengths(side.alone, beside)
    return beside_m > _DISPLACED_SHARE * whole_m


def runs_along(side: Side, pieces: Pieces, reach_m: Floats | float) -> Mask:
    """The pieces that are alone, and run along one of these."""
    own = side.own.pieces[side.alone]
    near = pieces.nearest(own.middle, own.heading, float(np.max(reach_m, initial=0)))
    beside = np.zeros(len(side.alone), bool)
    beside[side.alone] = (near.gap <= reach_m) & near.parallel & (near.beyond <= _OVERSHOOT_M)
    return beside


def jumbled_ground(*sides: Side) -> list[Mask]:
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
