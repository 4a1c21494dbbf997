"""A whole survey's correction: a rigid transform, plus a smooth field of drift between anchor points."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from crackgis.change.registration.rigid import MATCH_M, Rigid, tukey_weights
from crackgis.change.registration.windows import WindowSearch
from crackgis.change.segments import CrackSet, Floats, Indices, Segments, grid_cells
from crackgis.geometry import Points, as_xy
from crackgis.geometry.neighbours import gaussian_weights, kd_tree

_ANCHOR_SPACING_M, _SEGMENTS_PER_ANCHOR = 0.75, 30
_NEIGHBOURS = 4
_POINTS_AT_ONCE = 200_000
_ICP_REACHES_M = (0.04, 0.025, 0.015)
_SMOOTHING_M, _DAMPING_M = 0.6, 0.15
_ERROR_PER_M = 0.002


@dataclass(frozen=True)
class Warp:
    rigid: Rigid = field(default_factory=Rigid)
    anchors: Points = field(default_factory=lambda: np.zeros(0, complex))
    """Where the drift was measured, before the correction."""
    drift: Points = field(default_factory=lambda: np.zeros(0, complex))

    @classmethod
    def through(cls, anchors: Points, targets: Points, rotation: complex) -> Self:
        """Takes each anchor to its target. `rotation` stands if they are too close together to set one."""
        rotation = complex(np.vdot(anchors - anchors.mean(), targets - targets.mean()) + rotation * 0.1)
        rotation /= abs(rotation)
        rigid = Rigid(rotation, complex(targets.mean() - rotation * anchors.mean()))
        return cls(rigid, anchors, targets - rigid(anchors))

    def __call__(self, points: Points) -> Points:
        return self.rigid(points) + self._drift_at(points)

    def inverse(self, points: Points) -> Points:
        before = self.rigid.inverse(points)
        for _ in range(2):
            before = self.rigid.inverse(points - self._drift_at(before))
        return before

    def of_segments(self, segments: Segments) -> Segments:
        start = self(segments.start)
        # Most segments end where the next one starts.
        end, last = np.roll(start, -1), segments.end != np.roll(segments.start, -1)
        end[last] = self(segments.end[last])
        return replace(segments, start=start, end=end)

    def weights(self, points: Points) -> sparse.csr_array:
        """Inverse distance weights of the nearest anchors, falling to zero at the next so nothing jumps."""
        distance, anchor = self._tree.query(as_xy(points), _NEIGHBOURS + 1)
        nearness = 1 / np.hypot(distance, 0.3)
        weight = nearness[:, :-1] - nearness[:, -1:] + 1e-12 * (nearness[:, :-1] > 0)
        weight /= weight.sum(axis=1, keepdims=True)
        columns = np.minimum(anchor[:, :-1], len(self.anchors) - 1).ravel()
        rows = np.arange(len(points) + 1) * _NEIGHBOURS
        return sparse.csr_array((weight.ravel(), columns, rows), shape=(len(points), len(self.anchors)))

    @cached_property
    def _tree(self) -> KDTree:
        return kd_tree(self.anchors)

    def _drift_at(self, points: Points) -> Points:
        if not len(self.anchors) or not len(points):
            return np.zeros(len(points), complex)
        chunks = np.array_split(points, len(points) // _POINTS_AT_ONCE + 1)
        return np.concatenate([self.weights(chunk) @ self.drift for chunk in chunks])


@dataclass(frozen=True)
class Registration:
    warp: Warp = field(default_factory=Warp)
    residual_mm: float | None = None
    """The root mean square distance between cracks that match. None if none do."""
    tie_points: Points = field(default_factory=lambda: np.zeros(0, complex))
    """Where matching cracks fix the correction in every direction."""

    @property
    def is_constrained(self) -> bool:
        return bool(len(self.tie_points))

    def positional_error_m(self, points: Points) -> Floats:
        """It grows with the distance to the nearest tie point. Zero if there are none to measure from."""
        if not self.is_constrained:
            return np.zeros(len(points))
        return _ERROR_PER_M * kd_tree(self.tie_points).query(as_xy(points))[0]


def register(moving: CrackSet, fixed: CrackSet) -> Registration:
    if not len(moving.segments) or not len(fixed.segments):
        return Registration()
    search = WindowSearch(moving, fixed)
    if not (fits := search.fits()):
        return Registration()

    # Each anchor starts where its window's rigid fit puts it.
    fitted = np.flatnonzero(np.isin(search.cell, list(fits)))
    anchor, anchors = grid_cells(moving.segments.middle[fitted], _ANCHOR_SPACING_M)
    cell = np.empty(len(anchors), np.intp)
    cell[anchor] = search.cell[fitted]
    anchor_fits = [fits[each] for each in cell.tolist()]
    targets = np.array([fit.transform(point) for fit, point in zip(anchor_fits, anchors, strict=True)])
    warp = Warp.through(anchors, targets, sum(fit.transform.rotation for fit in fits.values()) / len(fits))

    stride = max(1, len(fitted) // (len(anchors) * _SEGMENTS_PER_ANCHOR))
    sample, anchor = moving.segments[fitted[::stride]], anchor[::stride]
    warp = _refined(warp, replace(sample, length=sample.length * stride), anchor, fixed.segments)

    # Only anchors with matching cracks are kept.
    near = fixed.segments.nearest(warp(sample.middle), sample.heading * warp.rigid.rotation, 2 * MATCH_M)
    if not (matched := near.runs_along(2 * MATCH_M)).any():
        return Registration()
    kept = np.unique(anchor[matched])
    targets = warp(anchors[kept])
    return Registration(
        Warp.through(anchors[kept], targets, warp.rigid.rotation),
        1000 * float(np.sqrt(np.average(near.gap[matched] ** 2, weights=sample.length[matched]))),
        targets[[anchor_fits[each].is_constrained for each in kept]],
    )


def _refined(warp: Warp, segments: Segments, anchor: Indices, fixed: Segments) -> Warp:
    """Non-rigid ICP: move each anchor by the shift that best lays the cracks around it on the fixed ones."""
    interpolation, smoothing = warp.weights(segments.middle), gaussian_weights(warp.anchors, _SMOOTHING_M)
    points, headings, drift = warp.rigid(segments.middle), segments.heading * warp.rigid.rotation, warp.drift
    for reach in _ICP_REACHES_M:
        near = fixed.nearest(points + interpolation @ drift, headings, reach)
        weight = segments.length * tukey_weights(near, reach)
        normal = as_xy(fixed.heading[near.segment] * 1j).T
        terms = [*(a * b for a in normal for b in normal), *(-near.across * normal)]
        sums = smoothing @ np.column_stack([np.bincount(anchor, weight * term, len(drift)) for term in terms])
        information = sums[:, :4].reshape(-1, 2, 2) + _DAMPING_M * np.eye(2)
        drift = drift + np.linalg.solve(information, sums[:, 4:, None])[..., 0] @ np.array([1, 1j])
    return replace(warp, drift=drift)
