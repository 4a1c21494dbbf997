"""The fragments that cracks break pavement into. Everything here is in pixels.

Real crack networks have gaps, so a fragment need not be a closed cell of the graph. The cracks are dilated
by a radius, which closes gaps of twice that, and each enclosed region is measured back out to the cracks.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.condition.patterns.masks import Mask, find_contours
from crackgis.geometry import as_points

# These close gaps of about 5, 20 and 30 cm.
SMALL_RADIUS, MEDIUM_RADIUS, LARGE_RADIUS = 1.2, 3.2, 4.9

FRAGMENT = np.dtype(
    [
        ("middle", complex),
        ("side", float),  # the longest
        ("area", float),
        ("score", float),  # from 0 to 1, how well it fits its kind of pattern
        ("is_whole", bool),  # not cut by the edge of the imagery
        ("contour", object),  # of the region inside the dilated cracks
    ]
)
Fragments = NDArray[np.void]

# Trying eight angles overstates a square's side by a tenth at most.
_DIRECTIONS = np.exp(1j * np.linspace(0, np.pi, 16, endpoint=False)).astype(np.complex64)


def find_fragments(clear: Mask, radius: float, longest: float) -> Fragments:
    """The enclosed regions of `clear`, which is the pavement further than `radius` from any crack."""
    contours, area = find_contours(clear)
    is_region = (area >= 0) & (area <= longest**2)
    contours, area, rim = contours[is_region], area[is_region], 2 * radius + 1
    middle, length, breadth = _bounding_rectangles(contours)
    fragments = np.ones(len(contours), FRAGMENT)
    fragments["middle"], fragments["side"], fragments["contour"] = middle, length + rim, contours
    fragments["area"] = area + (length + breadth + rim) * rim
    off_the_edge = np.pad(np.ones_like(clear[1:-1, 1:-1]), 1)
    return fragments[(fragments["side"] <= longest) & lie_within(contours, off_the_edge)]


def closed_cells(uncracked: Mask, longest: float) -> Fragments:
    """Fragments with no gaps. In the finest networks, any dilation of the cracks would fill them."""
    _, _, stats, middles = cv2.connectedComponentsWithStats(uncracked.view(np.uint8), connectivity=4)
    _, _, width, height, area = stats[1:].T
    cells = np.ones(len(area), FRAGMENT)
    cells["middle"], cells["side"] = as_points(middles[1:].astype(float)), np.maximum(width, height) + 1
    cells["area"] = area + width + height + 1
    return cells[cells["side"] <= longest]


def lie_within(contours: NDArray[np.object_], mask: Mask) -> Mask:
    (x, y), starts = _vertices(contours)
    return np.logical_and.reduceat(mask[y, x], starts)


def _bounding_rectangles(contours: NDArray[np.object_]) -> tuple[NDArray, NDArray, NDArray]:
    """The middle, length and breadth of the rotated rectangle of least perimeter around each contour."""
    xy, starts = _vertices(contours)
    x, y = xy.astype(np.float32)
    along = _DIRECTIONS.real[:, None] * x + _DIRECTIONS.imag[:, None] * y
    low, high = (end.reduceat(along, starts, axis=1) for end in (np.minimum, np.maximum))
    sides, middles = (each.reshape(2, len(_DIRECTIONS) // 2, -1) for each in (high - low, (high + low) / 2))
    best, contour = (sides[0] + sides[1]).argmin(axis=0), np.arange(len(contours))
    (a, b), (u, v) = sides[:, best, contour], middles[:, best, contour]
    return (u + 1j * v) * _DIRECTIONS[best], np.maximum(a, b), np.minimum(a, b)


def _vertices(contours: NDArray[np.object_]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The columns and rows of all the vertices, and where each contour starts among them."""
    sizes = np.fromiter(map(len, contours), np.intp)
    return np.concatenate([np.empty((0, 1, 2), np.int32), *contours])[:, 0].T, np.cumsum(sizes) - sizes
