"""Reasons why a crack that is missing from one survey is not counted as change."""

from enum import IntEnum

import numpy as np
import shapely

from crackgis.change.detection.matching import Matching
from crackgis.change.detection.visibility import DETECTED, Visibility
from crackgis.change.epochs import Epoch, Pair
from crackgis.change.segments import Floats, Mask, grid_cells
from crackgis.geometry import as_xy
from crackgis.geometry.neighbours import gaussian_weights

_EDGE_M = 0.03
_DISPLACED_M, _DISPLACED_SHARE = 0.1, 0.5
_CELL_M, _LEAST_CRACK_M, _LEAST_MATCHED_SHARE = 1.0, 2.0, 0.25


class Reason(IntEnum):
    """Why a segment is unconfirmed."""

    NONE = 0
    ALIGNMENT = 1
    MODEL = 2
    INSPECTOR = 3
    SEEN_BEFORE = 4
    HIDDEN = 5
    TOO_FINE = 6
    EDGE = 7
    WEAK_EVIDENCE = 8


def unconfirmed_reasons(
    pair: Pair, match: Matching, reverse: Matching, visibility: Visibility, misregistered: Mask
) -> dict[Reason, Mask]:
    """The segments that each reason applies to, in order of precedence."""
    points, unmatched = match.own.segments.middle, match.unmatched
    edge, at_edge = shapely.boundary(match.other.footprint), np.zeros_like(unmatched)
    shapely.prepare(edge)
    reach_m = _EDGE_M + match.error_m[unmatched]
    at_edge[unmatched] = shapely.dwithin(edge, shapely.points(as_xy(points[unmatched])), reach_m)
    # What the model drew in both surveys, and an inspector threw out of one, is no crack in the other either.
    dismissed = match.own.inspected(points)[1] | (match.dismissed_there & (visibility.there >= DETECTED))
    return {
        Reason.ALIGNMENT: misregistered | _displaced(match, reverse) | (not pair.is_aligned),
        Reason.MODEL: np.full(len(points), not pair.has_one_model),
        Reason.INSPECTOR: dismissed | match.confirmed_there,
        Reason.HIDDEN: visibility.hidden,
        Reason.TOO_FINE: _too_fine(match.own, visibility.coarseness),
        Reason.EDGE: at_edge,
    }


def misregistered_areas(*matches: Matching) -> list[Mask]:
    """Each survey's segments where both have much crack and little matches, which is the mosaic's fault."""
    cell, centres = grid_cells(np.concatenate([match.own.segments.middle for match in matches]), _CELL_M)
    cells, smoothing = np.split(cell, [len(matches[0].own.segments)]), gaussian_weights(centres, _CELL_M)

    def lesser(lengths: list[Floats]) -> Floats:
        sums = [smoothing @ np.bincount(*pair, len(centres)) for pair in zip(cells, lengths, strict=True)]
        return np.min(sums, axis=0)

    observed = lesser([match.own.segments.length * match.observed for match in matches])
    matched = lesser([match.own.segments.length * match.matched for match in matches])
    misregistered = (observed >= _LEAST_CRACK_M) & (matched < _LEAST_MATCHED_SHARE * observed)
    return [misregistered[cell] for cell in cells]


def _too_fine(own: Epoch, coarseness: Floats) -> Mask:
    """Cracks that the other flight may not resolve.

    Against a flight twice as coarse, a crack must be one of its pixels wide, plus the width's error. Against
    one as sharp, any width will do. The limit rises evenly between the two.
    """
    run = own.survey.run
    width = np.nan_to_num(own.per_segment("width_mean_mm"), nan=run.finest_crack_mm)
    limit = coarseness * run.gsd_mm + np.nan_to_num(own.per_segment("width_error_mm"))
    return width < limit * np.clip(coarseness - 1, 0, 1)


def _displaced(match: Matching, reverse: Matching) -> Mask:
    """A seam in a mosaic moves a crack sideways, and it would come out once as gone and once as new."""
    strays = match.other.segments[reverse.unmatched & ~reverse.touching]
    beside = match.unmatched_along(strays, _DISPLACED_M + match.error_m[match.unmatched])
    whole_m, beside_m = match.own.segments.connected_lengths(match.unmatched, beside)
    return beside_m > _DISPLACED_SHARE * whole_m
