"""Resampling with OpenCV: between pixel sizes, and from a file's pixels to the mosaic's."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from affine import Affine

from crackgis.raster.collar import CLEAN
from crackgis.raster.grid import Box, mapped_boxes

Window = tuple[np.ndarray, np.ndarray | None]  # pixels, and their states (None: all clean)

_CUBIC_REACH = 2


def aligned(box: Box, scale: tuple[float, float]) -> tuple[Box, Box]:
    """Grid pixels around `box` whose edges are also source pixels' edges, and those source pixels."""

    def span(start: int, end: int, factor: float) -> tuple[int, int]:
        period = factor.as_integer_ratio()[1]
        margin = math.ceil(_CUBIC_REACH / factor) if factor < 1 else 0
        return (start - margin) // period * period, -(-(end + margin) // period) * period

    across, down = scale
    (top, bottom), (left, right) = span(box.top, box.bottom, down), span(box.left, box.right, across)
    source = Box(round(top * down), round(left * across), round(bottom * down), round(right * across))
    return Box(top, left, bottom, right), source


def resized(image: np.ndarray, shape: tuple[int, int], enlarge: int = cv2.INTER_CUBIC) -> np.ndarray:
    """Averaged over areas along an axis that shrinks, and interpolated along one that grows."""
    shrunk = min(shape[0], image.shape[0]), min(shape[1], image.shape[1])
    for step, method in ((shrunk, cv2.INTER_AREA), (shape, enlarge)):
        if step != image.shape[:2]:
            image = cv2.resize(image, step[::-1], interpolation=method)
    return image


def warped(read: Callable[[Box], Window], extent: Box, to_file: Affine, box: Box) -> Window | None:
    """A box of the mosaic from a file that is flipped, turned, coarser or off the lattice."""
    needed = Box(*mapped_boxes(np.array(box), to_file)[0].tolist()).grown(_CUBIC_REACH).clipped(extent)
    if needed.is_empty:
        return None
    pixels, states = read(needed)
    # OpenCV puts pixels' centres at whole numbers.
    to_window = Affine.translation(-needed.left - 0.5, -needed.top - 0.5) @ to_file
    matrix = np.reshape((to_window @ Affine.translation(box.left + 0.5, box.top + 0.5))[:6], (2, 3))

    def warp(image: np.ndarray, method: int, border: int) -> np.ndarray:
        return cv2.warpAffine(image, matrix, box.shape[::-1], None, method | cv2.WARP_INVERSE_MAP, border)

    on_lattice = all(float(term).is_integer() for term in to_file)
    pixels = warp(pixels, cv2.INTER_NEAREST if on_lattice else cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
    states = np.full(needed.shape, CLEAN, np.uint8) if states is None else states
    states = warp(states, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)  # beyond the file is 0, unobserved
    return pixels, None if states.min() == CLEAN else states
