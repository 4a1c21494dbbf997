"""Reading a survey's stored evidence at scattered places, one tile at a time."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Floats, Places, tree_of
from crackgis.geometry import as_points
from crackgis.store.evidence import APPEARANCE_CELL_PX, FAINT_CELL_PX

_REACH_M = 0.004
"""Cells finer than the alignment's own error are widened by this."""


class Evidence(NamedTuple):
    faint: Floats
    """The highest centreline probability at each place."""
    look: NDArray[np.float32]
    """Red, green, blue and texture at each place. NaN where the survey kept none."""


def sample_evidence(cycle: Cycle, places: Places) -> Evidence:
    found = Evidence(np.zeros(len(places)), np.full((len(places), 4), np.nan, np.float32))
    if not len(places):
        return found
    own = as_points(cycle.in_own_crs(places))
    tree = tree_of(own)
    run = cycle.survey.run
    pixel_m = run.settings.get("working_gsd_mm", run.gsd_mm) / 1000
    disc = _disc(_REACH_M / (pixel_m * FAINT_CELL_PX))
    margin = len(disc) // 2
    for tile in cycle.survey.evidence():
        left, bottom, right, top = tile.bounds
        middle, radius = [(left + right) / 2, (bottom + top) / 2], 0.55 * max(right - left, top - bottom)
        near = np.array(tree.query_ball_point(middle, radius, p=np.inf), np.intp)
        if not len(near):
            continue
        pixels = np.array(~tile.transform @ (own[near].real, own[near].imag))[::-1]
        # The margin lets a place just over the tile's edge see the evidence on this side of it.
        faint = cv2.dilate(np.pad(tile.faint(), margin), disc)
        inside, values = _at(faint, pixels / FAINT_CELL_PX + margin)
        found.faint[near[inside]] = np.maximum(found.faint[near[inside]], values / 255)
        if (appearance := tile.appearance()) is not None:
            inside, values = _at(appearance, pixels / APPEARANCE_CELL_PX)
            found.look[near[inside]] = values
    return found


def _disc(radius: float) -> NDArray[np.uint8]:
    steps = np.arange(-int(radius + 0.5), int(radius + 0.5) + 1)
    return (np.hypot(steps, steps[:, None]) <= radius + 0.5).astype(np.uint8)


def _at(image: NDArray, positions: Floats) -> tuple[NDArray[np.bool_], NDArray]:
    """Which of these rows and columns lie in the image, and its values there."""
    rows, columns = np.floor(positions).astype(np.intp)
    inside = (rows >= 0) & (rows < image.shape[0]) & (columns >= 0) & (columns < image.shape[1])
    return inside, image[rows[inside], columns[inside]]
