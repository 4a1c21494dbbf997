"""Binary morphology on the image of the cracks, and conversion between masks and polygons."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Shapes, polygons_of
from crackgis.vectors.shapes import repaired

PIXEL_M = 0.03

Mask = NDArray[np.bool_]


@cache
def disc(radius: float) -> NDArray[np.uint8]:
    steps = np.arange(-int(radius), int(radius) + 1)
    return (np.hypot(steps, steps[:, None]) <= radius).view(np.uint8)


def dilate(mask: Mask, radius: float) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool)


def erode(mask: Mask, radius: float) -> Mask:
    """The image's edge erodes it too."""
    return cv2.erode(mask.view(np.uint8), disc(radius), borderValue=(0,)).view(bool)


def find_contours(mask: Mask) -> tuple[NDArray[np.object_], NDArray[np.float64]]:
    """The contours through each region's outermost pixels, and their areas. A hole's area is negative."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return np.fromiter(contours, object), -np.array([cv2.contourArea(each, True) for each in contours])


def fill_contours(contours: Iterable[NDArray], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, np.uint8)
    for contour in contours:  # Together, one that lies within another would be taken for a hole.
        cv2.fillPoly(mask, [contour], 1)
    return mask.view(bool)


def small_holes(mask: Mask, largest_area: float) -> Mask:
    contours, area = find_contours(mask)
    return fill_contours(contours[(area < 0) & (-area <= largest_area)], mask.shape) & ~mask


def rasterize(area: shapely.Geometry, corner: NDArray[np.intp], shape: tuple[int, ...]) -> Mask:
    """An area in metres, on an image whose first pixel is `corner`."""
    bounds = np.append(corner - 2, corner + shape[::-1] + 2) * PIXEL_M
    rings = shapely.get_rings(polygons_of(shapely.clip_by_rect(area, *bounds)))
    contours = [np.rint(shapely.get_coordinates(ring) / PIXEL_M - corner).astype(np.int32) for ring in rings]
    return cv2.fillPoly(np.zeros(shape, np.uint8), contours, 1).view(bool)


def polygonize(mask: Mask, corner: NDArray[np.intp], core: NDArray[np.intp]) -> Shapes:
    """The part of a mask within the bounds `core`, as polygons in the pixels of the whole survey."""
    left, top, right, bottom = core
    # Contours run through pixel centres, so tiles abut when they share a row.
    contours, nesting = cv2.findContours(
        mask[top : bottom + 1, left : right + 1].view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    kept = [number for number, contour in enumerate(contours) if len(contour) > 2]
    if not kept:
        return np.empty(0, object)
    rings = [shapely.linearrings(contours[number][:, 0] + corner + core[:2]) for number in kept]
    # OpenCV lists each outer ring just before its holes.
    return polygons_of(repaired(shapely.polygons(rings, indices=np.cumsum(nesting[0, kept, 3] < 0) - 1)))
