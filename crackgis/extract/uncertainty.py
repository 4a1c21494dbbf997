"""The review queue: the few places where a look would correct the most centreline.

Raw uncertainty outlines every crack, certain or not. So doubt counts only away from certain centreline, and
a place never covers any: a decision on it then speaks of the doubtful crack alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.extract.columns import Columns
from crackgis.graph.skeleton_graph import SkeletonGraph
from crackgis.raster import Tile

POOL_PX = 4
CELL_PX = 16
MOST_PLACES = 500

_CERTAIN = 0.92
_FAINTEST = 0.02
_PIXELS_PER_PLACE = 68_000
_FEWEST_PLACES = 10
# A place needs about this much doubt, in pooled pixels, to be worth anyone's time.
_LEAST_DOUBT = 6.0
# A cell with doubt all round it is kept with a trace of its own, or places would be full of holes.
_SURROUNDED = 1.0
_TRACE = 0.005

_ROW = 1 << 32
_REACH_CELLS = 7
_CELLS_PER_PLACE = 70
_BLEND = 10.0
_ROWS, _COLUMNS = np.mgrid[-_REACH_CELLS : _REACH_CELLS + 1, -_REACH_CELLS : _REACH_CELLS + 1]
# Nearer cells are preferred, which keeps a place compact enough to judge at a glance.
_NEARNESS = (np.hypot(_ROWS, _COLUMNS) <= _REACH_CELLS) / (1 + (_ROWS**2 + _COLUMNS**2) / 25)


@dataclass(frozen=True)
class Doubt(Columns):
    """The cells in or near any doubt that hold no certain centreline."""

    cells: NDArray[np.int64]
    """Row * 2**32 + column."""
    amount: NDArray[np.float16]
    amount_around: NDArray[np.float16]
    uncertainty: NDArray[np.uint8]

    def sort_keys(self) -> list[NDArray[np.integer]]:
        return [self.cells]


class Place(NamedTuple):
    cells: NDArray[np.int64]
    shares: NDArray[np.float64]
    """Each cell's share of the place's doubt."""
    uncertainty: float
    outline: shapely.Geometry
    """In the grid's pixel-corner coordinates."""


def max_pool(image: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    rows = image[::size].copy()
    for step in range(1, size):
        below = image[step::size]
        np.maximum(rows[: len(below)], below, out=rows[: len(below)])
    return np.array(cv2.dilate(rows, np.ones((1, size), np.uint8), anchor=(0, 0))[:, ::size], np.uint8)


def block_doubt(skeleton: NDArray[np.uint8], uncertainty: NDArray[np.uint8], tile: Tile) -> Doubt:
    """From a tile's core maps, each max-pooled by `POOL_PX`."""
    step = CELL_PX // POOL_PX
    probability = np.linspace(0, 1, 256, dtype=np.float32)
    # Uncertainty weighs most where the centreline itself is in the balance.
    weight = 2 * np.sqrt(probability * (1 - probability)) * (probability >= _FAINTEST) / 255
    certain = (skeleton >= _CERTAIN * 255).view(np.uint8)
    doubt = weight.take(skeleton) * (uncertainty * (1 - cv2.dilate(certain, np.ones((3, 3), np.uint8))))
    sums = cv2.boxFilter(
        doubt, -1, (step, step), anchor=(0, 0), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    is_free = max_pool(certain, step) == 0
    amount = sums[::step, ::step] * is_free
    around = cv2.GaussianBlur(amount, (0, 0), 2).astype(np.float16)
    amount = np.maximum(amount, _TRACE).astype(np.float16)
    rows, columns = np.nonzero(is_free & ((amount > 2 * _TRACE) | (around >= _SURROUNDED)))
    cells = (rows.astype(np.int64) + tile.row // CELL_PX) * _ROW + columns + tile.col // CELL_PX
    return Doubt(
        cells, amount[rows, columns], around[rows, columns], max_pool(uncertainty, step)[rows, columns]
    )


def doubtful_places(doubt: Doubt, observed_px: float) -> list[Place]:
    """In order of priority."""
    count = int(np.clip(observed_px / _PIXELS_PER_PLACE, _FEWEST_PLACES, MOST_PLACES))
    amount = doubt.amount.astype(float)
    candidates = sorted(islice(_places(doubt, amount), 2 * count), key=lambda place: -amount[place].sum())
    places = [place for place in candidates[:count] if amount[place].sum() >= _LEAST_DOUBT]
    outlines = _outlines([doubt.cells[place] for place in places])
    shares = [amount[place] / amount[place].sum() for place in places]
    return [
        Place(doubt.cells[place], share, share @ doubt.uncertainty[place] / 255, outline)
        for place, share, outline in zip(places, shares, outlines, strict=True)
    ]


def review_queue(places: list[Place], network: SkeletonGraph) -> pd.DataFrame:
    """Each place's `reason`, `uncertainty` and `geometry`."""
    columns, rows = (network.points[network.paths.values[::8]].view(float).reshape(-1, 2).T + 0.5) // CELL_PX
    drawn = pd.Index(rows.astype(np.int64) * _ROW + columns.astype(np.int64)).unique()
    on_drawn = np.array([place.shares @ (drawn.get_indexer(place.cells) >= 0) for place in places])
    return pd.DataFrame(
        {
            "reason": np.where(on_drawn > 0.5, "possibly false", "possibly missed"),
            "uncertainty": np.array([place.uncertainty for place in places]),
            "geometry": np.array([place.outline for place in places], object),
        }
    )


def _places(doubt: Doubt, amount: NDArray[np.float64]) -> Iterator[NDArray[np.intp]]:
    """Around each peak of doubt in turn, the best cells that are left, as far as they join the peak."""
    left = amount.copy()
    middle = (_REACH_CELLS, _REACH_CELLS)
    # Positive half floats sort as their bits do, and 16-bit integers sort in linear time.
    for seed in np.argsort(doubt.amount_around.view(np.uint16), kind="stable")[::-1]:
        if not left[seed]:
            continue
        wanted = doubt.cells[seed] + _ROWS * _ROW + _COLUMNS
        nearby = np.searchsorted(doubt.cells, wanted).clip(max=len(left) - 1)
        is_free = (doubt.cells[nearby] == wanted) & (left[nearby] > 0)
        doubtful = (left[nearby] + 0.5) * is_free
        # Blending each cell with its neighbours keeps the outline from fraying.
        worth = (doubtful + _BLEND * cv2.blur(doubtful, (3, 3))) * _NEARNESS * is_free
        chosen = worth > np.partition(worth, -_CELLS_PER_PLACE, axis=None)[-_CELLS_PER_PLACE]
        chosen[middle] = True
        parts = cv2.connectedComponents(chosen.view(np.uint8), connectivity=4)[1]
        place = np.sort(nearby[parts == parts[middle]])
        left[place] = 0
        yield place


def _outlines(places: list[NDArray[np.int64]]) -> NDArray[np.object_]:
    """The union of each place's cells, taken as one strip for each run of them along a row."""
    strips = np.full((len(places), _CELLS_PER_PLACE + 1, 4), np.nan)
    for place, cells in zip(strips, places, strict=True):
        rows, columns = np.divmod(cells, _ROW)
        starts = np.flatnonzero(np.diff(cells, prepend=-2) != 1)
        stops = np.append(starts[1:], len(cells)) - 1
        place[: len(starts)].T[:] = columns[starts], rows[starts], columns[stops] + 1, rows[stops] + 1
    return shapely.simplify(shapely.union_all(shapely.box(*np.moveaxis(strips * CELL_PX, -1, 0)), axis=1), 0)
