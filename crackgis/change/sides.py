"""One survey's pieces, held against the other survey of a pair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackgis.change.alignment import Pair
from crackgis.change.cycle import Cycle
from crackgis.change.pieces import PIECE_M, Floats, Mask, Nearest

_TOLERANCE_M, _TOLERANCE_PX = 0.02, 3


@dataclass(frozen=True)
class Side:
    """Each array has one value for each of `own`'s pieces."""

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
    def touching(self) -> Mask:
        return self.near.gap <= self.tolerance_m

    @cached_property
    def matched(self) -> Mask:
        """Alongside a crack of the other survey: not across it, nor past its tip."""
        return self.touching & self.near.parallel & (self.near.beyond <= PIECE_M / 2)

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
