"""A TIFF's own table of tiles: which are stored, and the short way to decode the common kind."""

import logging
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
                masks = (p for p in map(file.pages.get, range(1, len(file.pages))) if p.is_mask)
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

    def decode(self, row: int, column: int) -> tuple[np.ndarray, np.ndarray | None]:
        """A whole JPEG tile as RGB, and its mask unless that is all set.

        The JPEG library in rasterio's wheels has no SIMD, and only warns about corrupt data.
        """
        with self.path.open("rb") as file:
            stream = self.image.stored_bytes(file, row, column)
            packed = self.mask.stored_bytes(file, row, column) if self.mask else None
        shape = self.image.shape
        if not stream or packed == b"":
            return np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)
        if self.jpeg_tables:
            stream = self.jpeg_tables[:-2] + stream[2:]  # one stream: drop the end and start markers between
        try:
            pixels = simplejpeg.decode_jpeg(stream, buffer=np.empty((*shape, 3), np.uint8)).reshape(*shape, 3)
            if packed is None:
                return pixels, None
            bits = np.frombuffer(zlib.decompressobj().decompress(packed, pixels.size), np.uint8)
            return pixels, None if bits.min() == 255 else np.unpackbits(bits).view(bool).reshape(shape)
        except (ValueError, zlib.error) as error:
            raise damaged(self.path) from error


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
