"""Formats, bands and bit depths all come back as the same bytes."""

import cv2
import numpy as np
import pytest
import rasterio
from affine import Affine

from crackgis import CrackgisError
from crackgis.raster import open_imagery, open_mask
from tests.raster.rasters import JPEG, TILED, diamond, difference, pavement, read_whole, write, write_photo
from tests.scenes import CRS, grid

SCENE = pavement()
GREY = SCENE[..., 1]
WIDE = SCENE.astype(np.uint16)
CRACKS = GREY < 85

EXACT = {
    "striped.tif": (SCENE, {"compress": "lzw"}),
    "one strip.tif": (SCENE, {"compress": "deflate", "blockysize": 300}),
    "route é 道路.TIF": (SCENE, TILED),
    "big.tif": (SCENE, TILED | {"bigtiff": "yes", "interleave": "band", "compress": "zstd"}),
    "cog.tif": (SCENE, {"driver": "COG", "blocksize": 128}),
    "virtual.vrt": (SCENE, {"driver": "VRT"}),
    "wavelet.jp2": (SCENE, {"driver": "JP2OpenJPEG", "reversible": "yes", "quality": 100}),
    "with sidecar.png": (SCENE, {"driver": "PNG"}),
    "16 bits.tif": (WIDE * 257, {}),
    "16 bits.png": (WIDE * 257, {"driver": "PNG"}),
    "12 of 16 bits.tif": (np.rint(WIDE * (4095 / 255)).astype(np.uint16), TILED),
    "shifted to 12 bits.tif": (WIDE * 16, {}),
    "shifted to 16 bits.tif": (WIDE * 256, {}),
    "8 of 16 bits.tif": (WIDE, {}),
    "signed.tif": (SCENE.astype(np.int16), {}),
    "float.tif": (SCENE / np.float32(255), {}),
    "double to 255.tif": (SCENE.astype(float), {}),
    "near infrared.tif": (np.dstack([SCENE, GREY // 9]), {"photometric": "rgb", "alpha": "unspecified"}),
    "near infrared tagged as alpha.tif": (np.dstack([SCENE, GREY]), {"photometric": "rgb", "alpha": "yes"}),
    "bgr.tif": (SCENE[..., ::-1], {"colours": "blue green red"}),
}


@pytest.mark.parametrize("name", EXACT)
def test_lossless_files_give_the_scene(tmp_path, name):
    pixels, profile = EXACT[name]
    found = read_whole(open_imagery(write(tmp_path / name, pixels, **profile)))
    assert np.array_equal(found.pixels, SCENE)
    assert found.valid.all()
    assert found.grid.transform.almost_equals(grid())


@pytest.mark.parametrize(
    "profile",
    [JPEG, JPEG | {"jpegtablesmode": 0}, {"driver": "COG", "compress": "jpeg"}, {"compress": "jpeg"}],
)
def test_jpeg_tiles_decode_as_gdal_decodes_them(tmp_path, profile):
    path = write(tmp_path / "a.tif", SCENE, **profile)
    with rasterio.open(path) as raster:
        expected = np.moveaxis(raster.read(), 0, -1)
    assert difference(read_whole(open_imagery(path)).pixels, expected).max() <= 3
    assert difference(read_whole(open_imagery(path, bidx=[3, 2, 1])).pixels, expected[..., ::-1]).max() <= 3


@pytest.mark.parametrize(("name", "error"), [("a.png", 0), ("a.jpg", 2)])
def test_a_photo_with_a_world_file(tmp_path, name, error):
    mosaic = open_imagery(write_photo(tmp_path / name, SCENE, grid()), crs=CRS)
    assert mosaic.transform.almost_equals(grid())
    assert difference(read_whole(mosaic).pixels, SCENE).mean() <= error


@pytest.mark.parametrize(
    "band", [GREY, WIDE[..., 1] * 257, GREY / np.float32(255)], ids=lambda band: str(band.dtype)
)
def test_one_grey_band(tmp_path, band):
    assert np.array_equal(
        read_whole(open_imagery(write(tmp_path / "a.tif", band))).pixels, np.dstack([GREY] * 3)
    )


def test_a_palette_is_looked_up(tmp_path):
    shuffle = np.random.default_rng(0).permutation(256).astype(np.uint8)
    palette = {int(shuffle[level]): (level + 12, level, level - 12, 255) for level in range(12, 244)}
    path = write(tmp_path / "a.tif", shuffle[GREY], palette=palette)
    assert np.array_equal(read_whole(open_imagery(path)).pixels, SCENE)


def test_bidx_picks_bands(tmp_path):
    path = write(tmp_path / "a.tif", np.dstack([GREY // 2, SCENE[..., ::-1], GREY // 3]))
    assert np.array_equal(read_whole(open_imagery(path, bidx=(4, 3, 2))).pixels, SCENE)
    for bidx in [(1, 2), (0,), (1, 2, 6)]:
        with pytest.raises(CrackgisError, match="--bidx"):
            open_imagery(path, bidx=bidx)


def test_one_scale_serves_a_dark_file_and_a_bright_one(tmp_path):
    dark = write(tmp_path / "dark.tif", WIDE // 8 * 257)
    bright = write(tmp_path / "bright.tif", WIDE * 257, transform=grid() @ Affine.translation(420, 0))
    assert np.array_equal(read_whole(open_imagery([dark, bright])).pixels, np.hstack([SCENE // 8, SCENE]))


@pytest.mark.parametrize(
    ("scale", "dtype", "nodata"), [(16, "u2", 65535), (1 / 255, "f4", -9999), (1 / 255, "f4", np.nan)]
)
def test_nodata_does_not_set_the_scale(tmp_path, scale, dtype, nodata):
    inside = diamond(SCENE.shape)
    values = np.where(inside[..., None], SCENE * float(scale), nodata).astype(dtype)
    found = read_whole(open_imagery(write(tmp_path / "a.tif", values, nodata=nodata)), shape=SCENE.shape)
    assert np.array_equal(found.valid, inside)
    assert difference(found.pixels, SCENE)[cv2.erode(inside.view(np.uint8), None) > 0].max() <= 1


MASKS = {
    "0 and 1": (CRACKS.astype(np.uint8), {}),
    "0 and 255": (CRACKS * np.uint8(255), {}),
    "one bit": (CRACKS.astype(np.uint8), {"nbits": 1}),
    "classes": (CRACKS * (np.arange(420, dtype=np.int32) // 30 + 256), {}),
    "nodata 0": (CRACKS.astype(np.uint8), {"nodata": 0}),
    "palette": (CRACKS.astype(np.uint8), {"palette": {0: (255, 255, 255), 1: (0, 0, 0)}}),
    "painted green": (CRACKS[..., None] * np.uint8([0, 200, 0]), {}),
    "jpeg": (CRACKS * np.uint8(255), {"compress": "jpeg"}),
    "sparse": (CRACKS.astype(np.uint8), TILED | {"sparse_ok": True}),
}


@pytest.mark.parametrize("name", MASKS)
def test_any_non_zero_integer_is_crack(tmp_path, name):
    pixels, profile = MASKS[name]
    found = read_whole(open_mask(write(tmp_path / "a.tif", pixels, **profile)))
    assert np.array_equal(found.pixels, CRACKS * 255)
    assert found.valid.all()


@pytest.mark.parametrize(
    ("nodata", "dtype", "crack", "byte"), [(255, "u1", 1, 255), (np.nan, "f4", 0.6, 153), (-1, "f8", 0.2, 51)]
)
def test_floats_are_probabilities_and_nodata_is_not_crack(tmp_path, nodata, dtype, crack, byte):
    inside = diamond(CRACKS.shape)
    values = np.where(inside, CRACKS * crack, nodata).astype(dtype)
    found = read_whole(open_mask(write(tmp_path / "a.tif", values, nodata=nodata)))
    assert np.array_equal(found.pixels, (CRACKS & inside) * byte)
    assert np.array_equal(found.valid, inside)
