"""Where a local TIFF stores each of its blocks, read with tifffile: GDAL tells only one block at a time."""

import logging
import math
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from crackgis.raster.datasets import damaged

# It remarks on harmless oddities in tags that GDAL has already read.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class BlockTable:
    path: Path
    shape: tuple[int, int]
    offsets: np.ndarray  # by plane, row and column
    sizes: np.ndarray  # 0 for a block that was never written
    jpeg_tables: bytes | None  # only for tiled 8-bit YCbCr JPEG


def read_block_table(path: Path, has_mask: bool) -> BlockTable | None:
    """None for a TIFF that only GDAL understands. Refuses one that was cut short."""
    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            rows, columns = page.tilelength or page.rowsperstrip, page.tilewidth or page.imagewidth
            layout = (2, -1, math.ceil(page.imagelength / rows), math.ceil(page.imagewidth / columns))
            offsets, sizes = np.array([page.dataoffsets, page.databytecounts], np.int64).reshape(layout)
            masks = (other for other in file.pages if other.aspage().is_mask)
            last = next(masks, page) if has_mask else page
            end = max((offsets + sizes).max(), np.add(last.dataoffsets, last.databytecounts).max())
    except (ValueError, IndexError, ZeroDivisionError, struct.error):
        return None
    if end > path.stat().st_size:
        raise damaged(path)
    is_jpeg = (page.compression, page.photometric) == (tifffile.COMPRESSION.JPEG, tifffile.PHOTOMETRIC.YCBCR)
    is_plain = page.is_tiled and (len(sizes), page.samplesperpixel, page.bitspersample) == (1, 3, 8)
    jpeg_tables = (page.jpegtables or b"") if is_jpeg and is_plain else None
    return BlockTable(path, (rows, columns), offsets, sizes, jpeg_tables)
