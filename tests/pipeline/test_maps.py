"""The maps' GeoTIFF on a disk that fills."""

import numpy as np
import pyproj
import pytest
import rasterio

from crackgis.pipeline.maps import pack_maps, write_maps
from crackgis.raster import Block, Grid
from tests.scenes import CRS, grid

resource = pytest.importorskip("resource")


@pytest.mark.parametrize("bytes_short", [10, 1000, 3000, 100_000])
def test_the_maps_are_whole_or_an_error(tmp_path, bytes_short):
    maps = np.random.default_rng(0).integers(0, 256, (3, 700, 700), np.uint8)
    blocks = [(Block(0, 0, 700, 700), pack_maps(list(maps), np.ones((700, 700), bool)))]
    arguments = Grid(grid(), 700, 700, 3), pyproj.CRS(CRS), blocks
    whole, cut = tmp_path / "whole.tif", tmp_path / "cut.tif"
    write_maps(whole, *arguments)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (whole.stat().st_size - bytes_short, limits[1]))
    try:
        write_maps(cut, *arguments)
        written = [whole, cut]
    except OSError:
        written = [whole]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    for path in written:
        with rasterio.open(path) as raster:
            assert np.array_equal(raster.read(), maps)
            assert raster.read_masks(1).all()
