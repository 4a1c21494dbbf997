"""Masks on the coarse picture of the cracks, and the way between them and polygons."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Shapes, as_points, as_xy, polygons_of

PIXEL_M = 0.03

Mask = NDArray[np.bool_]


@cache
def disc(radius: float) -> NDArray[np.uint8]:
    steps = np.arange(-int(radius), int(radius) + 1)
    return (np.hypot(*np.meshgrid(steps, steps)) <= radius).view(np.uint8)


def grown(mask: Mask, radius: float) -> Mask:
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool)


def shrunk(mask: Mask, radius: float) -> Mask:
    """The picture's edge eats into it too."""
    return cv2.erode(mask.view(np.uint8), disc(radius), borderValue=(0,)).view(bool)


def painted(outlines: Iterable[NDArray], shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(shape, np.uint8)
    for outline in outlines:  # Together, one that lies within another would be taken for a hole.
        cv2.fillPoly(mask, [outline], 1)
    return mask.view(bool)


def holes(mask: Mask, largest: float) -> Mask:
    """Those of up to so many pixels."""
    rings, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return painted([ring for ring in rings if 0 < cv2.contourArea(ring, True) <= largest], mask.shape) & ~mask


def drawn(area: shapely.Geometry, corner: complex, shape: tuple[int, ...]) -> Mask:
    """An area in metres, on a picture whose first pixel is `corner`."""
    low, high = (corner - 2 - 2j) * PIXEL_M, (corner + complex(shape[1] + 2, shape[0] + 2)) * PIXEL_M
    rings = shapely.get_rings(
        polygons_of(shapely.clip_by_rect(area, low.real, low.imag, high.real, high.imag))
    )
    outlines = [as_xy(as_points(shapely.get_coordinates(ring)) / PIXEL_M - corner) for ring in rings]
    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [np.rint(outline).astype(np.int32) for outline in outlines], 1)
    return mask.view(bool)


def traced(mask: Mask, corner: complex, core: NDArray[np.intp]) -> Shapes:
    """The core's part of a mask, as polygons in pixels."""
    left, top, right, bottom = core
    # Outlines run through pixel centres, so tiles abut when they share a row.
    outlines, nesting = cv2.findContours(
        mask[top : bottom + 1, left : right + 1].view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    kept = [number for number, outline in enumerate(outlines) if len(outline) > 2]
    if not kept:
        return np.empty(0, object)
    rings = shapely.linearrings(
        np.concatenate([outlines[number] for number in kept])[:, 0] + (left + corner.real, top + corner.imag),
        indices=np.repeat(np.arange(len(kept)), [len(outlines[number]) for number in kept]),
    )
    # OpenCV lists each outer ring just before its holes.
    return _valid(shapely.polygons(rings, indices=np.cumsum(nesting[0, kept, 3] < 0) - 1))


def joined(outlines: Shapes) -> Shapes:
    """Whole polygons in metres, from each tile's in pixels."""
    whole = polygons_of(shapely.disjoint_subset_union_all(outlines))
    return shapely.transform(
        polygons_of(shapely.simplify(whole, 1, preserve_topology=False)), lambda xy: xy * PIXEL_M
    )


def _valid(polygons: Shapes) -> Shapes:
    is_tangled = ~shapely.is_valid(polygons)
    polygons[is_tangled] = shapely.make_valid(polygons[is_tangled], method="structure")
    return polygons_of(polygons)
