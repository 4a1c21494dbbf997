"""Laying one small window of cracks on another: a search over shifts and turns, and then a fine fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, ndimage

from crackgis.change.pieces import Floats, Pieces, Places

CLOSE_M = 0.01
"""Two flights draw the same crack within about this of each other."""
FIRM_M = 0.2
"""A pose stands out if it matches this much more crack than another."""

_CELL_M = 0.04
_CAPTURE_M = (0.06, 0.04, 0.025, 0.015, 0.012)
_SLIDE_M = 0.1
# The pull towards the pose that a fit starts from, as metres of crack, and metres of crack a metre out.
_STIFFNESS = np.diag([0.02, 0.02, 0.3])


@dataclass(frozen=True)
class Pose:
    """Takes a place z to turn * z + shift."""

    turn: complex = 1
    shift: complex = 0

    def __call__(self, places: Places) -> Places:
        return self.turn * places + self.shift

    def undo(self, places: Places) -> Places:
        return (places - self.shift) / self.turn

    def at(self, place: complex) -> complex:
        return self.turn * place + self.shift

    def then(self, radians: float, about: complex, shift: complex) -> Self:
        turn = complex(np.exp(1j * radians))
        return type(self)(turn * self.turn, turn * (self.shift - about) + about + shift)


@dataclass(frozen=True)
class Fit:
    pose: Pose
    matched_m: float
    firm: bool
    """Whether the cracks fix the pose in every direction. Straight, parallel ones let it slide."""


def fit(moving: Pieces, fixed: Pieces, pose: Pose) -> Fit:
    """Pull each piece across to the nearest parallel one, heeding ever nearer ones only."""
    for reach in _CAPTURE_M:
        places = pose(moving.middle)
        centre = complex(places.mean())
        near = fixed.nearest(places, moving.heading * pose.turn, reach)
        weight = moving.length * closeness(near.gap, reach) * near.parallel
        normal = fixed.heading[near.piece] * 1j
        slopes = np.array([normal.real, normal.imag, ((places - centre).conj() * normal).imag])
        information = (slopes * weight) @ slopes.T
        east, north, radians = np.linalg.solve(information + _STIFFNESS, -slopes @ (weight * near.across))
        pose = pose.then(radians, centre, complex(east, north))
    slide = complex(*np.linalg.eigh(information[:2, :2])[1][:, 0]) * _SLIDE_M
    matched, *slid = (_matched_m(moving, fixed, pose.then(0, 0, by)) for by in (0, slide, -slide))
    return Fit(pose, matched, matched - max(slid) >= FIRM_M)


def closeness(gap: Floats, reach_m: float) -> Floats:
    """Tukey's weight: one for no gap, falling smoothly to zero at the reach."""
    return (1 - np.minimum(gap / reach_m, 1) ** 2) ** 2


def search(
    moving: Pieces, fixed: Pieces, guess: Pose, reach_m: float, radians: float, count: int
) -> list[Pose]:
    """The likeliest poses within this shift and turn of a guess, by correlating the cracks' directions."""
    places = guess(moving.middle)
    centre = complex(places.mean())
    places -= centre
    radius = float(np.abs(places).max()) + 2 * _CELL_M
    near = fixed.around(centre, radius + reach_m)
    size = fft.next_fast_len(int(2 * (radius + reach_m) / _CELL_M) + 2)
    target = fft.fft2(_drawn(near.middle - centre, near.heading, near.length, size))
    # Blurred, so that the score does not depend on how the cracks fall on the cells.
    target = ndimage.fourier_gaussian(target, 0.7)

    steps = int(radians * radius / _CELL_M / 1.5)
    turns = np.linspace(-radians, radians, 2 * steps + 1) if steps else np.zeros(1)
    offsets = np.arange(-int(reach_m / _CELL_M), int(reach_m / _CELL_M) + 1)
    best, best_turn = np.zeros((2, len(offsets), len(offsets)))
    for angle in sorted(turns, key=abs):
        turn = np.exp(1j * angle)
        drawn = _drawn(places * turn, moving.heading * guess.turn * turn, moving.length, size)
        score = fft.ifft2(target * fft.fft2(drawn).conj()).real[np.ix_(offsets, offsets)]
        best_turn[score > best] = angle
        best = np.maximum(best, score)

    shifts = (offsets + 1j * offsets[:, None]) * _CELL_M
    # Of equal scores, as along a straight crack, the smallest shift wins.
    best *= 1 - 0.02 * np.abs(shifts) / reach_m
    peaks = np.flatnonzero((best == ndimage.maximum_filter(best, 7)) & (best > 1e-6))
    peaks = peaks[np.argsort(-best.flat[peaks], kind="stable")[:count]]
    return [guess.then(best_turn.flat[peak], centre, shifts.flat[peak]) for peak in peaks]


def _matched_m(moving: Pieces, fixed: Pieces, pose: Pose) -> float:
    near = fixed.nearest(pose(moving.middle), moving.heading * pose.turn, CLOSE_M)
    return float(moving.length[(near.gap <= CLOSE_M) & near.parallel].sum())


def _drawn(places: Places, headings: Places, lengths: Floats, size: int) -> np.ndarray:
    """Doubled directions on a wrapping grid: parallel cracks correlate, and unrelated ones cancel out."""
    image = np.zeros((size, size), np.complex64)
    rows, columns = (np.rint(part / _CELL_M).astype(np.intp) % size for part in (places.imag, places.real))
    np.add.at(image, (rows, columns), (headings**2 * lengths).astype(np.complex64))
    return image
