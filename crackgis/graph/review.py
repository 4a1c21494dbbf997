"""The review queue: the few places where a look would correct the most centreline.

Raw uncertainty outlines every crack, certain or not. So doubt counts only away from certain centreline, and
a place never grows over any: a decision on it then speaks of the doubtful crack alone.
"""

import heapq
from dataclasses import dataclass, fields
from typing import Self

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.graph.network import Network
from crackgis.raster import Block

CELL_PX = 16
POOL_PX = 4
MOST_PLACES = 1000

_CERTAIN = 0.9 * 255
_LEAST_DOUBT = 0.05
_CELLS_PER_PLACE = 56
_PIXELS_PER_PLACE = 70_000
_FEWEST_PLACES = 10
_REACH_CELLS = 9
_ROW = 1 << 32


@dataclass(frozen=True)
class Doubt:
    """The cells that hold any doubt."""

    cells: NDArray[np.int64]
    """Row * 2**32 + column."""
    amount: NDArray[np.float32]
    uncertainty: NDArray[np.uint8]

    @classmethod
    def merged(cls, pieces: list[Self]) -> Self:
        whole = {f.name: np.concatenate([getattr(piece, f.name) for piece in pieces]) for f in fields(cls)}
        order = np.argsort(whole["cells"])
        return cls(**{name: values[order] for name, values in whole.items()})


def max_pool(image: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    return cv2.dilate(image, np.ones((size, size), np.uint8), anchor=(0, 0))[::size, ::size].copy()


def block_doubt(skeleton: NDArray[np.uint8], uncertainty: NDArray[np.uint8], block: Block) -> Doubt:
    """From a block's core maps, each max-pooled by `POOL_PX`."""
    step = CELL_PX // POOL_PX
    certain = (skeleton >= _CERTAIN).view(np.uint8)
    doubt = np.where(cv2.dilate(certain, np.ones((3, 3), np.uint8)), 0, uncertainty).astype(np.float32) / 255
    amount = cv2.boxFilter(
        doubt, -1, (step, step), anchor=(0, 0), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    amount = amount[::step, ::step]
    rows, columns = np.nonzero((amount >= _LEAST_DOUBT) & (max_pool(certain, step) == 0))
    cells = (rows + block.row // CELL_PX) * _ROW + columns + block.col // CELL_PX
    return Doubt(cells.astype(np.int64), amount[rows, columns], max_pool(uncertainty, step)[rows, columns])


def review_queue(doubt: Doubt, network: Network, observed_px: float) -> pd.DataFrame:
    """Places in order of priority, their `geometry` in the grid's pixel-corner coordinates."""
    count = int(np.clip(observed_px / _PIXELS_PER_PLACE, _FEWEST_PLACES, MOST_PLACES))
    places = sorted(_grow_places(doubt, count), key=lambda cells: -doubt.amount[cells].sum())
    points = network.points[network.paths.values] + (0.5 + 0.5j)
    drawn = pd.Index(
        pd.unique(points.imag.astype(np.int64) // CELL_PX * _ROW + points.real.astype(int) // CELL_PX)
    )
    is_drawn = drawn.get_indexer(doubt.cells) >= 0
    return pd.DataFrame(
        {
            "reason": [
                "possibly false"
                if np.average(is_drawn[c], weights=doubt.amount[c]) > 0.5
                else "possibly missed"
                for c in places
            ],
            "uncertainty": [np.average(doubt.uncertainty[c], weights=doubt.amount[c]) / 255 for c in places],
            "geometry": [_outline(doubt.cells[c]) for c in places],
        }
    )


def _grow_places(doubt: Doubt, count: int) -> list[list[int]]:
    """From the most doubtful cell that is left, take in the most doubtful neighbour until the place is full."""
    index = pd.Index(doubt.cells)
    taken = np.zeros(len(index), bool)
    places: list[list[int]] = []
    for seed in np.argsort(-doubt.amount, kind="stable"):
        if len(places) == count:
            break
        place: list[int] = []
        frontier = [(0.0, int(seed))]
        while frontier and len(place) < _CELLS_PER_PLACE:
            cell = heapq.heappop(frontier)[1]
            if taken[cell]:
                continue
            taken[cell] = True
            place.append(cell)
            for key in doubt.cells[cell] + np.array([1, -1, _ROW, -_ROW]):
                if key in index:
                    beside = index.get_loc(key)
                    heapq.heappush(frontier, (-doubt.amount[beside], beside))
        if place:
            places.append(place)
    return places


def _outline(cells: NDArray[np.int64]) -> shapely.Polygon:
    rows, columns = np.divmod(cells, _ROW)
    boxes = shapely.box(columns * CELL_PX, rows * CELL_PX, (columns + 1) * CELL_PX, (rows + 1) * CELL_PX)
    return shapely.union_all(boxes).simplify(0)
