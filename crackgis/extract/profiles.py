"""The darkness of the image across a crack, centred on it and relative to the pavement beside it."""

from typing import NamedTuple

import cv2
import numpy as np

# Distances from the crack's centre, in pixels: close together where narrow cracks have their edges.
_REACH = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 21, 24, 27, 30], np.float32)
_ACROSS = np.concatenate([-_REACH[:0:-1], _REACH])
_CENTRE = len(_REACH) - 1

# A row is the darkness (0 pavement, 1 black) at each of these distances, then the pavement's roughness,
# then how much its brightness differs between the two sides.
DISTANCES = _REACH[:-1]
PROFILE_FIELDS = len(DISTANCES) + 2

_NARROW_WIDTHS = (2, 3, 4.5, 6.5, 9, 12, 16)
_WIDE_WIDTHS = (21, 27, 33, 39, 45, 51)
# A hairline between two painted lines, or in a pole's shadow, also lies in a wide dark band.
_WIDE_ADVANTAGE = 4.0
_ORDINARY_ROUGHNESS = 0.12
_STAIN_CONTRAST = 0.1
_BATCH = 4096


class _Bars(NamedTuple):
    """Dark bars to try on a profile. The matrices hold one row of sample weights a bar."""

    centre: np.ndarray
    width: np.ndarray
    preference: np.ndarray
    sides: np.ndarray
    parts: np.ndarray
    imbalance: np.ndarray


def _mean_over(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Weights that average a profile between each `start` and `stop`."""
    cells = np.concatenate([[-np.inf], (_ACROSS[1:] + _ACROSS[:-1]) / 2, [np.inf]])
    overlap = np.diff(np.clip(cells, start[:, None], stop[:, None]))
    return (overlap / (stop - start)[:, None]).astype(np.float32)


def _bars() -> _Bars:
    shapes = [(centre, width) for width in _NARROW_WIDTHS for centre in range(-3, 4)]
    shapes += [(centre, width) for width in _WIDE_WIDTHS for centre in (-3, 0, 3)]
    centre, width = np.array(shapes, np.float32).T
    low, high = centre - width / 2, centre + width / 2
    # Every part of a bar must be dark, or two cracks side by side would pass for one.
    part = np.maximum(width * 0.4, np.minimum(width, 3))
    parts = np.stack([_mean_over(start, start + part) for start in (low, centre - part / 2, high - part)])
    # Stains and ruts are wide but pale.
    parts *= 1 + _STAIN_CONTRAST * np.clip((width[:, None] - 3) / 9, 0, 1)
    left, right = _mean_over(low - 3.5, low - 0.5), _mean_over(high + 0.5, high + 3.5)
    # A crack off the bar's centre darkens one of the bar's edges and lightens the other.
    span = np.clip(width / 4, 1.5, 3)
    edges = _mean_over(low - span, np.minimum(low + span, centre))
    edges -= _mean_over(np.maximum(high - span, centre), high + span)
    length = span + np.minimum(span, width / 2)
    imbalance = (edges * length[:, None] - (left - right) * span[:, None]) / 2
    preference = width**0.15 * (1 - 0.02 * centre**2 / np.maximum(width / 3, 1))
    return _Bars(centre, width, preference, np.stack([left, right]), parts, imbalance)


_BARS = _bars()
_NARROW = int((_BARS.width <= _NARROW_WIDTHS[-1]).sum())


def _beyond(gap: float) -> np.ndarray:
    """For each bar, weights over `_REACH` that average the pavement from `gap` past its edge."""
    start = _BARS.width / 2 + gap
    return _mean_over(start, _BARS.width / 2 + 7.5)[:, _CENTRE:]


_PAVEMENT = _beyond(2.5)
_SHOULDER = _beyond(1.0)
_WITHIN = (_BARS.width[:, None] / 2 + 3.5 >= DISTANCES).astype(np.float32)


def measure_profiles(
    grey: np.ndarray, points: np.ndarray, normals: np.ndarray, *, gsd_mm: float
) -> np.ndarray:
    """One row of `PROFILE_FIELDS` for each point, NaN where nothing dark crosses it.

    `points` are (x, y) within about 3 px of a crack's centre, and `normals` the step in pixels that moves
    `gsd_mm` across it. Rows are in units of that step, and depend only on pixels within about 32 of them.
    """
    profiles = np.empty((len(points), PROFILE_FIELDS), np.float32)
    for start in range(0, len(points), _BATCH):
        batch = slice(start, start + _BATCH)
        near, across = np.asarray(points[batch], np.float64), _snap(normals[batch])
        # Finding the centre and measuring it on different cuts keeps a dark stone from doing both.
        bar, offset, found = _locate(_sample(grey, near, across, along=(-3, 0, 3)))
        centred = _sample(grey, near + offset[:, None] * across, across, along=(-1.5, 1.5))
        profiles[batch] = np.where(found[:, None], _fold(centred, bar), np.nan)
    return profiles


def _snap(values: np.ndarray) -> np.ndarray:
    """Round to a grid on which float32 sums are exact, so that a tile's origin changes nothing."""
    return (np.rint(np.asarray(values) * 256) / 256).astype(np.float32)


def _sample(
    grey: np.ndarray, points: np.ndarray, normals: np.ndarray, along: tuple[float, ...]
) -> np.ndarray:
    """Grey levels at `_ACROSS`, averaged over parallel cuts at the given steps along the crack."""
    (x, y), (dx, dy) = _snap(points).T, normals.T
    steps = np.stack([np.ones_like(_ACROSS), _ACROSS])
    total = np.zeros((len(points), len(_ACROSS)), np.float32)
    for step in along:
        columns = np.column_stack([x - step * dy, dx]) @ steps
        rows = np.column_stack([y + step * dx, dy]) @ steps
        total += cv2.remap(grey, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return total / len(along)


def _locate(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The bar that best matches each profile, the crack's offset, and whether there is a crack at all."""
    # The weaker side counts, so that the edge of a shadow or of paint is no bar.
    contrast = (levels @ _BARS.sides.mT).min(axis=0) - (levels @ _BARS.parts.mT).max(axis=0)
    score = contrast * _BARS.preference
    row = np.arange(len(levels))
    narrow = score[:, :_NARROW].argmax(axis=1)
    wide = score[:, _NARROW:].argmax(axis=1) + _NARROW
    advantage = np.where(_BARS.width[narrow] == _NARROW_WIDTHS[-1], 1, _WIDE_ADVANTAGE)
    bar = np.where(contrast[row, wide] > advantage * contrast[row, narrow], wide, narrow)
    depth = contrast[row, bar]
    shift = _dot(levels, _BARS.imbalance[bar]) / np.maximum(depth, 1)
    limit = np.clip(_BARS.width[bar] / 4, 0.75, 3)
    return bar, _BARS.centre[bar] + np.clip(shift, -limit, limit), depth > 0.5


def _fold(levels: np.ndarray, bar: np.ndarray) -> np.ndarray:
    """Average the two halves of centred profiles, each relative to the pavement on its own side."""
    halves = np.stack([levels[:, _CENTRE::-1], levels[:, _CENTRE:]])
    pavement = np.maximum(_dot(halves, _PAVEMENT[bar]), 1)
    darkness = 1 - halves / pavement[..., None]
    step = np.log(pavement / pavement.min(axis=0))
    variance = _dot(darkness**2, _SHOULDER[bar])
    # A side that holds another crack or an edge is far from flat, and yields to the other.
    # Beside an edge that is too close to show so, the crack is in the darker side unless light lies between.
    light = _dot(np.minimum(darkness[..., :-1], 0) ** 2, _WITHIN[bar])
    trouble = variance + (0.3 * step) ** 2 + 1.5 * light * step[::-1]
    share = 1 / (trouble**2 + _ORDINARY_ROUGHNESS**4)
    share /= share.sum(axis=0)
    folded = (darkness[..., :-1] * share[..., None]).sum(axis=0) * _WITHIN[bar]
    return np.column_stack([folded, np.sqrt((variance * share).sum(axis=0)), step.max(axis=0)])


def _dot(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,ij->...i", values, weights)
