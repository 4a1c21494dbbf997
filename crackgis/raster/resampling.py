"""Changing pixel size, in ways that give the same values wherever a window falls."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from affine import Affine

from crackgis.raster.collar import CLEAN, UNOBSERVED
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
    down, across = np.ogrid[box.top : box.bottom, box.left : box.right]
    x = to_file.a * (across + 0.5) + (to_file.b * (down + 0.5) + to_file.c)
    y = to_file.d * (across + 0.5) + (to_file.e * (down + 0.5) + to_file.f)
    outside = (x < 0) | (x >= extent.right) | (y < 0) | (y >= extent.bottom)
    # Rounded before the window's own origin comes off, and so exact in single precision.
    map_x, map_y = (
        (np.rint(z * 32) / 32 - 0.5 - start).astype(np.float32)
        for z, start in ((x, needed.left), (y, needed.top))
    )

    def sampled(image: np.ndarray, method: int) -> np.ndarray:
        return cv2.remap(image, map_x, map_y, method, borderMode=cv2.BORDER_REPLICATE)

    on_lattice = all(float(term).is_integer() for term in to_file)
    pixels = sampled(pixels, cv2.INTER_NEAREST if on_lattice else cv2.INTER_CUBIC)
    if states is None and not outside.any():
        return pixels, None
    states = np.full(box.shape, CLEAN, np.uint8) if states is None else sampled(states, cv2.INTER_NEAREST)
    states[outside] = UNOBSERVED
    return pixels, states
