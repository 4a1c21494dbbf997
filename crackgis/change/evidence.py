"""Reading a survey's stored evidence at scattered points, one tile at a time."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.change.epochs import Epoch
from crackgis.change.segments import Floats
from crackgis.condition.patterns.masks import disc
from crackgis.geometry import Points
from crackgis.geometry.neighbours import kd_tree
from crackgis.store.evidence import APPEARANCE_CELL_PX, FAINT_CELL_PX

_REACH_M = 0.004
"""The probability is dilated by this, the registration's own error."""


class Evidence(NamedTuple):
    probability: Floats
    """The highest centreline probability at each point."""
    appearance: NDArray[np.float32]
    """Red, green, blue and texture at each point. NaN where the survey kept none."""


def sample_evidence(epoch: Epoch, points: Points) -> Evidence:
    found = Evidence(np.zeros(len(points)), np.full((len(points), 4), np.nan, np.float32))
    if not len(points):
        return found
    own = epoch.in_own_crs(points)
    tree = kd_tree(own)
    run = epoch.survey.run
    pixel_m = run.settings.get("working_gsd_mm", run.gsd_mm) / 1000
    kernel = disc(_REACH_M / (pixel_m * FAINT_CELL_PX) + 0.5)
    margin = len(kernel) // 2
    for tile in epoch.survey.evidence():
        left, bottom, right, top = tile.bounds
        middle, radius = [(left + right) / 2, (bottom + top) / 2], 0.55 * max(right - left, top - bottom)
        near = np.array(tree.query_ball_point(middle, radius, p=np.inf), np.intp)
        if not len(near):
            continue
        pixels = np.array(~tile.transform @ (own[near].real, own[near].imag))[::-1]
        # The margin lets a point just over the tile's edge see the evidence on this side of it.
        faint = cv2.dilate(np.pad(tile.faint(), margin), kernel)
        inside, values = _at(faint, pixels / FAINT_CELL_PX + margin)
        found.probability[near[inside]] = np.maximum(found.probability[near[inside]], values / 255)
        if (appearance := tile.appearance()) is not None:
            inside, values = _at(appearance, pixels / APPEARANCE_CELL_PX)
            found.appearance[near[inside]] = values
    return found


def _at(image: NDArray, positions: Floats) -> tuple[NDArray[np.bool_], NDArray]:
    """Which of these rows and columns lie in the image, and its values there."""
    rows, columns = np.floor(positions).astype(np.intp)
    inside = (rows >= 0) & (rows < image.shape[0]) & (columns >= 0) & (columns < image.shape[1])
    return inside, image[rows[inside], columns[inside]]
