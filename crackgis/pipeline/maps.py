"""The network's three maps as a GeoTIFF."""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.windows import Window

from crackgis.raster import Block, Grid

_BANDS = ("mask", "skeleton", "uncertainty")
_CACHE_BYTES = 128 << 20


def pack_maps(maps: list[NDArray[np.uint8]], valid: NDArray[np.bool_]) -> bytes:
    return zlib.compress(np.stack([*(image * valid for image in maps), valid.view(np.uint8)]).tobytes(), 1)


def write_maps(path: Path, grid: Grid, crs: pyproj.CRS, packed: Iterable[tuple[Block, bytes]]) -> None:
    """Probabilities out of 255 on the working grid, with a mask where nothing was observed."""
    checksums = {}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "sparse_ok": True, "bigtiff": "if_safer"}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=_CACHE_BYTES),
        rasterio.open(
            path, "w", "GTiff", grid.width, grid.height, len(_BANDS), crs, grid.transform, "uint8",
            photometric="minisblack", interleave="band", **layout,
        ) as raster,
    ):  # fmt: skip
        raster.descriptions, raster.scales = _BANDS, [1 / 255] * len(_BANDS)
        for block, blob in packed:
            planes = np.frombuffer(zlib.decompress(blob), np.uint8).reshape(-1, block.height, block.width)
            window = Window(block.col, block.row, block.width, block.height)
            raster.write(planes[:-1], window=window)
            raster.write_mask(planes[-1].view(bool), window=window)
            checksums[window] = zlib.crc32(planes.data)
    # GDAL writes its last tiles while closing the file, and raises nothing if the disk is full by then.
    if not _reads_back(path, checksums):
        raise OSError("it was cut short, so the disk is probably full")


def _reads_back(path: Path, checksums: dict[Window, int]) -> bool:
    try:
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), rasterio.open(path) as raster:
            return all(
                zlib.crc32(raster.read_masks(1, window=window) > 0, zlib.crc32(raster.read(window=window)))
                == checksum
                for window, checksum in checksums.items()
            )
    except RasterioError:
        return False
