"""The ground that cracks have broken up, found on a coarse picture of them, a tile at a time.

Ground is shattered where a disc 0.3 m across does not fit at all, or fits only in a small piece.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.condition.blocks import blocks_in
from crackgis.condition.masks import PIXEL_M, Mask, drawn, grown, holes, joined, painted, shrunk, traced
from crackgis.condition.pieces import (
    LOOSE_RADIUS,
    PIECE,
    TIGHT_RADIUS,
    WIDE_RADIUS,
    Pieces,
    cells_in,
    pieces_in,
)
from crackgis.geometry import Points, Shapes, as_points, as_xy
from crackgis.geometry.neighbours import kd_tree
from crackgis.standards.thresholds import Standard

_TILE_PX = 768
_THREADS = 2  # About half of the work holds the interpreter.
_FEWEST_POINTS = 30
_SLACK = 1.25
"""Gaps run pieces together, so alligator cracking may hold some that are this much over the limit."""
_NARROWEST_RADIUS = 4.5
_VOTE_PX = 35
_OUT_TO_CRACK = 2.9
"""From where the tight disc's centre can be, out to the cracks."""


class BrokenGround(NamedTuple):
    """Polygons that may be patterns, and the pieces that would make them so. All are in metres."""

    alligator: Shapes
    block: Shapes
    closed: NDArray[np.void]
    """The pieces of the finest networks, with no gap."""
    tight: NDArray[np.void]
    """Small pieces with gaps of up to about 5 cm."""
    loose: NDArray[np.void]
    """The same, with gaps of up to about 20 cm."""
    blocks: NDArray[np.void]


def broken_ground(points: Points, footprint: shapely.Geometry, standard: Standard) -> BrokenGround:
    """From points along the cracks, at most a pixel apart."""
    nothing = BrokenGround(np.empty(0, object), np.empty(0, object), *[np.empty(0, PIECE)] * 4)
    if not len(points):
        return nothing
    index, pixels = kd_tree(points / PIXEL_M), np.rint(as_xy(points) / PIXEL_M).astype(np.int32)
    halo = int(1.5 * standard.block_piece_m / PIXEL_M)
    margin = int(standard.alligator_piece_m / PIXEL_M) + 4
    origin = np.array([pixels[:, 0].min(), pixels[:, 1].min()]) - margin

    def in_tile(start: NDArray[np.intp]) -> BrokenGround:
        near = index.query_ball_point(start + _TILE_PX / 2, _TILE_PX / 2 + halo, p=np.inf)
        if len(near) < _FEWEST_POINTS:
            return nothing
        columns, rows = pixels.take(near, axis=0).T.copy()
        corner, picture = _picture(columns, rows, margin)
        core = np.append(start - corner, start - corner + _TILE_PX).clip(0)
        return _in_picture(complex(*corner), picture, core, footprint, standard)

    starts = origin + as_xy(pd.unique(as_points((pixels - origin) // _TILE_PX))).astype(np.intp) * _TILE_PX
    with ThreadPoolExecutor(_THREADS) as pool:
        alligator, block, *pieces = map(np.concatenate, zip(*pool.map(in_tile, starts), strict=True))
    return BrokenGround(joined(alligator), joined(block), *pieces)


def _picture(
    columns: NDArray[np.int32], rows: NDArray[np.int32], margin: int
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Its first pixel, and a picture that is 0 on the cracks."""
    corner = np.array([columns.min(), rows.min()]) - margin
    columns, rows = columns - corner[0], rows - corner[1]
    picture = np.ones((rows.max() + margin + 1, columns.max() + margin + 1), np.uint8)
    picture.put(rows * picture.shape[1] + columns, 0)
    return corner, picture


def _in_picture(
    corner: complex,
    picture: NDArray[np.uint8],
    core: NDArray[np.intp],
    footprint: shapely.Geometry,
    standard: Standard,
) -> BrokenGround:
    small, large = standard.alligator_piece_m / PIXEL_M, standard.block_piece_m / PIXEL_M
    clearance = cv2.distanceTransform(picture, cv2.DIST_L2, cv2.DIST_MASK_5)
    observed = drawn(footprint, corner, picture.shape)
    roomy = (clearance > WIDE_RADIUS) & observed
    wide = pieces_in(roomy, WIDE_RADIUS, large + 2)
    sound = roomy & ~painted(wide.contours.select(wide.table["side"] <= _SLACK * small).each(), picture.shape)
    shattered = ~grown(sound, WIDE_RADIUS) & observed

    blocks, in_block = blocks_in(wide, clearance, observed, small + 1, large + 2)
    in_block |= holes(in_block, large**2) & ~shattered
    broken = in_block | shattered
    block = _opened(broken & (2 * _votes(in_block) > _votes(broken)))

    left, top = (core[:2] - int(2 * small)).clip(0).tolist()
    near = np.s_[top : core[3] + int(2 * small), left : core[2] + int(2 * small)]
    corner_near, core_near = corner + complex(left, top), core - (left, top, left, top)
    is_tight = clearance[near] > TIGHT_RADIUS
    tight = pieces_in(is_tight, TIGHT_RADIUS, 2 * small)
    loose = pieces_in(clearance[near] > LOOSE_RADIUS, LOOSE_RADIUS, 2 * small)
    alligator = _opened(shattered[near])
    alligator |= _strips(tight, alligator, small)
    # An inspector outlines the whole area, and does not go round a few pieces that gaps have run together.
    alligator |= holes(alligator, (2 * small) ** 2)
    return BrokenGround(
        traced(alligator, corner_near, core_near),
        traced(block, corner, core),
        _placed(_crushed_cells(picture[near], is_tight, small), corner_near, core_near),
        _placed(tight.table, corner_near, core_near),
        _placed(loose.table, corner_near, core_near),
        _placed(blocks, corner, core),
    )


def _opened(mask: Mask) -> Mask:
    """Less what is too narrow: lone cracks, and the corners at their junctions."""
    return grown(shrunk(mask, _NARROWEST_RADIUS), _NARROWEST_RADIUS)


def _strips(tight: Pieces, wider: Mask, longest: float) -> Mask:
    """Small closed pieces are broken ground however narrow a row they make."""
    rest = tight.contours.select((tight.table["side"] <= longest) & tight.contours.keep_within(~wider))
    return grown(painted(rest.each(), wider.shape), _OUT_TO_CRACK)


def _crushed_cells(picture: NDArray[np.uint8], is_tight: Mask, small: float) -> NDArray[np.void]:
    """The cells in and around patches where not even the smallest disc fits."""
    crushed = shrunk(~is_tight, _NARROWEST_RADIUS)
    if not crushed.any():
        return np.empty(0, PIECE)
    cells = cells_in(picture.view(bool), 2 * small)
    columns, rows = np.rint(as_xy(cells["middle"])).astype(np.intp).T
    return cells[_votes(crushed)[rows, columns] > 0]


def _votes(mask: Mask) -> NDArray:
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_16U, (_VOTE_PX, _VOTE_PX), normalize=False)


def _placed(pieces: NDArray[np.void], corner: complex, core: NDArray[np.intp]) -> NDArray[np.void]:
    """The pieces in a tile's core, in metres."""
    xy = as_xy(pieces["middle"])
    pieces = pieces[((xy >= core[:2]) & (xy < core[2:])).all(axis=1)]
    pieces["middle"] = (pieces["middle"] + corner) * PIXEL_M
    pieces["side"] *= PIXEL_M
    pieces["area"] *= PIXEL_M**2
    return pieces
