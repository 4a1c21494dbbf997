"""Windows of one file, as bytes, with what was observed in them."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window

from crackgis.raster.bands import Bands, ImageBands, MaskBands, both
from crackgis.raster.chunks import Chunk, ChunkCache, Spool
from crackgis.raster.collar import BLACK, CLEAN, WHITE, Collar, is_white
from crackgis.raster.files import Handles
from crackgis.raster.grid import Box
from crackgis.raster.tiff import Tiff

_CHUNK_SIDE = 256
_SLICE_PIXELS = 5_000_000  # whole rows beyond this wait on disk
_SMALL_STREAM_PIXELS = 50_000_000


def read_values(dataset: DatasetReader, bands: Bands, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
    """H x W x bands as stored, and the file's alpha or mask if it has one."""
    window = Window(box.left, box.top, box.shape[1], box.shape[0])
    indexes = [*bands.indexes, bands.alpha] if bands.alpha else list(bands.indexes)
    values = np.empty((*box.shape, len(indexes)), bands.source.dtype)
    dataset.read(indexes, window=window, out=values.transpose(2, 0, 1))
    valid = dataset.read_masks(1, window=window) > 0 if bands.source.has_mask else None
    if bands.alpha:
        opaque = _opaque(values[..., -1])
        quick = len(indexes) == 4 and values.dtype in (np.uint8, np.uint16)
        values = cv2.cvtColor(values, cv2.COLOR_RGBA2RGB) if quick else values[..., :-1].copy()
        valid = both(valid, opaque)
    return values, valid


def _opaque(alpha: np.ndarray) -> np.ndarray:
    """Over half, because JPEG leaves noise in alpha too. But near infrared is often tagged as alpha."""
    full = 1 if alpha.dtype.kind == "f" else 255
    sample = alpha[::4, ::4]
    midtones = np.count_nonzero((sample > full / 32) & (sample < full * 7 / 8))
    return alpha > (0 if midtones > np.count_nonzero(sample) / 2 else alpha.dtype.type(full / 2))


class FileReader:
    """Decodes each part of a file once, however many windows and threads want it."""

    def __init__(
        self,
        bands: ImageBands | MaskBands,
        tiff: Tiff | None,
        gsd_mm: float,
        handles: Handles,
        cache: ChunkCache,
    ) -> None:
        self._bands, self._gsd_mm, self._handles, self._cache = bands, gsd_mm, handles, cache
        self._source = source = bands.source
        self.extent = Box(0, 0, source.height, source.width)
        self.channels = (3,) if isinstance(bands, ImageBands) else ()
        self._jpeg = tiff if tiff and tiff.jpeg_tables is not None and self.channels else None
        if self._jpeg:
            self._chunk_shape = self._jpeg.image.shape
        elif source.tile:
            rows, columns = (side * max(1, _CHUNK_SIDE // side) for side in source.tile)
            self._chunk_shape = rows, columns
        else:
            self._chunk_shape = _CHUNK_SIDE, source.width

    def read(self, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels of a box inside the file, and their states (None: all clean)."""
        if self._collar is None:
            chunk = self._assemble(box)
            return chunk.pixels, None if chunk.valid is None else chunk.valid * np.uint8(CLEAN)
        wider = box.grown(self._collar.reach).clipped(self.extent)
        chunk = self._assemble(wider)
        edges = (
            wider.top == 0,
            wider.bottom == self.extent.bottom,
            wider.left == 0,
            wider.right == self.extent.right,
        )
        states = self._collar.states(chunk.pixels, chunk.valid, edges)
        inner = box.within(wider)
        if states is None or states[inner].min() == CLEAN:
            return chunk.pixels[inner], None
        return chunk.pixels[inner], states[inner]

    @cached_property
    def _collar(self) -> Collar | None:
        if not isinstance(self._bands, ImageBands):
            return None
        colours = {BLACK, self._bands.nodata_colour or BLACK}
        # Sunlit paint can be pure white too, so white is collar only in a file that has it on its rim.
        if WHITE not in colours and any(is_white(pixel) for pixel in self._rim()):
            colours.add(WHITE)
        return Collar.of(sorted(colours), self._gsd_mm, self._source.lossy)

    def _rim(self) -> Iterator[np.ndarray]:
        """The observed pixels at the corners and the middles of the sides."""
        height, width = self.extent.shape
        costly = self._source.streamed and height * width > _SMALL_STREAM_PIXELS
        with self._handles.borrow(self._source.path) as dataset:
            for row in [0] if costly else [0, height // 2, height - 1]:
                for column in [0, width // 2, width - 1] if row in (0, height - 1) else [0, width - 1]:
                    chunk = self._converted(
                        *read_values(dataset, self._bands, Box(row, column, row + 1, column + 1))
                    )
                    if chunk.valid is None:
                        yield chunk.pixels

    def _assemble(self, box: Box) -> Chunk:
        pixels, valid = np.empty((*box.shape, *self.channels), np.uint8), None
        rows, columns = self._chunk_shape
        for top in range(box.top // rows * rows, box.bottom, rows):
            for left in range(box.left // columns * columns, box.right, columns):
                whole = Box(top, left, top + rows, left + columns).clipped(self.extent)
                part = whole.clipped(box)
                piece = self._chunk(whole).crop(*part.within(whole))
                pixels[part.within(box)] = piece.pixels
                if piece.valid is not None:
                    valid = np.ones(box.shape, bool) if valid is None else valid
                    valid[part.within(box)] = piece.valid
        return Chunk(pixels, valid)

    def _chunk(self, box: Box) -> Chunk | Spool:
        key = (id(self), box.top, box.left)
        # A stream is decoded by one thread at a time, so that one handle goes down it once.
        return self._cache.get(key, id(self) if self._source.streamed else key, lambda: self._decode(box))

    def _decode(self, box: Box) -> Chunk | Spool:
        height, width = box.shape
        rows, columns = self._chunk_shape
        if self._jpeg and (tile := self._jpeg.decode(box.top // rows, box.left // columns)):
            pixels, valid = tile
            if self._bands.indexes != (1, 2, 3):
                pixels = pixels.take(np.subtract(self._bands.indexes, 1), axis=2)
            return self._converted(pixels, valid)
        with self._handles.borrow(self._source.path) as dataset:
            if self._source.tile or height * width <= _SLICE_PIXELS:
                return self._converted(*read_values(dataset, self._bands, box))
            step = max(1, _SLICE_PIXELS // width)
            slices = (Box(top, 0, top + step, width).clipped(box) for top in range(box.top, box.bottom, step))
            return Spool(self._converted(*read_values(dataset, self._bands, rows)) for rows in slices)

    def _converted(self, values: np.ndarray, valid: np.ndarray | None) -> Chunk:
        pixels, usable = self._bands.to_bytes(values, valid)
        return Chunk(pixels, both(usable, None))
