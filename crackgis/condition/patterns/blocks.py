"""Which large fragments are blocks. Everything here is in pixels.

The standards speak of interconnected cracks that divide the pavement into roughly rectangular pieces. Stray
cracks enclose a few by chance, so each is scored on its shape, its enclosure and its neighbours.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.condition.patterns.fragments import LARGE_RADIUS, Fragments, find_fragments, lie_within
from crackgis.condition.patterns.masks import Mask, dilate, disc, erode

_LARGER_RADII = (10, 20)  # A big block may have gaps of up to 1.2 m.
_ON_CRACK = 2
_CUT_SCORE = 0.5  # Beyond the edge of the imagery, a fragment may close or may not.

# Each pair is the share at which a fragment starts to score, and that at which it scores in full.
_SOLIDITY = (0.8, 0.95)
"""Of its convex hull. A ragged fragment is several small ones run together, or lies between stray cracks."""
_ENCLOSURE = (0.7, 0.9)
"""Of its outline, that is crack."""
_SHARING = (0, 0.45)
"""Of its outline, that has another block across it. At a corner of a pattern this is a half."""


def find_blocks(
    large: Fragments, distance: NDArray, observed: Mask, shortest: float, longest: float
) -> tuple[Fragments, Mask]:
    """The convex fragments whose outline is mostly crack, and the pixels that they cover."""
    interior = erode(observed, 1.5)
    blocks, labels = _convex_fragments(large, distance * observed, interior, shortest, longest)
    labels = cv2.dilate(labels * (distance > LARGE_RADIUS), disc(LARGE_RADIUS + 0.6))
    edge = np.flatnonzero(
        (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, disc(1)) > 0) & (labels > 0) & interior
    )
    block = labels.take(edge) - 1
    outline = np.bincount(block, minlength=len(blocks)).clip(1)

    enclosure = np.bincount(block, distance.take(edge) <= _ON_CRACK, len(blocks)) / outline
    is_block = enclosure >= _ENCLOSURE[0]
    covered = np.append(False, is_block).take(labels.astype(np.intp))
    # Closing the cracks between blocks and then eroding leaves only the sides that two blocks share.
    sharing = np.bincount(block, erode(dilate(covered, 2.3), 4.5).take(edge), len(blocks)) / outline
    blocks["score"] *= np.interp(enclosure, _ENCLOSURE, (0, 1)) * np.interp(sharing, _SHARING, (0, 1))
    return blocks[is_block], covered


def _convex_fragments(
    large: Fragments, distance: NDArray, interior: Mask, shortest: float, longest: float
) -> tuple[Fragments, NDArray]:
    """The nearly convex fragments at each radius in turn, and an image of their labels, counted from 1."""
    labels = np.zeros(distance.shape, np.uint16)
    kept: list[Fragments] = []
    drawn: list[tuple[NDArray[np.int32], float]] = []
    for radius in (LARGE_RADIUS, *_LARGER_RADII):
        found = large if radius == LARGE_RADIUS else find_fragments(distance > radius, radius, longest)
        found = found[found["side"] > shortest]
        # A larger radius finds new blocks, and splits those that a gap has run together.
        parent = np.array([labels[tuple(contour[0, 0, ::-1])] for contour in found["contour"]], np.intp)
        is_new = (parent == 0) | (np.bincount(parent)[parent] > 1)
        for split in np.unique(parent[is_new & (parent > 0)]).tolist():
            contour, its_radius = drawn[split - 1]
            _draw(labels, contour, its_radius, 0)
        found = found[is_new]
        solidity = np.array([_solidity(contour, radius) for contour in found["contour"]])
        found["is_whole"] = lie_within(found["contour"], interior)
        found["score"] = np.interp(solidity, _SOLIDITY, (0, 1)) * np.where(found["is_whole"], 1, _CUT_SCORE)
        kept.append(found[solidity >= _SOLIDITY[0]])
        for contour in kept[-1]["contour"]:
            drawn.append((contour, radius))
            _draw(labels, contour, radius, len(drawn))
    return np.concatenate(kept), labels


def _draw(labels: NDArray[np.uint16], contour: NDArray[np.int32], radius: float, label: int) -> None:
    cv2.fillPoly(labels, [contour], label)
    if radius > LARGE_RADIUS:  # far enough out to reach into the corners
        cv2.polylines(labels, [contour], True, label, int(2 * radius) - 4)


def _solidity(contour: NDArray[np.int32], radius: float) -> float:
    """The share of its convex hull that a fragment fills, with the rim that the dilation took."""
    hull = cv2.convexHull(contour)
    rim = (cv2.arcLength(hull, True) + np.pi * radius) * radius
    return (cv2.contourArea(contour) + rim) / (cv2.contourArea(hull) + rim)
