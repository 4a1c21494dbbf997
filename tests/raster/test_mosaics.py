"""Many files, vast files and many threads."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.rpc import RPC
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from crackgis.raster import open_imagery, open_mask
from crackgis.raster.grid import Box
from tests.raster.rasters import JPEG, TILED, difference, pavement, read_whole, write, write_tiles
from tests.scenes import CRS, grid

SCENE = pavement()


@pytest.mark.parametrize(("size", "overlap"), [(150, 0), (100, 17), (30, 0)])
def test_tiles_in_any_order_equal_the_single_file(tmp_path, size, overlap):
    found = read_whole(open_imagery(write_tiles(tmp_path, SCENE, size, overlap)[::-1]))
    assert np.array_equal(found.pixels, SCENE)
    assert found.valid.all()
    assert found.grid.transform.almost_equals(grid())


def test_one_files_collar_does_not_hide_anothers_pavement(tmp_path):
    rows, columns = np.indices(SCENE.shape[:2])
    left = write(tmp_path / "left.tif", SCENE * (columns < rows + 70)[..., None])
    right = write(tmp_path / "right.tif", SCENE * (columns > rows + 50)[..., None], nodata=0)
    assert np.array_equal(read_whole(open_imagery([left, right])).pixels, SCENE)


def test_a_coarser_file_off_the_lattice_joins_without_a_gap(tmp_path):
    coarse = SCENE[:, 199:419].reshape(150, 2, 110, 2, 3).mean(axis=(1, 3)).round().astype(np.uint8)
    paths = [
        write(tmp_path / "coarse.tif", coarse, transform=grid() @ Affine(2, 0, 199.2, 0, 2, 0)),
        write(tmp_path / "fine.tif", SCENE[:, :200]),
    ]
    found = read_whole(open_imagery(paths), shape=SCENE.shape)
    assert found.valid[:, :419].all() and not found.valid[:, 419:].any()
    assert difference(found.pixels, SCENE)[:, :419].mean() < 1
    assert np.array_equal(found.pixels[:, :419], read_whole(open_imagery(paths), size=77).pixels[:, :419])


def test_more_tiles_than_files_can_be_open(tmp_path):
    pytest.importorskip("resource")
    script = """
import glob, resource, sys
from crackgis.raster import open_imagery
resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))
mosaic = open_imagery(glob.glob(sys.argv[1] + "/*.tif"))
print(sum(mosaic.read(mosaic.grid(), tile, 0).valid.sum() for tile in mosaic.tiles(mosaic.grid(), 128)))
"""
    assert len(write_tiles(tmp_path, SCENE, 30)) > 100
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path])) == 300 * 420


@pytest.mark.parametrize("shape", [(1, 1), (5, 9), (128, 129), (3, 400_000)])
def test_any_size(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(60, 200, (*shape, 3), np.uint8)
    found = read_whole(
        open_imagery(write(tmp_path / "a.tif", pixels)), size=128 if shape[1] < 999 else 4096, halo=4
    )
    assert np.array_equal(found.pixels, pixels)
    assert found.valid.all()


def bytes_read():
    counters = pytest.importorskip("psutil").Process().io_counters()
    return getattr(counters, "read_chars", counters.read_bytes)


@pytest.mark.parametrize(
    ("name", "shape", "profile"),
    [
        ("striped.tif", (300, 2100), {"compress": "deflate"}),
        ("wide.tif", (300, 21_000), {"compress": "deflate"}),
        ("a.png", (900, 2100), {"driver": "PNG", "zlevel": 1}),
        ("a.vrt", (300, 2100), {"driver": "VRT"}),
        ("tiled.tif", (700, 4300), TILED | {"compress": "deflate"}),
    ],
)
def test_tiles_and_their_halos_read_a_file_once(tmp_path, name, shape, profile):
    pixels = np.random.default_rng(0).integers(60, 200, (*shape, 3), np.uint8)
    path = write(tmp_path / name, pixels, **profile)
    mosaic = open_imagery(path)
    working = mosaic.grid()
    tiles, before = mosaic.tiles(working, 256), bytes_read()
    with mosaic, ThreadPoolExecutor(1 if name == "a.png" else 4) as pool:
        images = list(pool.map(lambda tile: mosaic.read(working, tile, 0).pixels, tiles))
    stored = (tmp_path / "a.vrt.source.tif" if name == "a.vrt" else path).stat().st_size
    assert bytes_read() - before < 1.3 * stored
    for tile, image in zip(tiles, images, strict=True):
        assert np.array_equal(image, pixels[tile.box.within(Box(0, 0, *shape))])


def test_a_wide_striped_mask_keeps_its_nodata(tmp_path):
    values = (
        np.random.default_rng(0).choice(np.uint8([0, 0, 0, 1, 255]), (2, 1641)).repeat(130, 0).repeat(37, 1)
    )
    found = read_whole(open_mask(write(tmp_path / "a.tif", values, nodata=255)), size=1001, halo=3)
    assert np.array_equal(found.pixels, (values == 1) * 255)
    assert np.array_equal(found.valid, values != 255)


@pytest.mark.parametrize("profile", [JPEG, {"compress": "deflate"}, {"driver": "PNG"}])
def test_threads_and_pickled_copies_read_the_same(tmp_path, profile):
    mosaic = open_imagery(write(tmp_path / "a.img", SCENE, **profile))
    working = mosaic.grid((4, 6))
    tiles = mosaic.tiles(working, 32)
    alone = [mosaic.read(working, tile, 8).pixels for tile in tiles]
    with pickle.loads(pickle.dumps(mosaic)) as copy, ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda tile: copy.read(working, tile, 8).pixels, tiles))
    assert all(map(np.array_equal, alone, together))


def diagonal_road(path, side, pixels, **profile):
    profile |= {"crs": CRS, "transform": grid(), "tiled": True, "blockxsize": 512, "blockysize": 512}
    corners = range(0, side - 512, side // 5 // 512 * 512)
    with rasterio.open(path, "w", "GTiff", side, side, len(pixels), dtype="uint8", **profile) as raster:
        for corner in corners:
            raster.write(pixels, window=Window(corner, corner, 420, 300))
    return [(corner, corner) for corner in corners]


@pytest.mark.parametrize(
    ("opener", "side", "profile"),
    [
        (open_imagery, 320_000, JPEG | {"sparse_ok": True}),
        (open_mask, 320_000, {"sparse_ok": True, "compress": "deflate"}),
        (open_imagery, 5000, JPEG),
        (open_imagery, 5000, {"compress": "deflate", "nodata": 255}),
    ],
)
def test_a_diagonal_road_has_only_the_roads_tiles(tmp_path, opener, side, profile):
    pixels = (
        np.moveaxis(SCENE, -1, 0) if opener is open_imagery else (SCENE[None, ..., 1] < 85).view(np.uint8)
    )
    corners = diagonal_road(tmp_path / "a.tif", side, pixels, **profile)
    mosaic = opener(tmp_path / "a.tif")
    assert [(tile.row, tile.col) for tile in mosaic.tiles(mosaic.grid(), 512)] == corners


def test_files_far_apart_have_only_their_own_tiles(tmp_path):
    far = write(
        tmp_path / "far.tif", SCENE, transform=grid() @ Affine.translation(512 * 20_000, 512 * 20_000)
    )
    mosaic = open_imagery([write(tmp_path / "near.tif", SCENE), far])
    assert [tile.row for tile in mosaic.tiles(mosaic.grid(), 512)] == [0, 512 * 20_000]


def test_the_fingerprint_follows_every_file_and_setting(tmp_path):
    path = write(tmp_path / "a.vrt", SCENE, driver="VRT")
    x, y = grid() @ (100, 100)
    settings = [{}, {"bidx": [3, 2, 1]}, {"crs": "EPSG:32634"}, {"bounds": (x, y, x + 1, y + 1)}]
    seen = [open_imagery(path, **setting).fingerprint for setting in settings]
    assert open_imagery(path).fingerprint == seen[0]
    write(tmp_path / "a.vrt.source.tif", SCENE[::-1])
    assert len({*seen, open_imagery(path).fingerprint}) == 5


@pytest.fixture
def nested(tmp_path):
    """A VRT of a VRT of a GeoTIFF."""
    inner = write(tmp_path / "inner.vrt", SCENE, driver="VRT")
    outer = tmp_path / "outer.vrt"
    outer.write_text(inner.read_text().replace("inner.vrt.source.tif", "inner.vrt"))
    return outer


def test_the_fingerprint_ignores_the_statistics_that_a_viewer_saves(nested):
    before = open_imagery(nested).fingerprint
    for path in list(nested.parent.iterdir()):
        with rasterio.open(path) as raster:
            raster.stats()
    documents = [*nested.parent.glob("*.vrt"), *nested.parent.glob("*.aux.xml")]
    assert ["STATISTICS_MEAN" in path.read_text() for path in documents] == [True] * 3
    assert open_imagery(nested).fingerprint == before


@pytest.mark.parametrize("name", ["outer.vrt", "inner.vrt"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('<SrcRect xOff="0"', '<SrcRect xOff="7"'),
        ("<SourceBand>1", "<SourceBand>2"),
        ("<ColorInterp>Red", "<NoDataValue>9</NoDataValue><ColorInterp>Red"),
    ],
)
def test_the_fingerprint_follows_what_any_vrt_says_of_its_pixels(nested, name, old, new):
    before, edited = open_imagery(nested).fingerprint, nested.with_name(name)
    edited.write_text(edited.read_text().replace(old, new))
    assert open_imagery(nested).fingerprint != before


def test_the_fingerprint_follows_nodata_in_a_members_sidecar(nested):
    before = open_imagery(nested).fingerprint
    nested.with_name("inner.vrt.source.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>9</NoDataValue></PAMRasterBand></PAMDataset>'
    )
    assert open_imagery(nested).fingerprint != before


def test_the_fingerprint_tells_apart_files_of_one_name_size_and_time(tmp_path):
    stamps, fingerprints = set(), set()
    for pixels in (SCENE, SCENE[::-1], SCENE):
        path = write(tmp_path / "a.tif", pixels, compress="none")
        os.utime(path, (1e9, 1e9))
        stamps.add((path.stat().st_size, path.stat().st_mtime_ns))
        fingerprints.add(open_imagery(path).fingerprint)
    assert (len(stamps), len(fingerprints)) == (1, 2)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_the_fingerprint_follows_the_camera_model_of_a_warped_vrt(tmp_path):
    one, east, north = np.eye(20)[:3].tolist()
    camera = RPC(0, 1, 45, 4e-6, one, north, 150, 150, 15, 8e-6, one, east, 200, 200)
    photo, path = write(tmp_path / "photo.tif", SCENE, crs=None, transform=None), tmp_path / "a.vrt"
    with rasterio.open(photo, "r+") as raster:
        raster.rpcs = camera
    with rasterio.open(photo) as raster, WarpedVRT(raster, src_crs="EPSG:4326", crs="EPSG:32633") as warp:
        rasterio.shutil.copy(warp, path, driver="VRT")
    before = open_imagery(path).fingerprint
    path.write_text(path.read_text().replace('"LINE_OFF">150', '"LINE_OFF">120'))
    assert open_imagery(path).fingerprint != before


def test_a_vrt_that_names_a_palette_but_has_none_is_grey(tmp_path):
    path = write(tmp_path / "a.vrt", SCENE[..., 0], driver="VRT")
    path.write_text(path.read_text().replace("Gray", "Palette"))
    assert np.array_equal(read_whole(open_imagery(path)).pixels[..., 1], SCENE[..., 0])
