"""The pieces that cracks break pavement into, on a coarse picture of them. Everything here is in pixels.

Real networks have gaps, so a piece is not a closed cell of the graph: it is ground that a disc cannot roll
out of. A disc is stopped by a gap of about twice its radius.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from crackgis.condition.contours import Contours
from crackgis.condition.masks import Mask
from crackgis.geometry import as_points

TIGHT_RADIUS, LOOSE_RADIUS, WIDE_RADIUS = 1.2, 3.2, 4.9

PIECE = np.dtype(
    [("middle", complex), ("side", float), ("area", float), ("proof", float), ("is_whole", bool)]
)
"""`side` is the longest. `proof`, from 0 to 1, is how well a piece fits its kind of pattern."""


class Pieces(NamedTuple):
    table: NDArray[np.void]
    contours: Contours
    """Of where the disc's centre can be."""

    def select(self, wanted: NDArray[np.bool_]) -> "Pieces":
        return Pieces(self.table[wanted], self.contours.select(wanted))


def pieces_in(free: Mask, radius: float, longest: float) -> Pieces:
    """The separate parts of where a disc's centre can be, measured out to the disc's rim."""
    contours, rim = Contours.of(free, longest**2), 2 * radius + 1
    middle, length, breadth = contours.boxes()
    table = np.ones(len(contours), PIECE)
    table["middle"], table["side"] = middle, length + rim
    table["area"] = contours.area + (length + breadth + rim) * rim
    return Pieces(table, contours).select((table["side"] <= longest) & ~contours.reach_edge(free.shape))


def cells_in(free: Mask, longest: float) -> NDArray[np.void]:
    """The closed cells between cracks. The finest networks leave no room in them for any disc."""
    _, _, stats, middles = cv2.connectedComponentsWithStats(free.view(np.uint8), connectivity=4)
    _, _, width, height, area = stats[1:].T
    table = np.ones(len(area), PIECE)
    table["middle"] = as_points(middles[1:].astype(float))
    table["side"] = np.maximum(width, height) + 1
    table["area"] = area + width + height + 1
    return table[table["side"] <= longest]
