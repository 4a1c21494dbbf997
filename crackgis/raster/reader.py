"""Windows of one file, as bytes, with what was observed in them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import cv2
import numpy as np
from rasterio.windows import Window

from crackgis.raster.bands import Bands, Colour, ImageBands, MaskBands, valid_in_both
from crackgis.raster.collar import BLACK, CLEAN, WHITE, Collar, flat_colour, is_grainy, is_white
from crackgis.raster.datasets import DatasetPool
from crackgis.raster.grid import Box
from crackgis.raster.jpeg import JpegBlocks
from crackgis.raster.source import Source
from crackgis.raster.strips import StripCache

_SHARD_PX = 512
_PATCH_PX = 16
_MOST_CACHE_BYTES = 256 * 2**20
_LONGEST_CACHED_ROW_BYTES = 60_000  # GDAL's cache holds 4,000 of these
_SMALL_STREAM_PIXELS = 50_000_000


def read_values(datasets: DatasetPool, bands: Bands, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
    """H x W x bands as stored, and the file's alpha or mask if it has one."""
    source = bands.source
    indexes = [*bands.indexes, bands.alpha] if bands.alpha else list(bands.indexes)
    planes = np.empty((len(indexes), *box.shape), source.dtype)
    for shard, part in _shards(source, box):
        with datasets.borrow(source.path, shard) as dataset:
            dataset.read(indexes, window=_window(part), out=planes[:, *part.within(box)])
    valid = valid_in_both(_read_mask(datasets, source, box), _opaque(planes[-1]) if bands.alpha else None)
    colours = planes[: len(bands.indexes)]
    # OpenCV interleaves bytes several times faster than GDAL or NumPy does.
    values = cv2.merge(list(colours)) if source.dtype == np.uint8 else np.stack(list(colours), axis=-1)
    return values.reshape(*box.shape, -1), valid


def _read_mask(datasets: DatasetPool, source: Source, box: Box) -> np.ndarray | None:
    if not source.has_mask:
        return None
    valid = np.empty(box.shape, bool)
    for shard, part in _shards(source, box):
        with datasets.borrow(source.path, shard) as dataset:
            valid[part.within(box)] = dataset.read_masks(1, window=_window(part))
    return valid


def _window(box: Box) -> Window:
    return Window(box.left, box.top, *box.shape[::-1])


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
    for (row, column), cell in box.cells((rows, columns)):
        yield (row % count, column % count), cell.clipped(box)


def _opaque(alpha: np.ndarray) -> np.ndarray:
    """Over half, because JPEG leaves noise in alpha too. But near infrared is often tagged as alpha."""
    full = 1 if alpha.dtype.kind == "f" else 255
    sample = alpha[::4, ::4]
    midtones = np.count_nonzero((sample > full / 32) & (sample < full * 7 / 8))
    return alpha > (0 if midtones > np.count_nonzero(sample) / 2 else alpha.dtype.type(full / 2))


def _is_plain_jpeg(source: Source) -> bool:
    return source.block_table is not None and source.block_table.jpeg_tables is not None


def _needs_strip_cache(source: Source) -> bool:
    return source.block is None and source.width * source.pixel_bytes > _LONGEST_CACHED_ROW_BYTES


class Caches:
    """The open files and the decoded pixels that all the readers of one mosaic share."""

    def __init__(self, sources: Sequence[Source], pixels: int) -> None:
        """Room for this many `pixels`, within limits."""
        jpegs = [source.block_table for source in sources if source.block_table and _is_plain_jpeg(source)]
        by_gdal = [s.pixel_bytes for s in sources if not (_is_plain_jpeg(s) or _needs_strip_cache(s))]
        self.datasets = DatasetPool(min(pixels * max(by_gdal, default=0), _MOST_CACHE_BYTES))
        block_pixels = max((math.prod(table.shape) for table in jpegs), default=1)
        self.jpeg = JpegBlocks(min(pixels, _MOST_CACHE_BYTES // 3) // block_pixels)
        self.strips = StripCache(max(source.width for source in sources))

    def clear(self) -> None:
        self.datasets.close()
        self.jpeg.clear()
        self.strips.clear()


class FileReader:
    def __init__(self, bands: ImageBands | MaskBands, gsd_mm: float, caches: Caches) -> None:
        self._bands, self._source, self._gsd_mm, self._caches = bands, bands.source, gsd_mm, caches
        self.extent = Box(0, 0, self._source.height, self._source.width)

    def read(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels of a box inside the file, and their states (None: all clean)."""
        wider = box.grown(self._collar.reach).clipped(self.extent) if self._collar else box
        if _needs_strip_cache(self._source):
            pixels, valid = self._caches.strips.read(self._decode, self.extent, wider)
        else:
            pixels, valid = self._decode(wider)
        valid = valid_in_both(valid, None)
        if self._collar is None:
            return pixels, None if valid is None else valid * np.uint8(CLEAN)
        top, left, bottom, right = np.equal(wider, self.extent).tolist()
        states, inner = self._collar.states(pixels, valid, (top, bottom, left, right)), box.within(wider)
        return pixels[inner], None if states is None or states[inner].min() == CLEAN else states[inner]

    def _decode(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        bands, table, datasets = self._bands, self._source.block_table, self._caches.datasets
        is_direct = isinstance(bands, ImageBands) and _is_plain_jpeg(self._source)
        if not (table and is_direct and (decoded := self._caches.jpeg.read(table, box))):
            return bands.to_bytes(*read_values(datasets, bands, box))
        pixels, stored = decoded
        if bands.indexes != (1, 2, 3):
            pixels = pixels.take(np.subtract(bands.indexes, 1), axis=2)
        return bands.to_bytes(pixels, valid_in_both(stored, _read_mask(datasets, self._source, box)))

    @cached_property
    def _collar(self) -> Collar | None:
        if not isinstance(self._bands, ImageBands):
            return None
        colours = {BLACK, self._bands.nodata_colour or BLACK}
        # Sunlit paint can be pure white too, so white is collar only in a file that has it on its rim.
        if WHITE not in colours and any(valid is None and is_white(pixel) for pixel, valid in self._rim(1)):
            colours.add(WHITE)
        return Collar.of(sorted(colours | self._backdrops(colours)), self._gsd_mm, self._source.lossy)

    def _backdrops(self, known: set[Colour]) -> set[Colour]:
        """Any other colour that lies dead flat at two places on the rim of a picture that has grain."""
        flat = [flat_colour(pixels) for pixels, valid in self._rim(_PATCH_PX) if valid is None]
        found = {colour for colour in flat if colour and colour not in known and flat.count(colour) > 1}
        all_over = itertools.product(np.linspace(0, 1, 7), repeat=2)
        is_photograph = found and any(is_grainy(pixels) for pixels, _ in self._patches(all_over, _PATCH_PX))
        return found if is_photograph else set()

    def _rim(self, side: int) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """The squares at the corners and the middles of the sides."""
        places = itertools.product((0, 0.5, 1), repeat=2)
        return self._patches((place for place in places if place != (0.5, 0.5)), side)

    def _patches(
        self, places: Iterable[tuple[float, ...]], side: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Squares at these shares of the way down and across."""
        height, width = self.extent.shape
        costly = self._source.streamed and height * width > _SMALL_STREAM_PIXELS
        for down, across in places:
            if not (costly and down):
                row, column = math.ceil(down * (height - side)), math.ceil(across * (width - side))
                yield self._decode(Box(row, column, row + side, column + side).clipped(self.extent))
