"""One survey, in the frame of the first."""

import datetime
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyproj
import shapely

from crackgis.change.patches import Pattern
from crackgis.change.pieces import Floats, Mask, Pieces, Places, within
from crackgis.change.registration import Registration
from crackgis.change.warp import bent
from crackgis.errors import CrackgisError
from crackgis.geometry import LocalProjection, as_points, as_xy
from crackgis.store import Survey
from crackgis.updating.verdicts import verdicts

_PEN_M = 0.02
"""How near to an inspector's line or place a crack is still the one that was meant."""


@dataclass(frozen=True)
class Cycle(Pattern):
    """A piece's `line` is its row in the survey's branches."""

    survey: Survey
    date: datetime.date
    frame: LocalProjection
    registration: Registration = field(default_factory=Registration)

    @classmethod
    def of_survey(cls, survey: Survey, date: datetime.date, frame: LocalProjection) -> Self:
        """The survey where its own georeferencing puts it."""
        lines = _in_frame(survey, survey.branches.geometry.to_numpy(), frame)
        footprint = shapely.union_all(_in_frame(survey, survey.footprint.geometry.to_numpy(), frame))
        return cls(Pieces.of_lines(lines), footprint, survey, date, frame)

    def corrected(self, registration: Registration) -> Self:
        warp = registration.warp
        return replace(
            self,
            pieces=warp.of_pieces(self.pieces),
            footprint=bent(self.footprint, warp),
            registration=registration,
        )

    def along(self, column: str) -> np.ndarray:
        """A field of the branches, for each piece. Empty values are NaN."""
        return self.survey.branches[column].to_numpy(float, na_value=np.nan)[self.pieces.line]

    @cached_property
    def crack(self) -> np.ndarray:
        return self.along("crack_id").astype(np.intp)

    def placed(self, geometries: np.ndarray) -> np.ndarray:
        """Shapes from the survey's own layers, in the frame."""
        return bent(_in_frame(self.survey, geometries, self.frame), self.registration.warp)

    def unplaced(self, geometries: np.ndarray) -> np.ndarray:
        """Areas in the frame, where the survey's own layers have them."""
        return bent(geometries, lambda places: as_points(self.in_own_crs(places)))

    def inspected(self, places: Places) -> tuple[Mask, Mask]:
        """The places at which an inspector said that there is a crack, and those at which there is none."""
        confirmed, dismissed = (
            within(shapely.union_all(shapely.buffer(self.placed(shapes), _PEN_M)), places)
            if len(shapes)
            else np.zeros(len(places), bool)
            for shapes in verdicts(self.survey)
        )
        return confirmed, dismissed

    def in_own_crs(self, places: Places) -> Floats:
        xy = self.frame.from_metres(as_xy(self.registration.warp.undo(places)))
        return _converted(xy, self.frame.crs, self.survey.projection.crs)


def _in_frame(survey: Survey, geometries: np.ndarray, frame: LocalProjection) -> np.ndarray:
    crs = survey.projection.crs
    try:
        moved = shapely.transform(geometries, lambda xy: frame.to_metres(_converted(xy, crs, frame.crs)))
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
