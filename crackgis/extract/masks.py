"""The centreline of a mask, and the mask's own width along it."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from crackgis.extract.centreline import Centreline, core_pixels, directions
from crackgis.extract.extractor import TileMaps
from crackgis.geometry import unit
from crackgis.graph.thinning import thin

_RAY_STEP_PX = 0.5
# On a narrower line, pixels cannot tell a square end from a round one.
_SQUARE_END_PX = 4.5
# The area inside the crack pixels that surround a hole of four by four.
_PINHOLE_PX2 = 23
_WIDE_STROKE, _SURROUNDINGS = np.ones((5, 5), np.uint8), np.ones((13, 13), np.uint8)
_NOISY_LEVELS = 8  # A network's own map is smoother than this, and is left as it is.
_MOST_LEVELS = 40  # Counted at one pixel. Noise is everywhere; a sharp hairline must not pass for it.


def crack_band(probability: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Where the probability is over a half. Noise would fray a wide, soft stroke, so there it is averaged."""
    band = probability >= 128
    is_soft = cv2.inRange(probability, np.array(1), np.array(254)) > 0
    if not is_soft.any():
        return band
    departures = cv2.absdiff(probability, cv2.medianBlur(probability, 3))
    roughness = cv2.blur(np.minimum(departures, _MOST_LEVELS), _SURROUNDINGS.shape)
    averaged = cv2.GaussianBlur(probability, (0, 0), 1.5) >= 128
    by_wide_stroke = cv2.dilate(cv2.erode(averaged.view(np.uint8), _WIDE_STROKE), _SURROUNDINGS).view(bool)
    return band ^ ((band ^ averaged) & is_soft & by_wide_stroke & (roughness >= _NOISY_LEVELS))


def mask_depth(band: NDArray[np.bool_]) -> NDArray[np.float32]:
    """How far each crack pixel is from the nearest background pixel, pinholes aside."""
    return np.asarray(
        cv2.distanceTransform(_without_pinholes(band), cv2.DIST_L2, cv2.DIST_MASK_5), np.float32
    )


def _without_pinholes(band: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Thinning keeps a loop round every hole, so speckle would turn one crack into a net."""
    solid = band.view(np.uint8)
    outlines, _ = cv2.findContours(solid, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # Holes wind the other way from outer edges, so only their signed area is positive.
    pinholes = [line for line in outlines if 0 < cv2.contourArea(line, oriented=True) <= _PINHOLE_PX2]
    if pinholes:
        solid = solid.copy()
        cv2.fillPoly(solid, pinholes, 1)
    return solid


def mask_centreline(maps: TileMaps) -> Centreline:
    """Thin a mask, whose `mask_depth` is the map "depth", and measure its own width across each pixel."""
    depth, image, tile, halo = maps.maps["depth"], maps.image, maps.tile, maps.halo
    band = depth > 0
    thinned = thin(band)
    rows, columns = core_pixels(thinned, maps)
    place, half = columns + 1j * rows, depth[rows, columns]
    along = directions(thinned, rows, columns)
    stroke, offset = _cut_across(band, place, along, half)
    # At a junction the cut runs down the other branch, and only the inscribed circle says anything.
    is_clean_cut = np.isfinite(stroke)
    stroke = np.where(is_clean_cut, stroke, 2 * half - 1)

    around = sliding_window_view(thinned, (3, 3))[rows - 1, columns - 1]
    tips = np.flatnonzero(around.sum(axis=(1, 2)) == 2)
    inwards = (around[tips] * (np.arange(-1, 2) + 1j * np.arange(-1, 2)[:, None])).sum(axis=(1, 2))
    outwards = along[tips] * np.where((along[tips] * inwards.conj()).real > 0, -1, 1)
    offset[tips] = _true_tips(band, place[tips], outwards, half[tips]) - place[tips]

    found = Centreline.unmeasured(
        rows + tile.row - halo, columns + tile.col - halo, image.pixels[rows, columns]
    )
    # Like an image's profiles, widths are given in the source's pixels.
    source_px = np.sqrt(abs(image.to_source.determinant))
    return replace(
        found,
        strokes=stroke.astype(np.float32),
        offsets=offset.astype(np.complex64),
        profiled=is_clean_cut,
        profiles=(stroke[is_clean_cut, None] * source_px).astype(np.float16),
    )


def _cut_across(
    band: NDArray[np.bool_], place: NDArray, along: NDArray, half: NDArray
) -> tuple[NDArray, NDArray]:
    """The band's width through each place (infinite if far over `half` a side) and the way to its middle."""
    left, right = (_distance_to_edge(band, place, along * side, half + 3) for side in (1j, -1j))
    width = left + right
    lopsided = np.subtract(left, right, out=np.zeros_like(left), where=np.isfinite(width))
    return width, along * 1j * lopsided / 2


def _true_tips(
    band: NDArray[np.bool_], tips: NDArray, outwards: NDArray, half: NDArray
) -> NDArray[np.complex128]:
    """Thinning eats unevenly into a thick line. Its tip is a round end's centre, or a square end itself."""
    # The thinned line hooks near its tip, so the stroke's own middle gives a truer heading.
    near, far = (tips - outwards * steps * (half + 1) for steps in (1, 2.5))
    (near_width, to_near), (far_width, to_far) = (_cut_across(band, at, outwards, half) for at in (near, far))
    is_even = np.isclose(near_width, far_width, atol=1) & (half > _SQUARE_END_PX / 2)
    outwards = np.where(is_even, unit(near + to_near - far - to_far), outwards)
    behind = np.where(is_even, near + to_near, near)
    width, to_middle = _cut_across(band, behind, outwards, half)
    room = _distance_to_edge(band, behind + to_middle, outwards, 3 * half + 4)
    is_measured = np.isfinite(width + room) & (width > 2) & (room > half)
    width, room = np.where(is_measured, (width, room), 0)
    last_pixel = behind + to_middle + outwards * (room - 0.5)
    is_square = (width >= _SQUARE_END_PX) & (
        np.abs(_cut_across(band, last_pixel, outwards, half)[0] - width) < 0.5
    )
    cap = np.where(is_square, 0, width / 2 - 0.5)
    return np.where(is_measured, last_pixel - outwards * cap, tips)


def _distance_to_edge(
    band: NDArray[np.bool_], start: NDArray[np.complex128], heading: NDArray[np.complex128], limit: NDArray
) -> NDArray[np.float64]:
    """How far each ray runs inside the band; infinite where it is still inside at its limit."""
    distance = np.full(len(start), np.inf)
    active, before = np.arange(len(start)), np.ones(len(start))
    travelled = 0.0
    while len(active):
        place = start[active] + heading[active] * (travelled + _RAY_STEP_PX)
        cover = map_coordinates(band.view(np.uint8), [place.imag, place.real], output=float, order=1)
        left = cover < 0.5
        distance[active[left]] = travelled + _RAY_STEP_PX * (before[left] - 0.5) / (
            before[left] - cover[left]
        )
        travelled += _RAY_STEP_PX
        going = ~left & (travelled < limit[active])
        active, before = active[going], cover[going]
    return distance
