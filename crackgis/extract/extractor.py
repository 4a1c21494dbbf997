"""An extractor has two halves: one tile's maps to a few plain arrays, and all tiles' arrays to a layer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Protocol, Self

import cv2
import geopandas as gpd
import numpy as np
from numpy.typing import NDArray

from crackgis.geometry import LocalProjection
from crackgis.graph.skeleton_graph import SkeletonGraph
from crackgis.raster import Grid, Tile, TileImage

Arrays = Mapping[str, np.ndarray]
Tiles = Iterable[tuple[Tile, Arrays]]
"""What one extractor kept of each tile that observed any ground, in reading order."""


@dataclass
class TileMaps:
    """A tile's imagery and its maps by name, both with the halo round them."""

    tile: Tile
    halo: int
    image: TileImage
    maps: Arrays
    _pooled: dict[tuple[str, int], NDArray[np.uint8]] = field(default_factory=dict)

    def core(self, array: np.ndarray) -> np.ndarray:
        """Without the halo."""
        return array[self.halo : self.halo + self.tile.height, self.halo : self.halo + self.tile.width]

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        """Which pixels of the core were observed."""
        return self.core(self.image.valid)

    def observed(self, name: str) -> NDArray[np.uint8]:
        """The core of a map, with zero where nothing was observed."""
        values = self.core(self.maps[name])
        return values if self.valid.all() else values * self.valid.view(np.uint8)

    def pooled(self, name: str, size: int) -> NDArray[np.uint8]:
        if (name, size) not in self._pooled:
            self._pooled[name, size] = max_pool(self.observed(name), size)
        return self._pooled[name, size]


@dataclass
class Extraction:
    """What has been extracted so far. Extractors run in order, and each may use what earlier ones added."""

    grid: Grid
    projection: LocalProjection
    source_gsd_mm: float
    layers: dict[str, gpd.GeoDataFrame] = field(default_factory=dict)
    graph: SkeletonGraph = field(init=False)
    """The branches, in the grid's pixels."""


class Extractor(Protocol):
    @property
    def name(self) -> str:
        """Its arrays are saved under this."""

    def from_tile(self, maps: TileMaps) -> Arrays:
        """A pure function, so that it can run on any worker and a stopped run can reuse its result."""

    def merge(self, tiles: Tiles, into: Extraction) -> None: ...


@dataclass(frozen=True)
class Columns:
    """Every field is an array. Those of one length are the columns of one table."""

    def sort_keys(self) -> list[NDArray[np.integer]]:
        """For each table, what puts the entries of a row of tiles in reading order."""
        raise NotImplementedError

    @classmethod
    def of_tiles(cls, tiles: Tiles) -> Self:
        """In reading order, however the raster was cut into tiles."""
        rows = []
        for _, side_by_side in groupby(tiles, lambda each: each[0].row):
            row = _concatenated([arrays for _, arrays in side_by_side])
            orders = {len(key): np.argsort(key, kind="stable") for key in cls(**row).sort_keys()}
            rows.append({name: c.take(orders[len(c)], 0) if len(c) else c for name, c in row.items()})
        return cls(**_concatenated(rows))


def _concatenated(pieces: list) -> dict[str, np.ndarray]:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def max_pool(image: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    rows = image[::size].copy()
    for step in range(1, size):
        below = image[step::size]
        np.maximum(rows[: len(below)], below, out=rows[: len(below)])
    return np.array(cv2.dilate(rows, np.ones((1, size), np.uint8), anchor=(0, 0))[:, ::size], np.uint8)
