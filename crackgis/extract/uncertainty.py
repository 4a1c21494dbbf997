"""The review queue: the few areas where a look would correct the most centreline.

Cells are scored by predicted uncertainty, weighted most where the centreline probability is near a half,
and areas are grown round the peaks. Raw uncertainty outlines every crack, so cells on confident centreline
are left out. A decision on an area then concerns the uncertain crack alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.extract.extractor import Arrays, Columns, Extraction, TileMaps, Tiles, max_pool
from crackgis.geometry import transformed
from crackgis.graph.skeleton_graph import SkeletonGraph
from crackgis.raster import Tile

POOL_PX = 4
CELL_PX = 16
MOST_AREAS = 500

_CERTAIN = 0.92
_FAINTEST = 0.02
_PIXELS_PER_AREA = 68_000
_FEWEST_AREAS = 10
# An area needs about this score, in pooled pixels, to be worth anyone's time.
_LEAST_SCORE = 6.0
# A cell with high scores all round it is kept with a trace of its own, or areas would be full of holes.
_SURROUNDED = 1.0
_TRACE = 0.005

_ROW = 1 << 32
_REACH_CELLS = 7
_CELLS_PER_AREA = 70
_BLEND = 10.0
_ROWS, _COLUMNS = np.mgrid[-_REACH_CELLS : _REACH_CELLS + 1, -_REACH_CELLS : _REACH_CELLS + 1]
# Nearer cells are preferred, which keeps an area compact enough to judge at a glance.
_NEARNESS = (np.hypot(_ROWS, _COLUMNS) <= _REACH_CELLS) / (1 + (_ROWS**2 + _COLUMNS**2) / 25)


@dataclass(frozen=True)
class UncertainCells(Columns):
    """The cells that score, or lie among cells that do, and hold no confident centreline."""

    cells: NDArray[np.int64]
    """Row * 2**32 + column."""
    score: NDArray[np.float16]
    smoothed_score: NDArray[np.float16]
    uncertainty: NDArray[np.uint8]

    def sort_keys(self) -> list[NDArray[np.integer]]:
        return [self.cells]


class ReviewArea(NamedTuple):
    cells: NDArray[np.int64]
    shares: NDArray[np.float64]
    """Each cell's share of the area's score."""
    uncertainty: float
    outline: shapely.Geometry
    """In the grid's pixel-corner coordinates."""


class ReviewExtractor:
    """Runs after the footprint and the cracks."""

    name = "uncertain cells"

    def from_tile(self, maps: TileMaps) -> Arrays:
        skeleton = maps.pooled("skeleton", POOL_PX)
        if "uncertainty" in maps.maps:
            return vars(uncertain_cells(skeleton, maps.pooled("uncertainty", POOL_PX), maps.tile))
        # A bare probability is at its most uncertain at one half.
        return vars(uncertain_cells(skeleton, np.minimum(skeleton, 255 - skeleton), maps.tile))

    def merge(self, tiles: Tiles, into: Extraction) -> None:
        observed_px = into.layers["footprint"]["area_m2"].sum() / (into.grid.gsd_mm / 1000) ** 2
        areas = review_areas(UncertainCells.of_tiles(tiles), observed_px)
        outlines = transformed(np.array([area.outline for area in areas], object), into.grid.transform)
        ranks = np.arange(len(areas)) + 1
        into.layers["review"] = gpd.GeoDataFrame(geometry=outlines, crs=into.projection.crs).assign(
            review_id=ranks,
            priority=ranks,
            reason=np.where(_share_on_cracks(areas, into.graph) > 0.5, "possibly false", "possibly missed"),
            uncertainty=np.array([area.uncertainty for area in areas]),
            area_m2=into.projection.areas_m2(outlines),
            status="open",
            note="",
        )


def uncertain_cells(
    skeleton: NDArray[np.uint8], uncertainty: NDArray[np.uint8], tile: Tile
) -> UncertainCells:
    """From a tile's core maps, each max-pooled by `POOL_PX`."""
    step = CELL_PX // POOL_PX
    probability = np.linspace(0, 1, 256, dtype=np.float32)
    weight = 2 * np.sqrt(probability * (1 - probability)) * (probability >= _FAINTEST) / 255
    certain = (skeleton >= _CERTAIN * 255).view(np.uint8)
    weighted = weight.take(skeleton) * (uncertainty * (1 - cv2.dilate(certain, np.ones((3, 3), np.uint8))))
    sums = cv2.boxFilter(
        weighted, -1, (step, step), anchor=(0, 0), normalize=False, borderType=cv2.BORDER_CONSTANT
    )
    is_free = max_pool(certain, step) == 0
    score = sums[::step, ::step] * is_free
    around = cv2.GaussianBlur(score, (0, 0), 2).astype(np.float16)
    score = np.maximum(score, _TRACE).astype(np.float16)
    rows, columns = np.nonzero(is_free & ((score > 2 * _TRACE) | (around >= _SURROUNDED)))
    cells = (rows.astype(np.int64) + tile.row // CELL_PX) * _ROW + columns + tile.col // CELL_PX
    return UncertainCells(
        cells, score[rows, columns], around[rows, columns], max_pool(uncertainty, step)[rows, columns]
    )


def review_areas(found: UncertainCells, observed_px: float) -> list[ReviewArea]:
    """In order of priority."""
    count = int(np.clip(observed_px / _PIXELS_PER_AREA, _FEWEST_AREAS, MOST_AREAS))
    score = found.score.astype(float)
    candidates = sorted(islice(_candidates(found, score), 2 * count), key=lambda area: -score[area].sum())
    areas = [area for area in candidates[:count] if score[area].sum() >= _LEAST_SCORE]
    outlines = _outlines([found.cells[area] for area in areas])
    shares = [score[area] / score[area].sum() for area in areas]
    return [
        ReviewArea(found.cells[area], share, share @ found.uncertainty[area] / 255, outline)
        for area, share, outline in zip(areas, shares, outlines, strict=True)
    ]


def _share_on_cracks(areas: list[ReviewArea], graph: SkeletonGraph) -> NDArray[np.float64]:
    """How much of each area's score is in cells that a detected crack runs through."""
    columns, rows = (graph.points[graph.paths.values[::8]].view(float).reshape(-1, 2).T + 0.5) // CELL_PX
    drawn = pd.Index(rows.astype(np.int64) * _ROW + columns.astype(np.int64)).unique()
    return np.array([area.shares @ (drawn.get_indexer(area.cells) >= 0) for area in areas])


def _candidates(found: UncertainCells, score: NDArray[np.float64]) -> Iterator[NDArray[np.intp]]:
    """Around each peak of the score in turn, the best cells that are left, as far as they join the peak."""
    left = score.copy()
    middle = (_REACH_CELLS, _REACH_CELLS)
    # Positive half floats sort as their bits do, and 16-bit integers sort in linear time.
    for seed in np.argsort(found.smoothed_score.view(np.uint16), kind="stable")[::-1]:
        if not left[seed]:
            continue
        wanted = found.cells[seed] + _ROWS * _ROW + _COLUMNS
        nearby = np.searchsorted(found.cells, wanted).clip(max=len(left) - 1)
        is_free = (found.cells[nearby] == wanted) & (left[nearby] > 0)
        raised = (left[nearby] + 0.5) * is_free
        # Blending each cell with its neighbours keeps the outline from fraying.
        worth = (raised + _BLEND * cv2.blur(raised, (3, 3))) * _NEARNESS * is_free
        chosen = worth > np.partition(worth, -_CELLS_PER_AREA, axis=None)[-_CELLS_PER_AREA]
        chosen[middle] = True
        parts = cv2.connectedComponents(chosen.view(np.uint8), connectivity=4)[1]
        area = np.sort(nearby[parts == parts[middle]])
        left[area] = 0
        yield area


def _outlines(areas: list[NDArray[np.int64]]) -> NDArray[np.object_]:
    """The union of each area's cells, taken as one strip for each run of them along a row."""
    strips = np.full((len(areas), _CELLS_PER_AREA + 1, 4), np.nan)
    for area, cells in zip(strips, areas, strict=True):
        rows, columns = np.divmod(cells, _ROW)
        starts = np.flatnonzero(np.diff(cells, prepend=-2) != 1)
        stops = np.append(starts[1:], len(cells)) - 1
        area[: len(starts)].T[:] = columns[starts], rows[starts], columns[stops] + 1, rows[stops] + 1
    return shapely.simplify(shapely.union_all(shapely.box(*np.moveaxis(strips * CELL_PX, -1, 0)), axis=1), 0)
