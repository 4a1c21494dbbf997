"""Blocks, on a coarse picture of the cracks. Everything here is in pixels.

The standards speak of interconnected cracks that divide the pavement into roughly rectangular pieces. Stray
cracks enclose a few pieces by chance, so each is graded on those three things, and no one gap decides.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.condition.masks import Mask, disc, grown, shrunk
from crackgis.condition.pieces import WIDE_RADIUS, Pieces, pieces_in

# A block that the wide disc rolls out of can still hold a larger one.
_LARGER_RADII = (10, 20)
_ON_CRACK = 2
_CUT_PROOF = 0.5
"""Beyond the survey's edge, a piece may close or may not."""

# Each pair is the share at which a piece starts to count, and that at which it counts in full.
_SOLIDITY = (0.8, 0.95)
"""Of its convex hull. A ragged piece is several small ones run together, or ground between stray cracks."""
_ENCLOSURE = (0.7, 0.9)
"""Of its outline, that is crack."""
_SHARING = (0, 0.45)
"""Of its outline, that has another block across it. At a corner of a pattern this is a half."""


def blocks_in(
    wide: Pieces, clearance: NDArray, observed: Mask, shortest: float, longest: float
) -> tuple[NDArray[np.void], Mask]:
    """The plain pieces whose outline is mostly crack, and the ground that they cover."""
    inland = shrunk(observed, 1.5)
    table, numbers = _plain_pieces(wide, clearance * observed, inland, shortest, longest)
    numbers = cv2.dilate(numbers * (clearance > WIDE_RADIUS), disc(WIDE_RADIUS + 0.6))

    edge = np.flatnonzero(
        (cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, disc(1)) > 0) & (numbers > 0) & inland
    )
    owner = numbers.take(edge) - 1
    outline = np.bincount(owner, minlength=len(table)).clip(1)
    enclosure = np.bincount(owner, clearance.take(edge) <= _ON_CRACK, len(table)) / outline
    is_block = enclosure >= _ENCLOSURE[0]
    covered = np.append(False, is_block).take(numbers.astype(np.intp))
    # Closing the cracks between blocks leaves only the outside of the pattern near other ground.
    is_shared = shrunk(grown(covered, 2.3), 4.5)
    sharing = np.bincount(owner, is_shared.take(edge), len(table)) / outline
    table["proof"] *= np.interp(enclosure, _ENCLOSURE, (0, 1)) * np.interp(sharing, _SHARING, (0, 1))
    return table[is_block], covered


def _plain_pieces(
    wide: Pieces, clearance: NDArray, inland: Mask, shortest: float, longest: float
) -> tuple[NDArray[np.void], NDArray]:
    """The pieces, and a picture of their numbers, from 1, where the wide disc's centre can be."""
    numbers = np.zeros(clearance.shape, np.uint16)
    tables: list[NDArray[np.void]] = []
    drawn: list[tuple[NDArray[np.int32], float]] = []
    for radius in (WIDE_RADIUS, *_LARGER_RADII):
        found = wide if radius == WIDE_RADIUS else pieces_in(clearance > radius, radius, longest)
        found = found.select(found.table["side"] > shortest)
        # A larger disc finds new blocks, and parts those that a gap has run together.
        columns, rows = found.contours.vertices[found.contours.rows.first].T
        within = numbers[rows, columns]
        is_new = (within == 0) | (np.bincount(within)[within] > 1)
        found, within = found.select(is_new), within[is_new]
        solidity = np.array([_solidity(outline, radius) for outline in found.contours.each()])
        found.table["is_whole"] = is_whole = found.contours.keep_within(inland)
        found.table["proof"] = np.interp(solidity, _SOLIDITY, (0, 1)) * np.where(is_whole, 1, _CUT_PROOF)
        found = found.select(solidity >= _SOLIDITY[0])
        for parted in np.unique(within[within > 0]).tolist():
            outline, its_radius = drawn[parted - 1]
            _draw(numbers, outline, its_radius, 0)
        for outline in found.contours.each():
            drawn.append((outline, radius))
            _draw(numbers, outline, radius, len(drawn))
        tables.append(found.table)
    return np.concatenate(tables), numbers


def _draw(numbers: NDArray[np.uint16], outline: NDArray[np.int32], radius: float, number: int) -> None:
    cv2.fillPoly(numbers, [outline], number)
    if radius > WIDE_RADIUS:  # far enough out to reach into the corners
        cv2.polylines(numbers, [outline], True, number, int(2 * radius) - 4)


def _solidity(outline: NDArray[np.int32], radius: float) -> float:
    """The share of its convex hull that a piece fills, with the disc's rim."""
    hull = cv2.convexHull(outline)
    rim = (cv2.arcLength(hull, True) + np.pi * radius) * radius
    return (cv2.contourArea(outline) + rim) / (cv2.contourArea(hull) + rim)
