"""The correction that lays a whole survey on another: a turn and a shift, and the drift that is left."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from crackgis.change.pieces import Pieces, Places, tree_of
from crackgis.change.poses import Pose
from crackgis.geometry import as_points, as_xy

_NEIGHBOURS = 4
_OUTLINE_STEP_M = 1.0
_PLACES_AT_ONCE = 200_000


@dataclass(frozen=True)
class Warp:
    pose: Pose = field(default_factory=Pose)
    anchors: Places = field(default_factory=lambda: np.zeros(0, complex))
    """Where the drift was measured, before the correction."""
    drift: Places = field(default_factory=lambda: np.zeros(0, complex))

    @classmethod
    def through(cls, anchors: Places, targets: Places, turn: complex) -> Self:
        """The warp that takes each anchor to its target. `turn` stands if they are too close to set one."""
        spokes = anchors - anchors.mean()
        turn = complex(np.vdot(spokes, targets - targets.mean()) + turn * 0.1)
        turn /= abs(turn)
        pose = Pose(turn, complex(targets.mean() - turn * anchors.mean()))
        return cls(pose, anchors, targets - pose(anchors))

    def __call__(self, places: Places) -> Places:
        return self.pose(places) + self._drift_at(places)

    def undo(self, places: Places) -> Places:
        before = self.pose.undo(places)
        for _ in range(2):
            before = self.pose.undo(places - self._drift_at(before))
        return before

    def of_pieces(self, pieces: Pieces) -> Pieces:
        start = self(pieces.start)
        # Most pieces end where the next one starts.
        end, last = np.roll(start, -1), pieces.end != np.roll(pieces.start, -1)
        end[last] = self(pieces.end[last])
        return replace(pieces, start=start, end=end)

    @cached_property
    def _tree(self) -> KDTree:
        return tree_of(self.anchors)

    def _drift_at(self, places: Places) -> Places:
        if not len(self.anchors) or not len(places):
            return np.zeros(len(places), complex)
        chunks = np.array_split(places, len(places) // _PLACES_AT_ONCE + 1)
        return np.concatenate([self.weights(chunk) @ self.drift for chunk in chunks])

    def weights(self, places: Places) -> sparse.csr_array:
        """Shepard's weights of the nearest anchors, which fall to zero at the next so that nothing jumps."""
        distance, anchor = self._tree.query(as_xy(places), _NEIGHBOURS + 1)
        nearness = 1 / np.hypot(distance, 0.3)
        weight = nearness[:, :-1] - nearness[:, -1:] + 1e-12 * (nearness[:, :-1] > 0)
        weight /= weight.sum(axis=1, keepdims=True)
        columns = np.minimum(anchor[:, :-1], len(self.anchors) - 1).ravel()
        rows = np.arange(len(places) + 1) * _NEIGHBOURS
        return sparse.csr_array((weight.ravel(), columns, rows), shape=(len(places), len(self.anchors)))


def bent(areas: Any, move: Callable[[Places], Places]) -> Any:
    """An area in metres, or an array of them, moved so that long sides follow the drift."""
    moved = shapely.transform(
        shapely.segmentize(areas, _OUTLINE_STEP_M), lambda xy: as_xy(move(as_points(xy)))
    )
    return shapely.make_valid(moved, method="structure", keep_collapsed=False)
