"""`--maps`: a model's outputs as a GeoTIFF, one named band for each."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyproj
import rasterio
from numpy.typing import NDArray
from rasterio.windows import Window

from crackgis.extract.extractor import Arrays, Tiles
from crackgis.raster import Grid

_LAYOUT = {"tiled": True, "sparse_ok": True, "bigtiff": "if_safer", "photometric": "minisblack"}
_COMPRESSION = {"compress": "deflate", "zlevel": 1, "num_threads": "all_cpus"}


def pack_maps(maps: Sequence[NDArray[np.uint8]], valid: NDArray[np.bool_]) -> Arrays:
    """A tile's maps and mask, small enough to wait in the checkpoint."""
    return {"zstd": np.frombuffer(pa.compress(np.stack([*maps, valid]).data, "zstd"), np.uint8)}


def write_maps(
    path: Path, grid: Grid, crs: pyproj.CRS, names: Sequence[str], side: int, tiles: Tiles
) -> None:
    """Probabilities out of 255, with a mask where nothing was observed."""
    failures: list[OSError] = []

    class Checked(io.FileIO):
        """GDAL raises nothing when a write fails as it closes the file, and prints other failures."""

        def write(self, data: Any) -> int:
            try:
                left = memoryview(data)
                while left:
                    left = left[super().write(left) :]
            except OSError as error:
                failures.append(error)
            return len(data)

    profile = _georeferencing(grid, crs) | _LAYOUT | _COMPRESSION | {"blockxsize": side, "blockysize": side}
    try:
        with rasterio.open(
            path, "w", "GTiff", grid.width, grid.height, len(names), opener=Checked, **profile
        ) as raster:
            raster.descriptions, raster.scales = names, [1 / 255] * len(names)
            for tile, packed in tiles:
                shape = (len(names) + 1, tile.height, tile.width)
                planes = np.frombuffer(pa.decompress(packed["zstd"], np.prod(shape), "zstd"), np.uint8)
                window = Window(tile.col, tile.row, tile.width, tile.height)
                raster.write(planes.reshape(shape)[:-1], window=window)
                raster.write_mask(planes.reshape(shape)[-1].view(bool), window=window)
    finally:
        if failures:
            raise failures[0]


def remove_sidecars(path: Path) -> None:
    """GDAL would show the overviews and statistics of an earlier file of this name as the new one's."""
    for suffix in (".ovr", ".aux.xml"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _georeferencing(grid: Grid, crs: pyproj.CRS) -> dict[str, Any]:
    """GeoTIFF's own keys have no room for a height axis, or for some projections. Esri's have for those."""
    profile, probe = {"crs": crs, "transform": grid.transform, "dtype": "uint8"}, io.BytesIO()
    rasterio.open(probe, "w", "GTiff", 1, 1, 1, **profile).close()
    with rasterio.MemoryFile(probe.getvalue()) as memory, memory.open() as raster:
        return profile if raster.crs else profile | {"crs": crs.to_2d(), "geotiff_keys_flavor": "ESRI_PE"}
