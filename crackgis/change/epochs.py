"""Epochs: dated surveys in the frame of the first, and pairs of them, one registered on the other."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyproj
import shapely

from crackgis.change.registration.warp import Registration, register
from crackgis.change.registration.windows import MAX_SHIFT_M
from crackgis.change.segments import CrackSet, Floats, Indices, Mask, Segments
from crackgis.errors import CrackgisError
from crackgis.geometry import LocalProjection, Points, Shapes, as_points, as_xy, contains
from crackgis.store import Survey
from crackgis.updating.labels import inspector_labels

_TOLERANCE_M, _TOLERANCE_PX = 0.02, 3
_INSPECTOR_REACH_M = 0.02
"""How near to an inspector's line or review area a crack is still the one that was meant."""
_OUTLINE_STEP_M = 1.0
_MUST_MATCH_M = 10.0


@dataclass(frozen=True)
class Epoch(CrackSet):
    """A segment's `line` is its row in the survey's branches."""

    survey: Survey
    date: datetime.date
    frame: LocalProjection
    registration: Registration = field(default_factory=Registration)

    @classmethod
    def of_survey(cls, survey: Survey, date: datetime.date, frame: LocalProjection) -> Self:
        """The survey where its own georeferencing puts it."""
        lines = _in_frame(survey, survey.branches.geometry.to_numpy(), frame)
        footprint = shapely.union_all(_in_frame(survey, survey.footprint.geometry.to_numpy(), frame))
        return cls(Segments.of_lines(lines), footprint, survey, date, frame)

    def registered(self, registration: Registration) -> Self:
        warp = registration.warp
        segments, footprint = warp.of_segments(self.segments), _warped(self.footprint, warp)
        return replace(self, segments=segments, footprint=footprint, registration=registration)

    def per_segment(self, column: str) -> Floats:
        """A field of the branches. Empty values are NaN."""
        return self.survey.branches[column].to_numpy(float, na_value=np.nan)[self.segments.line]

    @cached_property
    def crack(self) -> Indices:
        return self.per_segment("crack_id").astype(np.intp)

    @property
    def tolerance_m(self) -> float:
        """How far from this survey's line another survey may draw the same crack."""
        return max(_TOLERANCE_M, _TOLERANCE_PX * self.survey.run.gsd_mm / 1000)

    def to_frame(self, shapes: Shapes) -> Shapes:
        """Shapes from the survey's own layers, registered in the frame."""
        return _warped(_in_frame(self.survey, shapes, self.frame), self.registration.warp)

    def from_frame(self, areas: Shapes) -> Shapes:
        return _warped(areas, self.in_own_crs)

    def in_own_crs(self, points: Points) -> Points:
        xy = self.frame.from_metres(as_xy(self.registration.warp.inverse(points)))
        return as_points(_converted(xy, self.frame.crs, self.survey.projection.crs))

    def inspected(self, points: Points) -> list[Mask]:
        """The points at which an inspector said that there is a crack, and those at which there is none."""
        return [
            contains(shapely.union_all(shapely.buffer(self.to_frame(shapes), _INSPECTOR_REACH_M)), points)
            if len(shapes)
            else np.zeros(len(points), bool)
            for shapes in inspector_labels(self.survey)
        ]


@dataclass(frozen=True)
class Pair:
    """Two consecutive epochs."""

    earlier: Epoch
    later: Epoch
    is_aligned: bool

    @property
    def years(self) -> float:
        return (self.later.date - self.earlier.date).days / 365.25

    @property
    def dates(self) -> dict[str, str]:
        return {"from_date": self.earlier.date.isoformat(), "to_date": self.later.date.isoformat()}

    @property
    def has_one_model(self) -> bool:
        return self.earlier.survey.run.model_sha256 == self.later.survey.run.model_sha256


def align(earlier: Epoch, later: Epoch, known: CrackSet, *, earlier_is_aligned: bool) -> Pair:
    """Register `later` on `known`, all the cracks so far, unless `earlier` may not lie on those."""
    apart = shapely.distance(known.footprint, later.footprint)
    if not apart <= MAX_SHIFT_M:
        raise CrackgisError(
            f"{later.survey.path} lies {apart:,.0f} m from {earlier.survey.path}. "
            "Give surveys of the same pavement, and check their coordinate systems."
        )
    registration = register(later, known if earlier_is_aligned else earlier)
    is_aligned = registration.is_constrained
    if not is_aligned and not earlier_is_aligned and (on_known := register(later, known)).is_constrained:
        registration = on_known
    if registration.residual_mm is None and _should_match(earlier, later):
        raise CrackgisError(
            f"The cracks of {later.survey.path} match those of {earlier.survey.path} nowhere: they show "
            f"different pavement, or one lies over {MAX_SHIFT_M:.0f} m or 3° off. Check the files and "
            "their georeferencing."
        )
    return Pair(earlier, later.registered(registration), is_aligned)


def _should_match(first: CrackSet, second: CrackSet) -> bool:
    """Whether each has plenty of cracks in the other's footprint, or they do not overlap at all."""
    shared_m = (
        a.segments.length[b.covers(a.segments.middle)].sum() for a, b in ((first, second), (second, first))
    )
    return min(shared_m) >= _MUST_MATCH_M or not shapely.intersects(first.footprint, second.footprint)


def _warped(shapes: Any, move: Callable[[Points], Points]) -> Any:
    """A shape in metres, or an array of them, moved so that long sides follow the drift."""
    moved = shapely.transform(
        shapely.segmentize(shapes, _OUTLINE_STEP_M), lambda xy: as_xy(move(as_points(xy)))
    )
    return shapely.make_valid(moved, method="structure", keep_collapsed=False)


def _in_frame(survey: Survey, shapes: Shapes, frame: LocalProjection) -> Shapes:
    crs = survey.projection.crs
    try:
        moved = shapely.transform(shapes, lambda xy: frame.to_metres(_converted(xy, crs, frame.crs)))
    except pyproj.exceptions.ProjError as error:
        raise CrackgisError(
            f"{survey.path} is in {crs.name}, which cannot be converted to {frame.crs.name}. "
            "Give surveys of one place, georeferenced alike."
        ) from error
    if not np.isfinite(shapely.get_coordinates(moved)).all():
        raise CrackgisError(f"{survey.path} lies far from the first survey. Give surveys of one place.")
    return moved


def _converted(xy: Floats, source: pyproj.CRS, target: pyproj.CRS) -> Floats:
    if source == target:
        return xy
    return np.column_stack(pyproj.Transformer.from_crs(source, target, always_xy=True).transform(*xy.T))
