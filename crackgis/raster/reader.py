"""Windows of one file, as bytes, with what was observed in them."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from rasterio.windows import Window

from crackgis.raster.bands import Bands, ImageBands, MaskBands, valid_in_both
from crackgis.raster.collar import BLACK, CLEAN, WHITE, Collar, is_white
from crackgis.raster.datasets import DatasetPool
from crackgis.raster.grid import Box
from crackgis.raster.source import Source
from crackgis.raster.strips import StripCache

_SHARD_PX = 512
_LONGEST_CACHED_ROW_BYTES = 60_000  # GDAL's cache holds 4,000 of these
_SMALL_STREAM_PIXELS = 50_000_000


def read_values(datasets: DatasetPool, bands: Bands, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
    """H x W x bands as stored, and the file's alpha or mask if it has one."""
    source = bands.source
    indexes = [*bands.indexes, bands.alpha] if bands.alpha else list(bands.indexes)
    planes = np.empty((len(indexes), *box.shape), source.dtype)
    mask = np.empty(box.shape, np.uint8) if source.has_mask else None
    for shard, part in _shards(source, box):
        window, place = Window(part.left, part.top, *part.shape[::-1]), part.within(box)
        with datasets.borrow(source.path, shard) as dataset:
            dataset.read(indexes, window=window, out=planes[:, *place])
            if mask is not None:
                mask[place] = dataset.read_masks(1, window=window)
    valid = valid_in_both(None if mask is None else mask > 0, _opaque(planes[-1]) if bands.alpha else None)
    colours = planes[: len(bands.indexes)]
    # OpenCV interleaves bytes several times faster than GDAL or NumPy does.
    values = cv2.merge(list(colours)) if source.dtype == np.uint8 else np.stack(list(colours), axis=-1)
    return values.reshape(*box.shape, -1), valid


def _shards(source: Source, box: Box) -> Iterator[tuple[tuple[int, int], Box]]:
    """The parts of a box, each with the one of the file's datasets that always reads that part.

    GDAL caches for each dataset, and a dataset serves one thread at a time. Dealing a large file out among
    several lets threads decode side by side, and still nothing is decoded twice.
    """
    count = min(4, math.ceil(max(source.height, source.width) / (4 * _SHARD_PX)))
    if source.block is None or count == 1:
        yield (0, 0), box
        return
    rows, columns = (side * max(1, _SHARD_PX // side) for side in source.block)
    for row, column in itertools.product(
        range(box.top // rows, math.ceil(box.bottom / rows)),
        range(box.left // columns, math.ceil(box.right / columns)),
    ):
        cell = Box(0, 0, rows, columns).moved(row * rows, column * columns)
        yield (row % count, column % count), cell.clipped(box)


def _opaque(alpha: np.ndarray) -> np.ndarray:
    """Over half, because JPEG leaves noise in alpha too. But near infrared is often tagged as alpha."""
    full = 1 if alpha.dtype.kind == "f" else 255
    sample = alpha[::4, ::4]
    midtones = np.count_nonzero((sample > full / 32) & (sample < full * 7 / 8))
    return alpha > (0 if midtones > np.count_nonzero(sample) / 2 else alpha.dtype.type(full / 2))


def needs_strip_cache(source: Source) -> bool:
    return source.block is None and source.width * source.pixel_bytes > _LONGEST_CACHED_ROW_BYTES


class FileReader:
    def __init__(
        self, bands: ImageBands | MaskBands, gsd_mm: float, datasets: DatasetPool, strips: StripCache
    ) -> None:
        self._bands, self._gsd_mm, self._datasets, self._strips = bands, gsd_mm, datasets, strips
        self._source = bands.source
        self.extent = Box(0, 0, self._source.height, self._source.width)

    def read(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels of a box inside the file, and their states (None: all clean)."""
        wider = box.grown(self._collar.reach).clipped(self.extent) if self._collar else box
        if needs_strip_cache(self._source):
            pixels, valid = self._strips.read(self._decode, self.extent, wider)
        else:
            pixels, valid = self._decode(wider)
        valid = valid_in_both(valid, None)
        if self._collar is None:
            return pixels, None if valid is None else valid * np.uint8(CLEAN)
        top, left, bottom, right = np.equal(wider, self.extent).tolist()
        states, inner = self._collar.states(pixels, valid, (top, bottom, left, right)), box.within(wider)
        return pixels[inner], None if states is None or states[inner].min() == CLEAN else states[inner]

    def _decode(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        return self._bands.to_bytes(*read_values(self._datasets, self._bands, box))

    @cached_property
    def _collar(self) -> Collar | None:
        if not isinstance(self._bands, ImageBands):
            return None
        colours = {BLACK, self._bands.nodata_colour or BLACK}
        # Sunlit paint can be pure white too, so white is collar only in a file that has it on its rim.
        if WHITE not in colours and any(valid is None and is_white(pixel) for pixel, valid in self._rim()):
            colours.add(WHITE)
        return Collar.of(sorted(colours), self._gsd_mm, self._source.lossy)

    def _rim(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """The pixels at the corners and the middles of the sides."""
        height, width = self.extent.shape
        costly = self._source.streamed and height * width > _SMALL_STREAM_PIXELS
        for row in [0] if costly else [0, height // 2, height - 1]:
            for column in [0, width // 2, width - 1] if row in (0, height - 1) else [0, width - 1]:
                yield self._decode(Box(row, column, row + 1, column + 1))
