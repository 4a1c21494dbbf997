"""The maps' GeoTIFF, as GDAL reads it."""

import numpy as np
import pyproj
import pytest
import rasterio

import crackgis
from crackgis.pipeline.maps import pack_maps, write_maps
from crackgis.raster import Grid, Tile
from crackgis.raster.grid import Box
from tests.raster.rasters import PLACES, pavement
from tests.scenes import write_raster

SIDE = 256
NAMES = ("mask", "skeleton", "uncertainty", "puddle")
MAPS = np.random.default_rng(0).integers(0, 256, (4, 700, 600), np.uint8)
# The first, the last and some others are missing, and two are cut short by the edge.
TILES = [Tile(0, 256, 256, 256), Tile(256, 512, 256, 88), Tile(512, 0, 188, 256)]


def write(path, place):
    """Returns what was observed."""
    valid, tiles = np.zeros(MAPS.shape[1:], bool), []
    for tile in TILES:
        core = tile.box.within(Box(0, 0, *valid.shape))
        valid[core] = MAPS[0][core] > 20
        tiles.append((tile, pack_maps([(image * valid)[core] for image in MAPS], valid[core])))
    write_maps(path, Grid(place["transform"], 600, 700, 3), pyproj.CRS(place["crs"]), NAMES, SIDE, tiles)
    return valid


@pytest.mark.parametrize("name", PLACES)
def test_every_pixel_is_in_its_place(tmp_path, name):
    valid = write(tmp_path / "maps.tif", PLACES[name])
    with rasterio.open(tmp_path / "maps.tif") as raster:
        assert np.array_equal(raster.read(), MAPS * valid)
        assert np.array_equal(raster.read_masks(1) > 0, valid)
        assert raster.transform == PLACES[name]["transform"]
        assert pyproj.CRS(raster.crs).name == pyproj.CRS(PLACES[name]["crs"]).name
        assert raster.scales == pytest.approx([1 / 255] * 4)
        assert raster.descriptions == NAMES


@pytest.mark.parametrize("crs", [pyproj.CRS("EPSG:32633").to_3d(), pyproj.CRS("+proj=eqearth +datum=WGS84")])
def test_a_crs_that_geotiff_has_no_keys_for_is_kept(tmp_path, crs):
    write(tmp_path / "maps.tif", PLACES["rotated"] | {"crs": crs})
    with rasterio.open(tmp_path / "maps.tif") as raster:
        assert pyproj.CRS(raster.crs).equals(crs.to_2d())


def test_nothing_is_left_of_earlier_maps(tmp_path):
    ortho, maps = write_raster(tmp_path / "ortho.tif", pavement()), tmp_path / "maps.tif"
    write(maps, PLACES["rotated"])
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(maps, "r+") as raster:
        raster.build_overviews([2])
    with rasterio.open(maps) as raster:
        raster.stats()
    (tmp_path / ".maps.tif.draft-killed").mkdir()

    crackgis.process(ortho, tmp_path / "out.gpkg", maps=maps, overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["maps.tif", "ortho.tif", "out.gpkg"]


@pytest.mark.parametrize("bytes_short", [1, 1000, 100_000])
def test_a_full_disk_is_an_error(tmp_path, capfd, bytes_short):
    resource = pytest.importorskip("resource")
    write(tmp_path / "whole.tif", PLACES["feet"])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = (tmp_path / "whole.tif").stat().st_size - bytes_short
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError):
            write(tmp_path / "cut.tif", PLACES["feet"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert capfd.readouterr().err == ""
