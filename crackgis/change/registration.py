"""Laying one survey on another from their cracks alone, and knowing how far the result can be trusted."""

from dataclasses import dataclass, field, replace

import numpy as np

from crackgis.change.patches import Patches, Pattern
from crackgis.change.pieces import Floats, Pieces, Places, cells_of, pooling, tree_of
from crackgis.change.poses import CLOSE_M, closeness
from crackgis.change.warp import Warp
from crackgis.geometry import as_xy

_ANCHOR_SPACING_M = 0.75
_POOLING_M = 0.6
_CAPTURE_M = (0.04, 0.025, 0.015)
_STIFFNESS_M = 0.15
_PIECES_AN_ANCHOR = 30
_SLACK_PER_M = 0.002


@dataclass(frozen=True)
class Registration:
    warp: Warp = field(default_factory=Warp)
    residual_mm: float | None = None
    """The root mean square distance between cracks that match. None if none do."""
    firm_places: Places = field(default_factory=lambda: np.zeros(0, complex))
    """Where matching cracks fix the correction in every direction."""

    @property
    def is_firm(self) -> bool:
        return bool(len(self.firm_places))

    def slack_m(self, places: Places) -> Floats:
        """How far the correction may have strayed at each place, for want of cracks nearby to hold it."""
        return _SLACK_PER_M * tree_of(self.firm_places).query(as_xy(places))[0]


def register(moving: Pattern, fixed: Pattern) -> Registration:
    if not len(moving.pieces) or not len(fixed.pieces):
        return Registration()
    patches = Patches(moving, fixed)
    fits = patches.fits()
    if not fits:
        return Registration()
    turn, shift = np.zeros((2, len(patches.centres)), complex)
    firm = np.zeros(len(turn), bool)
    for number, found in fits.items():
        turn[number], shift[number], firm[number] = found.pose.turn, found.pose.shift, found.firm

    placed = np.flatnonzero(turn[patches.of_piece])
    cell, anchors = cells_of(moving.pieces.middle[placed], _ANCHOR_SPACING_M)
    patch = np.empty(len(anchors), np.intp)
    patch[cell] = patches.of_piece[placed]
    warp = Warp.through(anchors, turn[patch] * anchors + shift[patch], complex(turn.sum() / len(fits)))

    stride = max(1, len(placed) // (len(anchors) * _PIECES_AN_ANCHOR))
    sample, cell = moving.pieces[placed[::stride]], cell[::stride]
    warp = _refined(warp, replace(sample, length=sample.length * stride), cell, fixed.pieces)

    near = fixed.pieces.nearest(warp(sample.middle), sample.heading * warp.pose.turn, 2 * CLOSE_M)
    matched = (near.gap <= 2 * CLOSE_M) & near.parallel
    if not matched.any():
        return Registration()
    held = np.unique(cell[matched])
    targets = warp(anchors[held])
    residual = np.sqrt(np.average(near.gap[matched] ** 2, weights=sample.length[matched]))
    return Registration(
        Warp.through(anchors[held], targets, warp.pose.turn),
        1000 * float(residual),
        targets[firm[patch[held]]],
    )


def _refined(warp: Warp, pieces: Pieces, cell: np.ndarray, fixed: Pieces) -> Warp:
    """Move each anchor by what best lays the cracks around it on the fixed ones."""
    count = len(warp.anchors)
    spread, pool = warp.weights(pieces.middle), pooling(warp.anchors, _POOLING_M)
    turned, headings, drift = warp.pose(pieces.middle), pieces.heading * warp.pose.turn, warp.drift
    for reach in _CAPTURE_M:
        near = fixed.nearest(turned + spread @ drift, headings, reach)
        weight = pieces.length * closeness(near.gap, reach) * near.parallel
        normal = as_xy(fixed.heading[near.piece] * 1j).T
        terms = [*(a * b for a in normal for b in normal), *(-near.across * normal)]
        sums = pool @ np.column_stack([np.bincount(cell, weight * term, count) for term in terms])
        information = sums[:, :4].reshape(-1, 2, 2) + _STIFFNESS_M * np.eye(2)
        drift = drift + np.linalg.solve(information, sums[:, 4:, None])[..., 0] @ np.array([1, 1j])
    return replace(warp, drift=drift)
