"""Telling pavement from the blank collar round it, declared or not.

Colour alone cannot: the bottom of a crack may be as black as any collar. So a blank area counts as collar
only where it is wider than a crack, or lies along the edge of the file.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from crackgis.raster.bands import Colour

BLACK, WHITE = (0, 0, 0), (255, 255, 255)
# How far each pixel can be trusted. A fringe was observed, but the collar has bled into its colour.
UNOBSERVED, FRINGE, CLEAN = 0, 1, 2

WIDEST_CRACK_MM = 75
_FLAT, _RINGING = 4, 28  # grey levels from blank: deep in a collar, and where JPEG rings beside its edge
_RINGING_PX = 16  # one JPEG block, with subsampled colour


@dataclass(frozen=True)
class Collar:
    colours: Sequence[Colour]
    crack_px: int  # odd
    fringe_px: int

    @classmethod
    def of(cls, colours: Sequence[Colour], gsd_mm: float, lossy: bool) -> "Collar":
        return cls(colours, int(np.clip(WIDEST_CRACK_MM / gsd_mm, 13, 75)) | 1, 3 if lossy else 1)

    @property
    def reach(self) -> int:
        """How many pixels away something can change a pixel's state."""
        return self.crack_px + 2 * _RINGING_PX + self.crack_px // 2 + self.fringe_px

    def states(
        self, pixels: np.ndarray, valid: np.ndarray | None, edges: Sequence[bool]
    ) -> np.ndarray | None:
        """UNOBSERVED, FRINGE or CLEAN for each pixel, or None when all are clean.

        `edges` says whether the window's top, bottom, left and right are the file's own.
        """
        for colour in self.colours:
            if self._might_hold(colour, pixels, valid, edges):
                collar = self._find(colour, pixels, valid, edges)
                if collar.any():
                    valid = ~collar if valid is None else valid & ~collar
        if valid is None:
            return None
        observed = valid.view(np.uint8)
        inner = cv2.erode(observed, _square(2 * self.fringe_px + 1))
        if self.fringe_px == 1 and _is_cut_cleanly(pixels, observed, inner):
            return observed * CLEAN
        return observed + inner

    def _might_hold(
        self, colour: Colour, pixels: np.ndarray, valid: np.ndarray | None, edges: Sequence[bool]
    ) -> bool:
        """A look at one pixel in a hundred, which spares most windows the rest."""

        def blank(where: tuple[slice, slice], tolerance: int) -> np.ndarray:
            near = _near(np.ascontiguousarray(pixels[where]), colour, tolerance) > 0
            return near if valid is None else near & valid[where]

        step = self.crack_px // 2
        sparse = blank(np.s_[::step, ::step], _FLAT)
        if valid is not None and sparse.any():
            return True
        if (sparse[1:, 1:] & sparse[:-1, 1:] & sparse[1:, :-1] & sparse[:-1, :-1]).any():
            return True
        sides = np.s_[:1, ::step], np.s_[-1:, ::step], np.s_[::step, :1], np.s_[::step, -1:]
        return any(blank(side, _RINGING).any() for side, edge in zip(sides, edges, strict=True) if edge)

    def _find(
        self, colour: Colour, pixels: np.ndarray, valid: np.ndarray | None, edges: Sequence[bool]
    ) -> np.ndarray:
        top, bottom, left, right = (self.crack_px * edge for edge in edges)

        def padded(image: np.ndarray, value: int) -> np.ndarray:
            return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=value)

        def wide(blank: np.ndarray) -> np.ndarray:
            return cv2.morphologyEx(blank | void, cv2.MORPH_OPEN, _square(self.crack_px))

        def beside(blank: np.ndarray) -> np.ndarray:
            return cv2.dilate(blank, _square(2 * _RINGING_PX + 1))

        height, width = pixels.shape[:2]
        void = padded(np.zeros((height, width), np.uint8) if valid is None else ~valid * np.uint8(255), 255)
        ringing = padded(_near(pixels, colour, _RINGING), 0) & ~void
        flat = padded(_near(pixels, colour, _FLAT), 0)
        # Deep shade is as dark as ringing, so that counts only beside pixels that are truly blank.
        collar = wide(ringing) & ringing
        collar &= beside(collar & flat & beside(wide(flat)))
        for _ in range(self.crack_px // 2):  # into the notches of a ragged edge
            collar = cv2.dilate(collar, _square(3)) & ringing
        return collar[top : top + height, left : left + width] > 0


def _is_cut_cleanly(pixels: np.ndarray, observed: np.ndarray, inner: np.ndarray) -> bool:
    """Whether the outermost observed pixels have, on average, the colour of the next ones in."""
    outermost, next_in = observed - inner, inner - cv2.erode(inner, _square(3))
    return np.allclose(cv2.mean(pixels, outermost), cv2.mean(pixels, next_in), rtol=0, atol=_FLAT)


def is_white(pixel: np.ndarray) -> bool:
    return bool(pixel.min() >= 255 - _FLAT)


def flat_colour(pixels: np.ndarray) -> Colour | None:
    return tuple(pixels[0, 0].tolist()) if (pixels == pixels[0, 0]).all() else None


def is_grainy(pixels: np.ndarray) -> bool:
    """Most neighbours differ, as in a photograph and in no drawing."""
    differs = (pixels[:, 1:] != pixels[:, :-1]).any(axis=2)
    return np.count_nonzero(differs) > 0.75 * differs.size


def _near(pixels: np.ndarray, colour: Colour, tolerance: int) -> np.ndarray:
    if colour not in (BLACK, WHITE):
        tolerance = 0  # pavement comes close to any other colour
    centre = np.array(colour, float)
    return cv2.inRange(pixels, (centre - tolerance).clip(0), (centre + tolerance).clip(max=255))


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)
