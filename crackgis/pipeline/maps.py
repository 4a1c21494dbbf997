"""The network's three maps as a GeoTIFF. Each block is one tile, compressed by the worker that made it."""

import io
import itertools
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj
import rasterio
import tifffile
from numpy.typing import NDArray

from crackgis.raster import Grid, Tile

_BANDS = ("mask", "skeleton", "uncertainty")
_GEOTIFF_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112)  # The last is GDAL's metadata.


def pack_maps(maps: list[NDArray[np.uint8]], valid: NDArray[np.bool_], side: int) -> tuple[bytes, bytes]:
    """A block's tile of the maps, and its tile of their mask."""
    padding = ((0, side - valid.shape[0]), (0, side - valid.shape[1]))
    pixels = cv2.merge([np.pad(image * valid, padding) for image in maps])
    return _deflated(pixels), _deflated(np.packbits(np.pad(valid, padding)))


def write_maps(
    path: Path, grid: Grid, crs: pyproj.CRS, side: int, packed: Iterable[tuple[Tile, bytes, bytes]]
) -> None:
    """Probabilities out of 255, with a mask where nothing was observed. Blocks come in reading order."""
    masks: list[tuple[Tile, bytes]] = []

    def maps() -> Iterator[tuple[Tile, bytes]]:
        for block, pixels, mask in packed:
            masks.append((block, mask))
            yield block, pixels

    shape = (grid.height, grid.width)
    layout: dict[str, Any] = {"tile": (side, side), "compression": "zlib", "metadata": None}
    with tifffile.TiffWriter(path, bigtiff=grid.height * grid.width > 10**9) as file:
        file.write(
            _every_tile(maps(), grid, side), shape=(*shape, len(_BANDS)), dtype=np.uint8,
            photometric="minisblack", planarconfig="contig", extratags=_geotiff_tags(grid, crs), **layout,
        )  # fmt: skip
        file.write(
            _every_tile(masks, grid, side), shape=shape, dtype=bool,
            photometric="mask", subfiletype=tifffile.FILETYPE.MASK, **layout,
        )  # fmt: skip


def remove_sidecars(path: Path) -> None:
    """GDAL would show the overviews and statistics of an earlier file of this name as the new one's."""
    for suffix in (".ovr", ".aux.xml"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _deflated(pixels: NDArray) -> bytes:
    # Runs of zeros are all that these maps repeat, and looking only for runs is quicker.
    deflate = zlib.compressobj(1, strategy=zlib.Z_RLE)
    return deflate.compress(pixels.data) + deflate.flush()


def _every_tile(tiles: Iterable[tuple[Tile, bytes]], grid: Grid, side: int) -> Iterator[bytes]:
    """These tiles, and an empty one at every other place."""
    down, across, done = -(-grid.height // side), -(-grid.width // side), 0
    for block, tile in tiles:
        place = block.row // side * across + block.col // side
        yield from itertools.repeat(b"", place - done)
        yield tile
        done = place + 1
    yield from itertools.repeat(b"", down * across - done)


def _geotiff_tags(grid: Grid, crs: pyproj.CRS) -> list[tuple]:
    """As GDAL writes them, copied from a raster of one pixel."""
    pixel = _one_pixel(grid, crs, "STANDARD")
    with rasterio.MemoryFile(pixel) as memory, memory.open() as raster:
        if not raster.crs:  # GeoTIFF's own keys have no room for a height axis, or for some projections.
            pixel = _one_pixel(grid, crs.to_2d(), "ESRI_PE")
    with tifffile.TiffFile(io.BytesIO(pixel)) as file:
        return [tag.astuple() for tag in file.pages.first.tags if tag.code in _GEOTIFF_TAGS]


def _one_pixel(grid: Grid, crs: pyproj.CRS, keys: str) -> bytes:
    pixel = io.BytesIO()
    with rasterio.open(
        pixel, "w", "GTiff", 1, 1, len(_BANDS), crs, grid.transform, "uint8",
        photometric="minisblack", geotiff_keys_flavor=keys,
    ) as raster:  # fmt: skip
        raster.descriptions, raster.scales = _BANDS, [1 / 255] * len(_BANDS)
    return pixel.getvalue()
