"""Whether the other flight could have shown a crack, from the light, colour and texture of the two."""

from typing import NamedTuple

import numpy as np

from crackgis.change.epochs import Epoch
from crackgis.change.evidence import sample_evidence
from crackgis.change.segments import Floats, Mask
from crackgis.geometry import Points, as_xy
from crackgis.geometry.neighbours import kd_tree

# Centreline probabilities: under the first there is no trace of a crack, and from the last it is certain.
NO_TRACE, FAINT, DETECTED, CERTAIN = 0.05, 0.2, 0.5, 0.65

_BESIDE_M, _CLEAR_OF_CRACKS_M = 0.1, 0.07
_SEGMENTS_PER_SAMPLE, _SURVEY_WIDE_SAMPLES, _NEAREST_SAMPLES = 4, 5000, 9

# All of these are natural logarithms of the ratio between the two flights.
_EXPOSURE, _WHITE_BALANCE = 0.4, 0.1
"""The most that is put down to the camera. Beyond it, a whole flight lay in shade."""
_OTHER_LIGHT, _OTHER_COLOUR = 0.4, 0.18
_FRESH_ASPHALT = 1.0
_BLURRED, _FEATURELESS = np.log(1.5), np.log(3)


class Visibility(NamedTuple):
    """One value for each segment of an epoch. They mean something only for those that were asked about."""

    here: Floats
    """The centreline probability in this survey."""
    there: Floats
    """The same in the other."""
    relit: Mask
    """The light or colour differs between the two flights."""
    hidden: Mask
    """The other flight had shadow, glare or something lying here."""
    coarseness: Floats
    """How many times coarser or more blurred the other flight is."""


def visibility_of(own: Epoch, other: Epoch, asked: Mask, *, may_be_repaired: bool) -> Visibility:
    chosen, points = np.flatnonzero(asked), own.segments.middle[asked]
    nearby = _sound_pavement(own, other, chosen[::_SEGMENTS_PER_SAMPLE])
    everywhere = _sound_pavement(own, other, np.s_[:: len(asked) // _SURVEY_WIDE_SAMPLES + 1])
    samples = np.append(nearby, everywhere)
    here, there = (sample_evidence(epoch, np.append(points, samples)) for epoch in (own, other))

    # A mask's survey keeps no appearance, and so looks like any other.
    ratios = np.nan_to_num(np.log((there.appearance + 1) / (here.appearance + 1)))
    red, green, blue, texture = ratios.T
    contrasts = np.column_stack([green, texture, blue - red, green - (red + blue) / 2])
    if len(everywhere):
        exposure, _, *balance = np.median(contrasts[-len(everywhere) :], axis=0)
        contrasts[:, :2] -= np.clip(exposure, -_EXPOSURE, _EXPOSURE)
        contrasts[:, 2:] -= np.clip(balance, -_WHITE_BALANCE, _WHITE_BALANCE)
    spot_light, _, bluer, greener = contrasts[: len(points)].T
    # A crack is itself dark and rough, so more light and less grain are judged on the pavement beside it.
    light_around, texture_around = _at_nearest(points, samples, contrasts[len(points) :, :2]).T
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
    coarseness = np.maximum(other.survey.run.gsd_mm / own.survey.run.gsd_mm, blur)

    def spread(values: np.ndarray) -> np.ndarray:
        whole = np.zeros(len(asked), values.dtype)
        whole[chosen] = values[: len(chosen)]
        return whole

    return Visibility(*map(spread, (here.probability, there.probability, relit, hidden, coarseness)))


def _sound_pavement(own: Epoch, other: Epoch, beside: np.ndarray | slice) -> Points:
    """Points on each side of these segments that both flights saw, and that are clear of cracks."""
    segments = own.segments
    points = (segments.middle[beside] + _BESIDE_M * segments.heading[beside] * [[1j], [-1j]]).ravel()
    is_clear = np.isinf(segments.tree.query(as_xy(points), distance_upper_bound=_CLEAR_OF_CRACKS_M)[0])
    return points[is_clear & own.covers(points) & other.covers(points)]


def _at_nearest(points: Points, samples: Points, values: np.ndarray) -> np.ndarray:
    """The values at the few samples nearest to each point."""
    if not len(samples):
        return np.zeros((len(points), 1, values.shape[1]))
    ranks = np.arange(min(_NEAREST_SAMPLES, len(samples))) + 1
    return values[kd_tree(samples).query(as_xy(points), ranks)[1]]
