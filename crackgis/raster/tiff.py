"""A TIFF's own table of tiles: which are stored, and the short way to decode the common kind."""

import logging
import math
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
import simplejpeg
import tifffile

from crackgis.raster.files import damaged
from crackgis.raster.source import Source

# It remarks on harmless oddities in tags that GDAL has already read.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class TileTable:
    """Where each tile or strip of one image lies in the file. One that was never written has size 0."""

    shape: tuple[int, int]
    offsets: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, page: tifffile.TiffPage) -> Self:
        rows, columns = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
        layout = (-1, -(-page.imagelength // rows), -(-page.imagewidth // columns))  # planes, down, across
        return cls(
            (rows, columns),
            np.array(page.dataoffsets, np.int64).reshape(layout),
            np.array(page.databytecounts, np.int64).reshape(layout),
        )

    def stored_bytes(self, file: BinaryIO, row: int, column: int) -> bytes:
        file.seek(self.offsets[0, row, column])
        return file.read(self.sizes[0, row, column])


@dataclass(frozen=True, eq=False)
class Tiff:
    path: Path
    image: TileTable
    mask: TileTable | None
    jpeg_tables: bytes | None  # only when `decode` can stand in for GDAL

    @classmethod
    def open(cls, source: Source) -> Self | None:
        """None for another format, or a TIFF that only GDAL understands. Refuses one that was cut short."""
        if source.driver != "GTiff":
            return None
        try:
            with tifffile.TiffFile(source.path) as file:
                page = file.pages.first
                masks = (other.aspage() for other in file.pages if other.aspage().is_mask)
                mask = next(masks, None) if source.has_mask else None
                direct = _is_plain_jpeg(page) and (not source.has_mask or _is_plain_mask(mask, page))
                tiff = cls(
                    source.path,
                    TileTable.of(page),
                    TileTable.of(mask) if mask else None,
                    (page.jpegtables or b"") if direct else None,
                )
        except (ValueError, IndexError, ZeroDivisionError, struct.error):
            return None
        for table in filter(None, (tiff.image, tiff.mask)):
            if (table.offsets + table.sizes).max() > source.path.stat().st_size:
                raise damaged(source.path)
        return tiff

    def repeated_tiles(self) -> np.ndarray:
        """Which tiles are copies of the commonest nearly empty one, as those beside a road are."""
        sizes = self.image.sizes[0]
        small = sizes[(sizes > 0) & (sizes < math.prod(self.image.shape) // 8)]
        if len(self.image.sizes) > 1 or not small.size:
            return np.zeros(sizes.shape, bool)
        alike = sizes == np.bincount(small).argmax()
        # No detail fits in so few bytes, so a sample is enough to tell whether they are all one colour.
        places = np.argwhere(alike)
        with self.path.open("rb") as file:
            contents = {self.image.stored_bytes(file, *place) for place in places[:: 1 + len(places) // 2000]}
        return alike & (len(contents) == 1)

    def decode(self, row: int, column: int) -> tuple[np.ndarray, np.ndarray | None] | None:
        """A whole JPEG tile as RGB, and its mask unless that is all set. None if it is odd in any way.

        Several times quicker than GDAL, whose JPEG library in rasterio's wheels has no SIMD.
        """
        with self.path.open("rb", buffering=0) as file:
            stream = self.image.stored_bytes(file, row, column)
            packed = self.mask.stored_bytes(file, row, column) if self.mask else None
        shape = self.image.shape
        if not stream or packed == b"":
            return np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)  # never written
        if self.jpeg_tables:
            stream = self.jpeg_tables[:-2] + stream[2:]  # one stream: drop the end and start markers between
        try:
            pixels = simplejpeg.decode_jpeg(stream, buffer=np.empty((*shape, 3), np.uint8)).reshape(*shape, 3)
            if packed is None:
                return pixels, None
            bits = np.frombuffer(zlib.decompressobj().decompress(packed, pixels.size), np.uint8)
            return pixels, None if bits.min() == 255 else np.unpackbits(bits).view(bool).reshape(shape)
        except (ValueError, zlib.error):
            return None


def _is_plain_jpeg(page: tifffile.TiffPage) -> bool:
    return (
        page.is_tiled
        and page.compression == tifffile.COMPRESSION.JPEG
        and page.photometric == tifffile.PHOTOMETRIC.YCBCR
        and page.planarconfig == tifffile.PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
    )


def _is_plain_mask(mask: tifffile.TiffPage | None, page: tifffile.TiffPage) -> bool:
    return (
        mask is not None
        and mask.compression in (tifffile.COMPRESSION.ADOBE_DEFLATE, tifffile.COMPRESSION.DEFLATE)
        and (mask.shape, mask.tile) == (page.shape[:2], page.tile)
        and (mask.bitspersample, mask.predictor, mask.fillorder) == (1, 1, 1)
    )
