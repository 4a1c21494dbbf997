"""Centrelines from labelled masks: closing, thinning and pruning (CrackGeoFM, equations 17 to 19)."""

import cv2
import numpy as np
from skimage.morphology import disk, skeletonize

CLOSING_RADIUS_PX = 3
SHORTEST_BRANCH_PX = 10

_SQUARE = np.ones((3, 3), np.uint8)
_MARGIN_PX = 16


def closed(mask: np.ndarray) -> np.ndarray:
    """The mask without the pinholes and gaps that labellers leave."""
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, disk(CLOSING_RADIUS_PX)) > 0


def thinned(mask: np.ndarray) -> np.ndarray:
    """The closed mask's one-pixel centreline."""
    if not mask.any():
        return np.zeros(mask.shape, bool)
    # Without the margin, a crack that leaves the image would stop short of its edge, or fork there.
    padded = np.pad(mask, _MARGIN_PX, mode="edge")
    return skeletonize(closed(padded))[_MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]


def pruned(centreline: np.ndarray) -> np.ndarray:
    """The centreline without the short branches that run from a junction to a tip."""
    pixels = centreline.astype(np.uint8)
    neighbours = cv2.filter2D(pixels, -1, _SQUARE, borderType=cv2.BORDER_CONSTANT) - pixels
    junctions = centreline & (neighbours > 2)
    if not junctions.any():
        return centreline
    count, branches = cv2.connectedComponents((centreline & ~junctions).astype(np.uint8))

    def pixels_by_branch(where: np.ndarray) -> np.ndarray:
        return np.bincount(branches[where & centreline], minlength=count)

    spurs = (
        (pixels_by_branch(centreline) < SHORTEST_BRANCH_PX)
        & (pixels_by_branch(neighbours == 1) > 0)
        & (pixels_by_branch(cv2.dilate(junctions.astype(np.uint8), _SQUARE) > 0) > 0)
    )
    spurs[0] = False
    return skeletonize(centreline & ~spurs[branches])


def distance_to(pixels: np.ndarray) -> np.ndarray:
    """Each pixel's Euclidean distance to the nearest of `pixels`; very large if there is none."""
    return cv2.distanceTransform((pixels == 0).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def ridge(distance: np.ndarray) -> np.ndarray:
    """The skeleton head's target: 1 on the centreline, and a half at 1.7 px to either side."""
    return np.exp(-0.25 * np.square(np.minimum(distance, 8)))


def broad_ridge(distance: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """A ridge that fills about the middle half of a crack, given each pixel's `depth` inside it.

    The centre of a wide crack cannot be placed to a pixel. Taught only the thin ridge, a network hedges,
    and the most severe cracks get the faintest centrelines.
    """
    return ridge(3.7 * distance / np.maximum(distance + depth, 1)) * (depth > 0)
