"""The network's three maps as a GeoTIFF."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray
from rasterio.windows import Window

from crackgis.raster import Block, Grid

_BANDS = ("mask", "skeleton", "uncertainty")
_CACHE_BYTES = 128 << 20


def pack_maps(maps: list[NDArray[np.uint8]], valid: NDArray[np.bool_]) -> bytes:
    return zlib.compress(np.stack([*(image * valid for image in maps), valid.view(np.uint8)]).tobytes(), 1)


def write_maps(path: Path, grid: Grid, crs: pyproj.CRS, packed: Iterable[tuple[Block, bytes]]) -> None:
    """Probabilities out of 255 on the working grid, with a mask where nothing was observed."""
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "sparse_ok": True, "bigtiff": "if_safer"}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=_CACHE_BYTES),
        rasterio.open(
            path, "w", "GTiff", grid.width, grid.height, len(_BANDS), crs, grid.transform, "uint8",
            photometric="minisblack", interleave="band", **layout,
        ) as raster,
    ):  # fmt: skip
        raster.descriptions = _BANDS
        for block, blob in packed:
            planes = np.frombuffer(zlib.decompress(blob), np.uint8).reshape(-1, block.height, block.width)
            window = Window(block.col, block.row, block.width, block.height)
            raster.write(planes[:-1], window=window)
            raster.write_mask(planes[-1].view(bool), window=window)
