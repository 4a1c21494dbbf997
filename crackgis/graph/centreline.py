"""The centreline pixels of one block, with what was measured at them."""

from dataclasses import dataclass, fields, replace
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from crackgis.graph.thinning import thin
from crackgis.graph.widths import measure_profiles
from crackgis.raster import Block, Patch

SKELETON_STROKE_PX = 4.0
"""About how wide a network draws its centreline."""

_PROFILE_SPACING_PX = 4
_DIRECTION_RADIUS_PX = 5
_RAY_STEP_PX = 0.5


@dataclass(frozen=True)
class Centreline:
    """One entry for each pixel, but for `profiles`, which has a row for each pixel that is `profiled`."""

    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    strength: NDArray[np.uint8]
    stroke: NDArray[np.float32]
    offset: NDArray[np.complex64]
    """From the pixel's centre to the true centreline."""
    profiled: NDArray[np.bool_]
    profiles: NDArray[np.float32]

    @classmethod
    def unmeasured(cls, rows: NDArray[np.integer], columns: NDArray[np.integer], strength: NDArray) -> Self:
        count = len(rows)
        return cls(
            rows.astype(np.int32),
            columns.astype(np.int32),
            strength,
            stroke=np.full(count, SKELETON_STROKE_PX, np.float32),
            offset=np.zeros(count, np.complex64),
            profiled=np.zeros(count, bool),
            profiles=np.empty((0, 0), np.float32),
        )

    @classmethod
    def merged(cls, pieces: list[Self]) -> Self:
        """All pixels in reading order, which makes the graph independent of how they were split up."""
        whole = {f.name: np.concatenate([getattr(piece, f.name) for piece in pieces]) for f in fields(cls)}
        order = np.argsort((whole["rows"].astype(np.int64) << 32) | whole["columns"], kind="stable")
        profile_row = np.cumsum(whole["profiled"]) - 1
        profiles = whole.pop("profiles").take(profile_row[order[whole["profiled"][order]]], axis=0)
        return cls(profiles=profiles, **{name: values[order] for name, values in whole.items()})


def skeleton_centreline(
    skeleton: NDArray[np.uint8], low: int, patch: Patch, block: Block, gsd_mm: float
) -> Centreline:
    """Thin a network's skeleton map, and take intensity profiles across it from the source's pixels."""
    thinned = thin(skeleton >= low)
    rows, columns, halo = _core_pixels(thinned, patch, block)
    found = Centreline.unmeasured(
        rows + block.row - halo, columns + block.col - halo, skeleton[rows, columns]
    )

    on_row, on_column = found.rows % _PROFILE_SPACING_PX == 0, found.columns % _PROFILE_SPACING_PX == 0
    candidates = np.flatnonzero(on_row | on_column)
    along = _directions(thinned, rows[candidates], columns[candidates])
    spaced = np.where(np.abs(along.real) > np.abs(along.imag), on_column[candidates], on_row[candidates])
    chosen, across = candidates[spaced], along[spaced] * 1j

    matrix = np.reshape(patch.to_source, (3, 3))[:2]
    points = np.einsum("ij,jn->ni", matrix, [columns[chosen] + 0.5, rows[chosen] + 0.5, np.ones(len(chosen))])
    normals = np.einsum("ij,jn->ni", matrix[:, :2], [across.real, across.imag])
    pixel_steps = np.sqrt(abs(patch.to_source.determinant))
    found.profiled[chosen] = True
    profiles = measure_profiles(
        patch.source_grey, points - 0.5, normals / pixel_steps, gsd_mm=gsd_mm / pixel_steps
    )
    return replace(found, profiles=profiles)


def mask_depth(band: NDArray[np.bool_]) -> NDArray[np.float32]:
    """How far each crack pixel is from the nearest background pixel."""
    return cv2.distanceTransform(band.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def mask_centreline(depth: NDArray[np.float32], patch: Patch, block: Block) -> Centreline:
    """Thin a mask, given as its `mask_depth`, and measure the mask's own width across each pixel."""
    band = depth > 0
    thinned = thin(band)
    rows, columns, halo = _core_pixels(thinned, patch, block)
    place, half = columns + 1j * rows, depth[rows, columns]
    along = _directions(thinned, rows, columns)
    left, right = (_distance_to_edge(band, place, along * side, half + 2) for side in (1j, -1j))
    # At a junction the cut runs down the other branch, and only the inscribed circle says anything.
    is_clean_cut = np.isfinite(left + right)
    stroke = np.where(is_clean_cut, left + right, 2 * half - 1)
    offset = along * 1j * (np.where(is_clean_cut, left, 0) - np.where(is_clean_cut, right, 0)) / 2

    # Thinning eats unevenly into a thick line's ends. The true tip is half a width inside the mask's end.
    around = sliding_window_view(thinned, (3, 3))[rows - 1, columns - 1]
    tips = np.flatnonzero((around.sum(axis=(1, 2)) == 2) & (half > 1))
    inwards = (around[tips] * (np.arange(-1, 2) + 1j * np.arange(-1, 2)[:, None])).sum(axis=(1, 2))
    outwards = along[tips] * np.where((along[tips] * inwards.conj()).real > 0, -1, 1)
    room = _distance_to_edge(band, place[tips] + offset[tips], outwards, 2 * half[tips] + 2)
    offset[tips] += outwards * np.where(np.isfinite(room), room - stroke[tips] / 2, 0)

    found = Centreline.unmeasured(
        rows + block.row - halo, columns + block.col - halo, patch.pixels[rows, columns]
    )
    return replace(
        found,
        stroke=stroke.astype(np.float32),
        offset=offset.astype(np.complex64),
        profiled=is_clean_cut,
        profiles=stroke[is_clean_cut, None].astype(np.float32),
    )


def _core_pixels(
    thinned: NDArray[np.bool_], patch: Patch, block: Block
) -> tuple[NDArray[np.intp], NDArray[np.intp], int]:
    """The patch rows and columns of the observed centreline in the block's core, and the halo round it."""
    halo = (thinned.shape[0] - block.height) // 2
    core = np.s_[halo : halo + block.height, halo : halo + block.width]
    rows, columns = np.divmod(np.flatnonzero(thinned[core] & patch.valid[core]), block.width)
    return rows + halo, columns + halo, halo


def _directions(
    thinned: NDArray[np.bool_], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.complex128]:
    """The principal axis of the centreline near each of these pixels, as a unit vector."""
    radius = _DIRECTION_RADIUS_PX
    steps = np.arange(-radius, radius + 1)
    spokes = (steps + 1j * steps[:, None]).ravel()
    # Squaring doubles the angle, so that the two arms of a line add up rather than cancel.
    doubled = np.where(np.abs(spokes) <= radius + 0.5, spokes**2, 0)
    windows = sliding_window_view(thinned, (len(steps),) * 2)[rows - radius, columns - radius]
    pixel, spoke = np.divmod(np.flatnonzero(windows), len(spokes))
    x, y = (np.bincount(pixel, part[spoke], len(rows)) for part in (doubled.real, doubled.imag))
    return np.exp(0.5j * np.arctan2(y, x))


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
