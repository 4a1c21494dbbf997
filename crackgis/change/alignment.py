"""Bringing each next survey into the frame, and saying how well it lies on the one before."""

from dataclasses import dataclass

import numpy as np
import shapely

from crackgis.change.cycle import Cycle
from crackgis.change.patches import SHIFT_REACH_M, Pattern
from crackgis.change.pieces import Floats, Places
from crackgis.change.registration import register
from crackgis.errors import CrackgisError

_TELLING_LENGTH_M = 10.0


@dataclass(frozen=True)
class Pair:
    """Two consecutive surveys, both in the frame."""

    earlier: Cycle
    later: Cycle
    is_aligned: bool

    @property
    def years(self) -> float:
        return (self.later.date - self.earlier.date).days / 365.25

    @property
    def has_one_model(self) -> bool:
        return self.earlier.survey.run.model_sha256 == self.later.survey.run.model_sha256

    def slack_m(self, places: Places) -> Floats:
        """How far apart the two may still lie at each place."""
        held = (cycle.registration for cycle in (self.earlier, self.later) if cycle.registration.is_firm)
        return sum((registration.slack_m(places) for registration in held), np.zeros(len(places)))


def align(earlier: Cycle, later: Cycle, known: Pattern, *, earlier_is_sure: bool) -> Pair:
    """`known` is all that the surveys so far drew. It helps only if the earlier survey surely lies on it."""
    apart = shapely.distance(known.footprint, later.footprint)
    if not apart <= SHIFT_REACH_M:
        raise CrackgisError(
            f"{later.survey.path} lies {apart:,.0f} m from {earlier.survey.path}. "
            "Give surveys of the same pavement, and check their coordinate systems."
        )
    registration = register(later, known if earlier_is_sure else earlier)
    is_aligned = registration.is_firm
    if not is_aligned and not earlier_is_sure and (on_known := register(later, known)).is_firm:
        registration = on_known
    if registration.residual_mm is None and _would_have_matched(earlier, later):
        raise CrackgisError(
            f"The cracks of {later.survey.path} match those of {earlier.survey.path} nowhere: they show "
            f"different pavement, or one lies over {SHIFT_REACH_M:.0f} m or 3° off. Check the files and "
            "their georeferencing."
        )
    return Pair(earlier, later.corrected(registration), is_aligned)


def _would_have_matched(first: Pattern, second: Pattern) -> bool:
    """Whether each has plenty of cracks on the other's ground, or they share no ground at all."""
    shared_m = (
        a.pieces.length[b.covers(a.pieces.middle)].sum() for a, b in ((first, second), (second, first))
    )
    return min(shared_m) >= _TELLING_LENGTH_M or not shapely.intersects(first.footprint, second.footprint)
