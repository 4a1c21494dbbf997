"""What the other flight showed where this one drew a crack, and whether it could have shown one."""

from dataclasses import dataclass

import numpy as np

from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Floats, Mask
from crackgis.change.sampling import sample_evidence

_FAINT_REACH_M = 0.008
_REFERENCE_PIECES = 5000

# All of these are natural logarithms of the ratio between the two flights.
_EXPOSURE, _WHITE_BALANCE = 0.4, 0.1
"""The most that is put down to the camera. Beyond it, a whole flight lay in shade."""
_OTHER_LIGHT, _OTHER_COLOUR = 0.4, 0.18
_FRESH_ASPHALT = 1.0
_FEATURELESS = np.log(3)


@dataclass(frozen=True)
class Sight:
    """One value for each piece of a survey. They mean something only for the pieces that were asked about."""

    strength: Floats
    """The centreline probability in this survey."""
    faint: Floats
    """The same in the other."""
    relit: Mask
    """The ground looks unlike itself in the two flights."""
    hidden: Mask
    """The other flight had shadow, glare or something lying here."""
    softness: Floats
    """How many times coarser or more blurred the other flight is."""


def look_across(own: Cycle, other: Cycle, asked: Mask, *, may_be_repaired: bool) -> Sight:
    reference = np.zeros(len(asked), bool)
    reference[:: len(asked) // _REFERENCE_PIECES + 1] = True
    chosen = np.flatnonzero(asked | reference)
    here, there = (
        sample_evidence(cycle, own.pieces.middle[chosen], _FAINT_REACH_M) for cycle in (own, other)
    )

    around = np.log((there.surroundings + 1) / (here.surroundings + 1))
    exposure = _usual(around[reference[chosen], 1], _EXPOSURE)
    balance = [_usual(tint[reference[chosen]], _WHITE_BALANCE) for tint in _tints(around)]
    # A mask's survey keeps no appearance, and so looks like any other.
    spot = np.nan_to_num(np.log((there.look + 1) / (here.look + 1)) - exposure)
    around = np.nan_to_num(around - exposure)
    light, grain = spot[:, 1], around[:, 3]
    blue, green = (tint - usual for tint, usual in zip(_tints(spot), balance, strict=True))

    recoloured = np.hypot(blue, green) > _OTHER_COLOUR
    relit = recoloured | (np.abs(light) > _OTHER_LIGHT)
    # Shade is lit by the sky alone, so it is darker and bluer. A repair is darker, and keeps its grain.
    only_own_shade = (light > 0) & (blue < 0) & (grain > 0)
    repair = may_be_repaired & ~recoloured & (light < 0) & (light > -_FRESH_ASPHALT)
    hidden = (relit & ~only_own_shade & ~repair) | (grain < -_FEATURELESS)
    softness = np.maximum(other.survey.run.gsd_mm / own.survey.run.gsd_mm, np.exp(-grain))

    def spread(values: np.ndarray) -> np.ndarray:
        whole = np.zeros(len(asked), values.dtype)
        whole[chosen] = values
        return whole

    return Sight(*map(spread, (here.faint, there.faint, relit, hidden, softness)))


def _tints(colour: np.ndarray) -> tuple[Floats, Floats]:
    """Blue against red, and green against both."""
    red, green, blue = colour[:, :3].T
    return blue - red, green - (red + blue) / 2


def _usual(ratios: Floats, limit: float) -> float:
    known = ratios[np.isfinite(ratios)]
    return float(np.clip(np.median(known), -limit, limit)) if len(known) else 0.0
