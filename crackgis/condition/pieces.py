"""The pieces that cracks break pavement into, found on a coarse picture of them, a tile at a time.

Real networks have gaps, so a piece is not a closed cell of the graph: it is ground that a disc cannot roll
out of. Ground is shattered where a disc the size of an alligator piece does not fit at all.
"""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.condition.plane import Lines, PointIndex, Shapes, as_points, as_xy, polygons_of
from crackgis.condition.standards import Standard

PIXEL_M = 0.03

_TILE_PX = 768
_FEWEST_POINTS = 30
# A disc is stopped by a gap of about twice its radius.
_TIGHT_RADIUS_PX, _LOOSE_RADIUS_PX, _WIDE_RADIUS_PX = 1.2, 2.5, 4.9
_SLACK = 1.25
"""Gaps run pieces together, so alligator cracking may hold some that are this much over the limit."""
_NARROWEST_PATTERN_PX = 9
_LEAST_SOLIDITY = 0.8
_VOTE_PX = 35

_PIECE = np.dtype([("middle", complex), ("side", float), ("area", float), ("outline", object)])


class BrokenGround(NamedTuple):
    """Polygons that may be patterns, and the pieces that would make them so. All are in metres."""

    alligator: Shapes
    block: Shapes
    closed: NDArray[np.void]
    """Small pieces with no gap. Each has a `middle`, a longest `side` and an `area`."""
    tight: NDArray[np.void]
    """The same, with gaps of up to about 5 cm."""
    loose: NDArray[np.void]
    """The same, with gaps of up to about 15 cm."""
    blocks: NDArray[np.void]


def broken_ground(lines: Lines, footprint: shapely.Geometry, standard: Standard) -> BrokenGround:
    nothing = np.empty(0, _PIECE)
    tiles = [BrokenGround(np.empty(0, object), np.empty(0, object), *[nothing] * 4)]
    for corner, cracks, core in _pictures(lines, standard):
        tiles.append(_in_tile(corner, cracks, core, footprint, standard))
    alligator, block, *pieces = (np.concatenate(parts) for parts in zip(*tiles, strict=True))
    return BrokenGround(_joined(alligator), _joined(block), *pieces)


def _pictures(
    lines: Lines, standard: Standard
) -> Iterator[tuple[complex, NDArray[np.uint8], NDArray[np.intp]]]:
    """For each tile with cracks: its first pixel, a picture that is 0 on them, and its core's bounds."""
    index = PointIndex(lines.stations(PIXEL_M)[0])
    pixels = np.rint(as_xy(index.points) / PIXEL_M).astype(np.intp)
    if not len(pixels):
        return
    halo = int(1.5 * standard.block_piece_m / PIXEL_M)
    margin = int(standard.alligator_piece_m / PIXEL_M) + 4
    origin = np.array([pixels[:, 0].min(), pixels[:, 1].min()]) - margin
    for tile in pd.unique(as_points((pixels - origin) // _TILE_PX)):
        start = origin + np.array([tile.real, tile.imag], np.intp) * _TILE_PX
        near = pixels[index.near(np.append(start - halo, start + _TILE_PX + halo) * PIXEL_M)]
        if len(near) < _FEWEST_POINTS:
            continue
        columns, rows = near.T
        corner = np.array([columns.min(), rows.min()]) - margin
        columns, rows = columns - corner[0], rows - corner[1]
        picture = np.ones((rows.max() + margin + 1, columns.max() + margin + 1), np.uint8)
        picture[rows, columns] = 0
        yield complex(*corner), picture, np.append(start - corner, start - corner + _TILE_PX).clip(0)


def _in_tile(
    corner: complex,
    picture: NDArray[np.uint8],
    core: NDArray[np.intp],
    footprint: shapely.Geometry,
    standard: Standard,
) -> BrokenGround:
    small, large = standard.alligator_piece_m / PIXEL_M, standard.block_piece_m / PIXEL_M
    clearance = _distance_to(picture == 0)
    observed = _drawn(footprint, corner, picture.shape)
    roomy = (clearance > _WIDE_RADIUS_PX) & observed
    wide = _pieces(roomy, _WIDE_RADIUS_PX, large + 2)
    wide = wide[_keeps_within(wide, np.ones_like(observed))]
    sound = roomy & ~_painted(wide[wide["side"] <= _SLACK * small], picture.shape)
    shattered = (_distance_to(sound) > _WIDE_RADIUS_PX) & observed

    # A ragged piece is several small ones run together, or sound ground between stray cracks.
    blocks = wide[wide["side"] > small + 1]
    blocks = blocks[np.array([_is_plain(outline) for outline in blocks["outline"]], bool)]
    in_block = _distance_to(_painted(blocks, picture.shape)) <= _WIDE_RADIUS_PX + 1
    broken = in_block | shattered

    left, top = (core[:2] - int(2 * small)).clip(0).tolist()
    near_core = clearance[top : core[3] + int(2 * small), left : core[2] + int(2 * small)]
    tight, loose = (
        _pieces(near_core > radius, radius, 2 * small, (left, top))
        for radius in (_TIGHT_RADIUS_PX, _LOOSE_RADIUS_PX)
    )
    return BrokenGround(
        _outlines(shattered, corner, core),
        _outlines(broken & (2 * _votes(in_block) > _votes(broken)), corner, core),
        _placed(_closed(near_core > 0, 2 * small, complex(left, top)), corner, core),
        _placed(tight, corner, core),
        _placed(loose, corner, core),
        # A block that the survey's edge cuts belongs to a pattern, but is no proof of one.
        _placed(blocks[_keeps_within(blocks, observed)], corner, core),
    )


def _placed(pieces: NDArray[np.void], corner: complex, core: NDArray[np.intp]) -> NDArray[np.void]:
    """The pieces in a tile's core, in metres."""
    xy = as_xy(pieces["middle"])
    pieces = pieces[((xy >= core[:2]) & (xy < core[2:])).all(axis=1)]
    pieces["middle"] = (pieces["middle"] + corner) * PIXEL_M
    pieces["side"] *= PIXEL_M
    pieces["area"] *= PIXEL_M**2
    pieces["outline"] = None
    return pieces


def _distance_to(mask: NDArray[np.bool_]) -> NDArray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def _votes(mask: NDArray[np.bool_]) -> NDArray:
    return cv2.boxFilter(mask.view(np.uint8), cv2.CV_16U, (_VOTE_PX, _VOTE_PX), normalize=False)


def _pieces(
    free: NDArray[np.bool_], radius: float, longest: float, offset: tuple[int, int] = (0, 0)
) -> NDArray[np.void]:
    """The separate parts of where a disc's centre can be, measured out to the disc's rim."""
    found, nesting = cv2.findContours(
        free.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=offset
    )
    if not found:
        return np.empty(0, _PIECE)
    outlines = list(compress(found, (nesting[0, :, 3] < 0).tolist()))
    x, y, a, b = np.array([(*middle, *size) for middle, size, _ in map(cv2.minAreaRect, outlines)]).T
    rim = 2 * radius + 1
    pieces = np.empty(len(outlines), _PIECE)
    pieces["middle"] = x + 1j * y
    pieces["side"] = np.maximum(a, b) + rim
    pieces["area"] = np.fromiter(map(cv2.contourArea, outlines), float) + (a + b + rim) * rim
    pieces["outline"] = np.fromiter(outlines, object)
    return pieces[pieces["side"] <= longest]


def _closed(free: NDArray[np.bool_], longest: float, offset: complex) -> NDArray[np.void]:
    """The cells between cracks. The finest networks leave no room in them for any disc."""
    _, _, stats, middles = cv2.connectedComponentsWithStats(free.view(np.uint8), connectivity=4)
    _, _, width, height, area = stats[1:].T
    pieces = np.empty(len(area), _PIECE)
    pieces["middle"] = as_points(middles[1:].astype(float)) + offset
    pieces["side"] = np.maximum(width, height) + 1
    pieces["area"] = area + width + height + 1
    return pieces[pieces["side"] <= longest]


def _keeps_within(pieces: NDArray[np.void], mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which pieces reach neither the edge of the mask nor that of the picture."""
    inland = cv2.erode(mask.view(np.uint8), np.ones((3, 3), np.uint8), borderValue=(0,))
    return np.array([inland[each[:, 0, 1], each[:, 0, 0]].all() for each in pieces["outline"]], bool)


def _is_plain(outline: NDArray[np.int32]) -> bool:
    """Whether a piece, with the disc's rim, nearly fills its convex hull."""
    hull = cv2.convexHull(outline)
    rim = (cv2.arcLength(hull, True) + np.pi * _WIDE_RADIUS_PX) * _WIDE_RADIUS_PX
    return cv2.contourArea(outline) + rim >= _LEAST_SOLIDITY * (cv2.contourArea(hull) + rim)


def _painted(pieces: NDArray[np.void], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    mask = np.zeros(shape, np.uint8)
    for outline in pieces["outline"]:
        cv2.fillPoly(mask, [outline], 1)
    return mask.view(bool)


def _drawn(area: shapely.Geometry, corner: complex, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    low, high = (corner - 2 - 2j) * PIXEL_M, (corner + complex(shape[1] + 2, shape[0] + 2)) * PIXEL_M
    rings = shapely.get_rings(
        polygons_of(shapely.clip_by_rect(area, low.real, low.imag, high.real, high.imag))
    )
    outlines = [as_xy(as_points(shapely.get_coordinates(ring)) / PIXEL_M - corner) for ring in rings]
    mask = np.zeros(shape, np.uint8)
    cv2.fillPoly(mask, [np.rint(outline).astype(np.int32) for outline in outlines], 1)
    return mask.view(bool)


def _outlines(mask: NDArray[np.bool_], corner: complex, core: NDArray[np.intp]) -> Shapes:
    """The core's part of a mask, less what is too narrow: lone cracks, and the corners at their junctions."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_NARROWEST_PATTERN_PX, _NARROWEST_PATTERN_PX))
    left, top, right, bottom = core
    # Outlines run through pixel centres, so tiles abut when they share a row.
    opened = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc)[top : bottom + 1, left : right + 1]
    outlines, nesting = cv2.findContours(opened, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = {
        n: o[:, 0] + (left + corner.real, top + corner.imag) for n, o in enumerate(outlines) if len(o) > 2
    }
    polygons = [
        shapely.Polygon(
            ring, [rings[hole] for hole in np.flatnonzero(nesting[0, :, 3] == n).tolist() if hole in rings]
        )
        for n, ring in rings.items()
        if nesting[0, n, 3] < 0
    ]
    return polygons_of(shapely.make_valid(np.array(polygons, object), method="structure"))


def _joined(outlines: Shapes) -> Shapes:
    """Whole polygons in metres, from each tile's in pixels."""
    whole = polygons_of(shapely.disjoint_subset_union_all(outlines))
    return shapely.transform(shapely.simplify(whole, 1), lambda xy: xy * PIXEL_M)
