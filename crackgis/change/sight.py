"""What the other flight showed where this one drew a crack, and whether it could have shown one."""

from dataclasses import dataclass

import numpy as np

from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Floats, Mask, Places, tree_of
from crackgis.change.sampling import sample_evidence
from crackgis.geometry import as_xy

# Centreline probabilities: under the first there is no trace of a crack, and from the last it is certain.
NO_TRACE, SEEN, DRAWN, SURE = 0.05, 0.2, 0.5, 0.65

_BESIDE_M, _CLEAR_OF_CRACKS_M = 0.1, 0.07
_PIECES_A_STATION, _SURVEY_WIDE_STATIONS, _STATIONS_AROUND = 4, 5000, 9

# All of these are natural logarithms of the ratio between the two flights.
_EXPOSURE, _WHITE_BALANCE = 0.4, 0.1
"""The most that is put down to the camera. Beyond it, a whole flight lay in shade."""
_OTHER_LIGHT, _OTHER_COLOUR = 0.4, 0.18
_FRESH_ASPHALT = 1.0
_BLURRED, _FEATURELESS = np.log(1.5), np.log(3)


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
    chosen, places = np.flatnonzero(asked), own.pieces.middle[asked]
    nearby = _sound_pavement(own, other, chosen[::_PIECES_A_STATION])
    everywhere = _sound_pavement(
        own, other, np.arange(0, len(asked), len(asked) // _SURVEY_WIDE_STATIONS + 1)
    )
    stations = np.append(nearby, everywhere)
    here, there = (sample_evidence(cycle, np.append(places, stations)) for cycle in (own, other))

    # A mask's survey keeps no appearance, and so looks like any other.
    ratios = np.nan_to_num(np.log((there.look + 1) / (here.look + 1)))
    red, green, blue, texture = ratios.T
    contrasts = np.column_stack([green, texture, blue - red, green - (red + blue) / 2])
    if len(everywhere):
        exposure, _, *balance = np.median(contrasts[-len(everywhere) :], axis=0)
        contrasts[:, :2] -= np.clip(exposure, -_EXPOSURE, _EXPOSURE)
        contrasts[:, 2:] -= np.clip(balance, -_WHITE_BALANCE, _WHITE_BALANCE)
    spot_light, _, bluer, greener = contrasts[: len(places)].T
    # A crack is itself dark and rough, so more light and less grain are judged on the pavement beside it.
    light_around, texture_around = _around(places, stations, contrasts[len(places) :, :2]).T
    grains = texture_around - np.minimum(light_around, 0)
    # The worse quarter decides, so that a crack just under the edge of a vehicle counts as hidden.
    brightest, least_grain = np.quantile(light_around, 0.75, axis=0), np.quantile(grains, 0.25, axis=0)
    grain = np.median(grains, axis=0)
    light = np.where(spot_light < 0, spot_light, np.clip(brightest, 0, spot_light))

    recoloured = np.hypot(bluer, greener) > _OTHER_COLOUR
    relit = recoloured | (np.abs(light) > _OTHER_LIGHT)
    # Shade is lit by the sky alone, so it is darker and bluer. A repair is only darker.
    only_own_shade = (spot_light > 0) & (bluer < 0) & (grain > -_BLURRED)
    repair = may_be_repaired & ~recoloured & (light < 0) & (light > -_FRESH_ASPHALT)
    hidden = (relit & ~only_own_shade & ~repair) | (least_grain < -_FEATURELESS)
    blur = np.where(grain < -_BLURRED, np.exp(-grain), 1)
    softness = np.maximum(other.survey.run.gsd_mm / own.survey.run.gsd_mm, blur)

    def spread(values: np.ndarray) -> np.ndarray:
        whole = np.zeros(len(asked), values.dtype)
        whole[chosen] = values[: len(chosen)]
        return whole

    return Sight(*map(spread, (here.faint, there.faint, relit, hidden, softness)))


def _sound_pavement(own: Cycle, other: Cycle, beside: np.ndarray) -> Places:
    """Places on each side of these pieces that both flights saw, and that are clear of cracks."""
    pieces = own.pieces
    places = (pieces.middle[beside] + _BESIDE_M * pieces.heading[beside] * [[1j], [-1j]]).ravel()
    is_clear = np.isinf(pieces.tree.query(as_xy(places), distance_upper_bound=_CLEAR_OF_CRACKS_M)[0])
    return places[is_clear & own.covers(places) & other.covers(places)]


def _around(places: Places, stations: Places, values: np.ndarray) -> np.ndarray:
    """The values at the few stations nearest to each place."""
    if not len(stations):
        return np.zeros((len(places), 1, values.shape[1]))
    ranks = np.arange(min(_STATIONS_AROUND, len(stations))) + 1
    return values[tree_of(stations).query(as_xy(places), ranks)[1]]
