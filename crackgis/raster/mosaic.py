"""One or many files, read as a single raster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import cv2
import numpy as np
import shapely
from affine import Affine

from crackgis.geometry import transformed
from crackgis.raster import area
from crackgis.raster.address import Location
from crackgis.raster.bands import ImageBands, MaskBands, valid_in_both
from crackgis.raster.collar import CLEAN, FRINGE
from crackgis.raster.fill import fill
from crackgis.raster.grid import LARGEST_READ, Box, Grid, Tile, mapped_boxes
from crackgis.raster.placement import Placement
from crackgis.raster.reader import Caches, FileReader
from crackgis.raster.resampling import Window, aligned, resized, warped

_SMALL_MOSAIC = 64_000_000  # pixels, all of which stay decoded
_KEPT_ROWS = LARGEST_READ + 512
_SEARCH_PX = 256


@dataclass(frozen=True, eq=False)
class TileImage:
    """A tile with its halo."""

    pixels: np.ndarray  # RGB, smoothly filled where unobserved; or a mask's probability x 255
    valid: np.ndarray  # observed, and inside the area of interest
    source_grey: np.ndarray | None  # the same ground in the source's own pixels; None for a mask
    to_source: Affine  # from this image's pixel corners (column, row) to source_grey's
    is_cut: bool = False  # by the area of interest, so that `pixels` shows pavement beyond `valid`


class Member(NamedTuple):
    """One file of a mosaic."""

    bands: ImageBands | MaskBands
    to_file: Affine  # from the mosaic's pixels

    @property
    def box(self) -> np.ndarray:
        return mapped_boxes(
            np.array([0, 0, self.bands.source.height, self.bands.source.width]), ~self.to_file
        )


class Mosaic:
    """Made by `open_imagery` or `open_mask`. It can be pickled, and read from many threads at once.

    Its pixels are those of its finest file, turned and flipped to be as near north-up as they can be.
    Where files overlap, the first that observed a pixel supplies it.
    """

    def __init__(
        self,
        members: Sequence[Member],
        placement: Placement,
        covered: np.ndarray,
        area_of_interest: shapely.Geometry | None,
        fingerprint: str,
    ) -> None:
        self._members, self._placement, self._covered = members, placement, covered
        self._area, self.fingerprint = area_of_interest, fingerprint
        sources = [member.bands.source for member in members]
        self.paths: list[Location] = [source.path for source in sources]
        self.files: list[Path] = [file for source in sources for file in source.files]
        # The dates that each file's tags give, the most trusted first.
        self.dates = {path: dates for source in sources for path, dates in source.dates.items()}
        self.projection, self.crs = placement.projection, placement.projection.crs
        self.transform, (self.height, self.width) = placement.transform, placement.shape
        self.gsd_mm = math.sqrt(math.prod(placement.pixel_mm))

        self._is_imagery = isinstance(members[0].bands, ImageBands)
        self._is_small = self.height * self.width <= _SMALL_MOSAIC
        self._boxes = np.vstack([member.box for member in members])
        # Tiles are read a row at a time, so pixels from further back would only take up memory.
        self._caches = Caches(sources, _SMALL_MOSAIC if self._is_small else self.width * _KEPT_ROWS)
        self._readers = [
            FileReader(bands, self.gsd_mm / math.sqrt(abs(to_file.determinant)), self._caches)
            for bands, to_file in members
        ]

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self._members, self._placement, self._covered, self._area, self.fingerprint)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of open files and decoded pixels. Reading again reopens them."""
        self._caches.clear()

    def grid(self, gsd_range_mm: tuple[float, float] | None = None) -> Grid:
        """The mosaic's own pixels, scaled only if they are not square on the ground or not in the range."""
        return Grid.over(self.transform, self._without_margins, self._placement.pixel_mm, gsd_range_mm)

    @cached_property
    def _without_margins(self) -> Box:
        """The observed rows and columns, so that a collar changes nothing in what the model sees.

        A network with strides sees shifted imagery differently, by a percent or two of a small scene's
        cracks. Over a large mosaic that averages out, and the search would be dear.
        """
        whole = Box(0, 0, self.height, self.width)
        corners = Box(0, 0, 1, 1), Box(self.height - 1, self.width - 1, self.height, self.width)
        if not (self._is_imagery and self._is_small) or all(self._compose(box)[1] is None for box in corners):
            return whole

        def observed_in_outermost_strip(axis: int, step: int) -> np.ndarray:
            for start in range(0, whole.shape[axis], _SEARCH_PX)[::step]:
                stop = min(start + _SEARCH_PX, whole.shape[axis])
                strip = Box(start, 0, stop, self.width) if axis == 0 else Box(0, start, self.height, stop)
                states = self._compose(strip)[1]
                if states is None:
                    return np.arange(start, stop)
                if states.any():
                    return start + np.flatnonzero(states.any(axis=1 - axis))
            return np.arange(whole.shape[axis])

        # Columns first: they take a PNG or JPEG down its rows in order, and it stays decoded.
        left, top = (int(observed_in_outermost_strip(axis, 1)[0]) for axis in (1, 0))
        right, bottom = (int(observed_in_outermost_strip(axis, -1)[-1]) + 1 for axis in (1, 0))
        return Box(top, left, bottom, right)

    def tiles(self, grid: Grid, size: int) -> list[Tile]:
        """The tiles that may hold something, row by row."""
        size = grid.tile_side(size)
        extent = np.array([grid.height, grid.width] * 2)
        covered = mapped_boxes(self._covered, ~grid.to_mosaic).clip(0, extent)
        shape = None if self._area is None else transformed(self._area, ~grid.to_mosaic)
        if shape is not None:
            left, top, right, bottom = shape.bounds
            covered = covered.clip(np.floor([top, left] * 2), np.ceil([bottom, right] * 2)).astype(np.int64)
        covered = covered[(covered[:, 2:] > covered[:, :2]).all(axis=1)]
        spans = np.unique(np.hstack([covered[:, :2] // size, -(-covered[:, 2:] // size)]), axis=0)
        cells = {
            (row, column)
            for top, left, bottom, right in spans.tolist()
            for row in range(top, bottom)
            for column in range(left, right)
        }
        corners = np.array(sorted(cells), np.int64).reshape(-1, 2) * size
        boxes = np.hstack([corners, corners + size]).clip(0, extent)
        if shape is not None:
            boxes = boxes[area.meets(shape, boxes)]
        return [Tile(top, left, bottom - top, right - left) for top, left, bottom, right in boxes.tolist()]

    def read(self, grid: Grid, tile: Tile, halo: int) -> TileImage | None:
        """A tile and `halo` pixels all round it, or None if nothing in the tile itself was observed."""
        box = tile.box.grown(halo)
        outer, source = aligned(box, grid.scale)
        pixels, states = self._compose(source.moved(*grid.origin))
        crop = box.within(outer)

        valid = None
        if states is not None:
            observed = cv2.inRange(states, FRINGE, CLEAN)
            valid = resized(observed, outer.shape, cv2.INTER_LINEAR)[crop] > 127
            on_grid = np.zeros(box.shape, bool)
            on_grid[box.clipped(Box(0, 0, grid.height, grid.width)).within(box)] = True
            valid &= on_grid
        inside = None if self._area is None else area.inside(self._area, grid, box)
        valid = valid_in_both(valid, inside)
        if valid is None:
            valid = np.ones(box.shape, bool)
        elif not valid[tile.box.within(box)].any():
            return None

        to_source = Affine.scale(*grid.scale) @ Affine.translation(box.left - outer.left, box.top - outer.top)
        if not self._is_imagery:
            pixels = pixels if states is None else pixels & observed
            return TileImage(
                resized(pixels, outer.shape, cv2.INTER_LINEAR)[crop] * valid, valid, None, to_source
            )
        if states is not None:
            clean = cv2.inRange(states, CLEAN, CLEAN)
            fill(pixels, clean if clean.any() else observed)
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        working = np.ascontiguousarray(resized(pixels, outer.shape)[crop])
        return TileImage(working, valid, grey, to_source, is_cut=inside is not None and not inside.all())

    def _compose(self, box: Box) -> Window:
        pixels = states = None
        touching = (self._boxes[:, :2] < box[2:]).all(axis=1) & (self._boxes[:, 2:] > box[:2]).all(axis=1)
        for index in np.flatnonzero(touching).tolist():
            part = box.clipped(Box(*self._boxes[index].tolist()))
            place = part.within(box)
            if states is not None and states[place].min() == CLEAN:
                continue
            if (window := self._read_member(index, part)) is None:
                continue
            if states is None or pixels is None:
                if part == box and window[1] is None:
                    return window
                pixels, states = self._blank(box)
            if not states[place].any():
                pixels[place], states[place] = window[0], CLEAN if window[1] is None else window[1]
                continue
            offered = np.full(part.shape, CLEAN, np.uint8) if window[1] is None else window[1]
            cv2.copyTo(window[0], (offered > states[place]).view(np.uint8), pixels[place])
            np.maximum(states[place], offered, out=states[place])
        if states is None or pixels is None:
            return self._blank(box)
        return pixels, None if states.min() == CLEAN else states

    def _blank(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        channels = (3,) if self._is_imagery else ()
        return np.zeros((*box.shape, *channels), np.uint8), np.zeros(box.shape, np.uint8)

    def _read_member(self, index: int, box: Box) -> Window | None:
        reader, to_file = self._readers[index], self._members[index].to_file
        across, down = round(to_file.c), round(to_file.f)
        if to_file == Affine.translation(across, down):
            return reader.read(box.moved(down, across))
        return warped(reader.read, reader.extent, to_file, box)
