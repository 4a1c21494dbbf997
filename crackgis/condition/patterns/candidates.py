"""Outlines of what may be alligator or block cracking, and the fragments in them, a tile at a time."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.condition.patterns import masks
from crackgis.condition.patterns.blocks import find_blocks
from crackgis.condition.patterns.fragments import (
    FRAGMENT,
    LARGE_RADIUS,
    MEDIUM_RADIUS,
    SMALL_RADIUS,
    Fragments,
    closed_cells,
    find_fragments,
    lie_within,
)
from crackgis.condition.patterns.masks import PIXEL_M, Mask
from crackgis.geometry import Points, Shapes, as_points, as_xy, polygons_of
from crackgis.geometry.neighbours import kd_tree
from crackgis.standards.thresholds import Standard

_TILE_PX = 768
_HALO_STEP_M = 2.0  # A tile's halo is rounded out to a multiple of this.
_THREADS = 2  # About half of the work holds the interpreter.
_FEWEST_POINTS = 30
_OVERSIZE = 1.25  # Gaps run fragments together, so alligator cracking may hold some this much over the limit.
_OPENING_RADIUS = 4.5
_MAJORITY_PX = 35
_OUT_TO_CRACK = 2.9  # from the contour of a fragment at the small radius


class Candidates(NamedTuple):
    """In metres."""

    alligator: Shapes
    block: Shapes
    blocks: Fragments
    with_wide_gaps: Fragments
    """Small fragments, found with gaps of up to about 20 cm."""
    with_narrow_gaps: Fragments
    """The same, with gaps of up to about 5 cm."""
    without_gaps: Fragments
    """The cells of the finest networks."""


def find_candidates(points: Points, footprint: shapely.Geometry, standard: Standard) -> Candidates:
    """From points along the cracks, at most a pixel apart."""
    nothing = Candidates(np.empty(0, object), np.empty(0, object), *[np.empty(0, FRAGMENT)] * 4)
    if not len(points):
        return nothing
    small, large = standard.alligator_piece_m / PIXEL_M, standard.block_piece_m / PIXEL_M
    pixels = np.rint(as_xy(points) / PIXEL_M).astype(np.intp)
    halo, margin = int(1.5 * large), int(small) + 4
    steps = as_xy(points) // _HALO_STEP_M
    tree = kd_tree(as_points(steps))

    def in_tile(start: NDArray[np.intp]) -> Candidates:
        low, high = np.array([start - halo, start + _TILE_PX + halo]) * PIXEL_M // _HALO_STEP_M
        near = np.array(tree.query_ball_point((low + high) / 2, max(high - low) / 2, p=np.inf), np.intp)
        near = pixels[near[((steps[near] >= low) & (steps[near] <= high)).all(axis=1)]]
        if len(near) < _FEWEST_POINTS:
            return nothing
        corner = near.min(axis=0) - margin
        columns, rows = (near - corner).T
        uncracked = np.ones((rows.max() + margin + 1, columns.max() + margin + 1), bool)
        uncracked[rows, columns] = False
        core = np.append(start - corner, start - corner + _TILE_PX).clip(0)
        observed = masks.rasterize(footprint, corner, uncracked.shape)
        return _in_image(uncracked, observed, corner, core, small, large)

    origin = pixels.min(axis=0) - margin
    starts = origin + as_xy(pd.unique(as_points((pixels - origin) // _TILE_PX))).astype(np.intp) * _TILE_PX
    with ThreadPoolExecutor(_THREADS) as pool:
        alligator, block, *fragments = map(np.concatenate, zip(*pool.map(in_tile, starts), strict=True))
    return Candidates(_merged(alligator), _merged(block), *fragments)


def _in_image(
    uncracked: Mask, observed: Mask, corner: NDArray, core: NDArray, small: float, large: float
) -> Candidates:
    """`small` and `large` are the longest sides of an alligator fragment and of a block."""
    # Pavement is finely cracked where no disc 0.3 m across fits, or one fits only in a small fragment.
    distance = cv2.distanceTransform(uncracked.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    clear = (distance > LARGE_RADIUS) & observed
    fragments = find_fragments(clear, LARGE_RADIUS, large + 2)
    in_small = masks.fill_contours(fragments["contour"][fragments["side"] <= _OVERSIZE * small], clear.shape)
    fine = observed & ~masks.dilate(clear & ~in_small, LARGE_RADIUS)

    # Block cracking is the blocks, and the finely cracked pavement among them where they are the majority.
    blocks, in_block = find_blocks(fragments, distance, observed, small + 1, large + 2)
    in_block |= masks.small_holes(in_block, large**2) & ~fine
    cracked = in_block | fine
    block = _opened(cracked & (2 * _count_around(in_block) > _count_around(cracked)))
    block_outlines, blocks = masks.polygonize(block, corner, core), _in_core(blocks, corner, core)

    # Alligator cracking needs less of the halo.
    crop = (core[:2] - int(2 * small)).clip(0)
    near = np.s_[crop[1] : core[3] + int(2 * small), crop[0] : core[2] + int(2 * small)]
    corner, core = corner + crop, core - np.tile(crop, 2)
    alligator, *small_fragments = _alligator(uncracked[near], distance[near], fine[near], small)
    found = (_in_core(each, corner, core) for each in small_fragments)
    return Candidates(masks.polygonize(alligator, corner, core), block_outlines, blocks, *found)


def _alligator(
    uncracked: Mask, distance: NDArray, fine: Mask, small: float
) -> tuple[Mask, Fragments, Fragments, Fragments]:
    """The mask of candidates, and the small fragments with wide gaps, narrow gaps and none."""
    wide, narrow = (find_fragments(distance > r, r, 2 * small) for r in (MEDIUM_RADIUS, SMALL_RADIUS))
    mask = _opened(fine)
    # Small closed fragments count, however narrow a row they make.
    in_rows = narrow["contour"][(narrow["side"] <= small) & lie_within(narrow["contour"], ~mask)]
    mask |= masks.dilate(masks.fill_contours(in_rows, mask.shape), _OUT_TO_CRACK)
    # An inspector outlines the whole area, and does not go round a few fragments that have run together.
    mask |= masks.small_holes(mask, (2 * small) ** 2)

    # Cells are counted only in and around places that are all within the small radius of a crack.
    crushed = masks.erode(distance <= SMALL_RADIUS, _OPENING_RADIUS)
    if not crushed.any():
        return mask, wide, narrow, narrow[:0]
    cells = closed_cells(uncracked, 2 * small)
    columns, rows = np.rint(as_xy(cells["middle"])).astype(np.intp).T
    return mask, wide, narrow, cells[_count_around(crushed)[rows, columns] > 0]


def _opened(mask: Mask) -> Mask:
    """A morphological opening, which removes lone cracks and the corners at their junctions."""
    return masks.dilate(masks.erode(mask, _OPENING_RADIUS), _OPENING_RADIUS)


def _count_around(mask: Mask) -> NDArray:
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_16U, (_MAJORITY_PX, _MAJORITY_PX), normalize=False)


def _in_core(fragments: Fragments, corner: NDArray[np.intp], core: NDArray[np.intp]) -> Fragments:
    """The fragments in a tile's core, in metres."""
    xy = as_xy(fragments["middle"])
    fragments = fragments[((xy >= core[:2]) & (xy < core[2:])).all(axis=1)]
    fragments["middle"] = (fragments["middle"] + complex(*corner)) * PIXEL_M
    fragments["side"] *= PIXEL_M
    fragments["area"] *= PIXEL_M**2
    fragments["contour"] = None
    return fragments


def _merged(outlines: Shapes) -> Shapes:
    """Whole polygons in metres, from each tile's in pixels."""
    whole = shapely.simplify(
        polygons_of(shapely.disjoint_subset_union_all(outlines)), 1, preserve_topology=False
    )
    return shapely.transform(polygons_of(whole), lambda xy: xy * PIXEL_M)
