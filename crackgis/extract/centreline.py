"""The centreline pixels of one tile, with what was measured at them."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from crackgis.extract.extractor import Columns, TileMaps
from crackgis.extract.profiles import measure_profiles
from crackgis.graph.cleaning import may_survive_cleaning
from crackgis.graph.thinning import thin

_SKELETON_STROKE_PX = np.float32(4)
"""About how wide a network draws its centreline."""

_PROFILE_SPACING_PX = 6
_DIRECTION_RADIUS_PX = 5
# A network takes a strip of imagery narrower than this, between two painted-over sides, for a crack.
_SLIVER = np.ones((17, 17), np.uint8)


@dataclass(frozen=True)
class Centreline(Columns):
    """One entry for each pixel, but for `profiles`, which has a row for each pixel that is `profiled`."""

    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    strength: NDArray[np.uint8]
    profiled: NDArray[np.bool_]
    profiles: NDArray[np.float16]
    strokes: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """The width of a mask at each pixel. Empty for a network's skeleton."""
    offsets: NDArray[np.complex64] = field(default_factory=lambda: np.empty(0, np.complex64))
    """From each pixel's centre to the middle of a mask. Empty for a network's skeleton."""

    @classmethod
    def unmeasured(cls, rows: NDArray[np.integer], columns: NDArray[np.integer], strength: NDArray) -> Self:
        unprofiled = np.zeros(len(rows), bool), np.empty((0, 0), np.float16)
        return cls(rows.astype(np.int32), columns.astype(np.int32), strength, *unprofiled)

    def sort_keys(self) -> list[NDArray[np.integer]]:
        return [self.rows, self.rows[self.profiled]]

    def points(self) -> NDArray[np.complex128]:
        points = np.empty(len(self.rows), complex)
        points.real, points.imag = self.columns, self.rows
        if len(self.offsets):
            points += self.offsets
        return points

    def stroke(self) -> NDArray[np.float32]:
        return self.strokes if len(self.strokes) else np.broadcast_to(_SKELETON_STROKE_PX, len(self.rows))


def skeleton_centreline(maps: TileMaps, low: int, high: int, gsd_mm: float) -> Centreline:
    """Thin a network's skeleton map, and take intensity profiles across it from the source's pixels."""
    skeleton, image, tile, halo = maps.maps["skeleton"], maps.image, maps.tile, maps.halo
    thinned = thin(skeleton >= low)
    if image.is_cut:
        skeleton = _with_strength_from_beyond(skeleton, thinned, image.valid)
    if not image.valid.all():
        thinned &= cv2.morphologyEx(image.valid.view(np.uint8), cv2.MORPH_OPEN, _SLIVER).view(bool)
    rows, columns = core_pixels(thinned, maps)
    is_strong = skeleton[rows, columns] >= high
    wanted = may_survive_cleaning(rows - halo, columns - halo, is_strong, tile.box.shape, gsd_mm)
    rows, columns = rows[wanted], columns[wanted]
    found = Centreline.unmeasured(rows + tile.row - halo, columns + tile.col - halo, skeleton[rows, columns])

    on_row, on_column = found.rows % _PROFILE_SPACING_PX == 0, found.columns % _PROFILE_SPACING_PX == 0
    candidates = np.flatnonzero(on_row | on_column)
    along = directions(thinned, rows[candidates], columns[candidates])
    spaced = np.where(np.abs(along.real) > np.abs(along.imag), on_column[candidates], on_row[candidates])
    chosen, across = candidates[spaced], along[spaced] * 1j

    matrix = np.array(image.to_source.column_vectors).T
    points = np.einsum("ij,jn->ni", matrix, [columns[chosen] + 0.5, rows[chosen] + 0.5, np.ones(len(chosen))])
    normals = np.einsum("ij,jn->ni", matrix[:, :2], [across.real, across.imag])
    pixel_steps = np.sqrt(abs(image.to_source.determinant))
    found.profiled[chosen] = True
    assert image.source_grey is not None
    profiles = measure_profiles(
        image.source_grey, points - 0.5, normals / pixel_steps, gsd_mm=gsd_mm / pixel_steps
    )
    return replace(found, profiles=profiles.astype(np.float16))


def _with_strength_from_beyond(
    skeleton: NDArray[np.uint8], thinned: NDArray[np.bool_], valid: NDArray[np.bool_]
) -> NDArray[np.uint8]:
    """Where a crack leaves the area of interest, give it its peak outside, or the cut could lose it."""
    beyond = thinned & ~valid
    count, parts = cv2.connectedComponents(thinned.view(np.uint8))
    peaks = np.zeros(count, np.uint8)
    np.maximum.at(peaks, parts[beyond].astype(np.intp), skeleton[beyond])
    at_cut = thinned & cv2.dilate(beyond.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    raised = skeleton.copy()
    raised[at_cut] = np.maximum(skeleton[at_cut], peaks[parts[at_cut]])
    return raised


def core_pixels(thinned: NDArray[np.bool_], maps: TileMaps) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns in `thinned` of the observed centreline in the tile's core."""
    rows, columns = np.divmod(np.flatnonzero(maps.core(thinned) & maps.valid), maps.tile.width)
    return rows + maps.halo, columns + maps.halo


def directions(
    thinned: NDArray[np.bool_], rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.complex128]:
    """The principal axis of the centreline near each of these pixels, as a unit vector."""
    radius = _DIRECTION_RADIUS_PX
    steps = np.arange(-radius, radius + 1)
    spokes = (steps + 1j * steps[:, None]).ravel()
    # Squaring doubles the angle, so that the two arms of a line add up rather than cancel.
    doubled = np.where(np.abs(spokes) <= radius + 0.5, spokes**2, 0)
    windows = sliding_window_view(thinned, (len(steps),) * 2)[rows - radius, columns - radius]
    weights = np.column_stack([doubled.real, doubled.imag]).astype(np.float32)
    x, y = (windows.reshape(-1, len(spokes)).astype(np.float32) @ weights).T.astype(float)
    return np.exp(0.5j * np.arctan2(y, x))
