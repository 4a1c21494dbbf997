"""The rigid transform of one window of cracks: cross-correlation, then iterative closest points (ICP)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import fft, ndimage

from crackgis.change.segments import Floats, Nearest, Segments
from crackgis.geometry import Points, cross

MATCH_M = 0.01
"""Two flights draw the same crack within about this of each other."""
MARGIN_M = 0.2
"""One transform is clearly better than another if it matches this much more crack."""

_CELL_M = 0.04
_ICP_REACHES_M = (0.06, 0.04, 0.025, 0.015, 0.012)
_SLIDE_M = 0.1
# Damping of each step in east, north and rotation, as the length of crack that would resist it as much.
_DAMPING = np.diag([0.02, 0.02, 0.3])


@dataclass(frozen=True)
class Rigid:
    """Takes a point z to rotation * z + shift."""

    rotation: complex = 1
    shift: complex = 0

    def __call__(self, points: Any) -> Any:
        return self.rotation * points + self.shift

    def inverse(self, points: Points) -> Points:
        return (points - self.shift) / self.rotation

    def then(self, radians: float, about: complex, shift: complex) -> Self:
        rotation = complex(np.exp(1j * radians))
        return type(self)(rotation * self.rotation, rotation * (self.shift - about) + about + shift)


@dataclass(frozen=True)
class Fit:
    transform: Rigid
    matched_m: float
    is_constrained: bool
    """Whether the cracks fix the transform in every direction. Straight, parallel ones let it slide."""


def fit_rigid(moving: Segments, fixed: Segments, transform: Rigid) -> Fit:
    """Point-to-line ICP from `transform`, with a reach that shrinks at each step."""
    for reach in _ICP_REACHES_M:
        points = transform(moving.middle)
        centre = complex(points.mean())
        near = fixed.nearest(points, moving.heading * transform.rotation, reach)
        weight = moving.length * tukey_weights(near, reach)
        normal = fixed.heading[near.segment] * 1j
        jacobian = np.array([normal.real, normal.imag, cross(points - centre, normal)])
        information = (jacobian * weight) @ jacobian.T
        east, north, radians = np.linalg.solve(information + _DAMPING, -jacobian @ (weight * near.across))
        transform = transform.then(radians, centre, complex(east, north))

    def matched_m(shift: complex) -> float:
        near = fixed.nearest(transform(moving.middle) + shift, moving.heading * transform.rotation, MATCH_M)
        return float(moving.length[near.runs_along(MATCH_M)].sum())

    # The fit is well constrained if sliding it in its weakest direction loses the match.
    slide = complex(*np.linalg.eigh(information[:2, :2])[1][:, 0]) * _SLIDE_M
    matched = matched_m(0)
    return Fit(transform, matched, matched - max(matched_m(slide), matched_m(-slide)) >= MARGIN_M)


def tukey_weights(near: Nearest, reach_m: float) -> Floats:
    """One for no gap, falling smoothly to zero at the reach. Zero for segments that cross."""
    return (1 - np.minimum(near.gap / reach_m, 1) ** 2) ** 2 * near.parallel


def correlate(
    moving: Segments, fixed: Segments, guess: Rigid, reach_m: float, radians: float, count: int
) -> list[Rigid]:
    """The likeliest transforms within this shift and rotation of a guess, by correlating crack directions."""
    points = guess(moving.middle)
    centre = complex(points.mean())
    points -= centre
    radius = float(np.abs(points).max()) + 2 * _CELL_M
    near = fixed.around(centre, radius + reach_m)
    size = fft.next_fast_len(int(2 * (radius + reach_m) / _CELL_M) + 2)
    # Blurred, so that the score does not depend on how the cracks fall on the cells.
    target = ndimage.fourier_gaussian(_spectrum(near.middle - centre, near.heading, near.length, size), 0.7)

    steps = int(radians * radius / _CELL_M / 1.5)
    angles = np.linspace(-radians, radians, 2 * steps + 1) if steps else np.zeros(1)
    offsets = np.arange(-int(reach_m / _CELL_M), int(reach_m / _CELL_M) + 1)
    best, best_angle = np.zeros((2, len(offsets), len(offsets)))
    for angle in sorted(angles, key=abs):
        rotation = np.exp(1j * angle)
        rotated = _spectrum(
            points * rotation, moving.heading * guess.rotation * rotation, moving.length, size
        )
        score = fft.ifft2(target * rotated.conj()).real[np.ix_(offsets, offsets)]
        best_angle[score > best] = angle
        best = np.maximum(best, score)

    shifts = (offsets + 1j * offsets[:, None]) * _CELL_M
    # Of equal scores, as along a straight crack, the smallest shift wins.
    best *= 1 - 0.02 * np.abs(shifts) / reach_m
    peaks = np.flatnonzero((best == ndimage.maximum_filter(best, 7)) & (best > 1e-6))
    peaks = peaks[np.argsort(-best.flat[peaks], kind="stable")[:count]]
    return [guess.then(best_angle.flat[peak], centre, shifts.flat[peak]) for peak in peaks]


def _spectrum(points: Points, headings: Points, lengths: Floats, size: int) -> np.ndarray:
    """The FFT of an image of doubled angles, in which parallel cracks correlate and unrelated ones cancel."""
    image = np.zeros((size, size), np.complex64)
    rows, columns = (np.rint(part / _CELL_M).astype(np.intp) % size for part in (points.imag, points.real))
    np.add.at(image, (rows, columns), (headings**2 * lengths).astype(np.complex64))
    return fft.fft2(image)
