"""Tiled JPEG GeoTIFFs, decoded by libjpeg-turbo: the one path that bypasses GDAL.

The JPEG library in rasterio's wheels is slower. On 52 megapixels it adds 0.64 CPU seconds to the 7.8 of
`process --workers 1`: 8% on AVX2, and by calculation 11% where the network is a quarter of the time, as with
VNNI. It also interpolates colour differently, which changes the cracks found.
"""

from functools import lru_cache

import numpy as np
import simplejpeg

from crackgis.raster.grid import Box
from crackgis.raster.tiff import BlockTable


class JpegBlocks:
    """Keeps the most recent blocks, which the halos of neighbouring tiles share."""

    def __init__(self, most_blocks: int) -> None:
        self._decoded = lru_cache(most_blocks)(_decode)
        self.clear = self._decoded.cache_clear

    def read(self, table: BlockTable, box: Box) -> tuple[np.ndarray, np.ndarray] | None:
        """RGB, and which pixels are stored. None if a block is odd in any way, so that GDAL can judge it."""
        pixels, stored = np.zeros((*box.shape, 3), np.uint8), np.ones(box.shape, bool)
        for (row, column), block in box.cells(table.shape):
            part = block.clipped(box)
            if not table.sizes[0, row, column]:
                stored[part.within(box)] = False
            elif (decoded := self._decoded(table, row, column)) is None:
                return None
            else:
                pixels[part.within(box)] = decoded[part.within(block)]
        return pixels, stored


def _decode(table: BlockTable, row: int, column: int) -> np.ndarray | None:
    with table.path.open("rb", buffering=0) as file:
        file.seek(table.offsets[0, row, column])
        stream = file.read(table.sizes[0, row, column])
    if table.jpeg_tables:
        stream = table.jpeg_tables[:-2] + stream[2:]  # one stream: drop the end and start markers between
    pixels = np.empty((*table.shape, 3), np.uint8)
    try:
        return simplejpeg.decode_jpeg(stream, buffer=pixels).reshape(pixels.shape)
    except ValueError:
        return None
