import cv2
import numpy as np
import pytest
import shapely
from affine import Affine

from crackgis.extract.areas import merge_polygons, polygonize
from crackgis.raster import Tile, open_imagery
from tests.raster.rasters import COLLARS, diamond, difference, pavement, read_whole, write, write_with_collar
from tests.scenes import grid

SCENE = pavement()
INSIDE = diamond(SCENE.shape)


@pytest.mark.parametrize("kind", COLLARS)
def test_a_collar_is_unobserved_and_leaves_no_edge(tmp_path, kind):
    mosaic = open_imagery(write_with_collar(tmp_path / "a.tif", SCENE, INSIDE, kind))
    found = read_whole(mosaic, shape=SCENE.shape)
    assert np.mean(found.valid != INSIDE) <= (0.002 if "jpeg" in kind else 0)
    assert mosaic.projection.areas_m2(found.footprint) == pytest.approx(INSIDE.sum() * 0.003**2, rel=0.005)

    depth = cv2.distanceTransform(INSIDE.view(np.uint8), cv2.DIST_C, 3)
    assert difference(found.pixels, SCENE)[depth > 3].mean() <= (3 if "jpeg" in kind else 0)
    # Across the border, nothing is darker or brighter than pavement, away from the real cracks.
    image = mosaic.read(found.grid, Tile(0, 0, *INSIDE.shape), 0)
    clear = cv2.erode(SCENE[..., 1], np.ones((25, 25))) > 90
    assert difference(image.pixels[..., 1], 130)[(depth <= 3) & clear].max() < 25


@pytest.mark.parametrize("kind", COLLARS)
def test_what_is_observed_does_not_depend_on_the_tiles(tmp_path, kind):
    mosaic = open_imagery(write_with_collar(tmp_path / "a.tif", SCENE, INSIDE, kind))
    assert np.array_equal(read_whole(mosaic, size=37, halo=0).valid, read_whole(mosaic, size=512).valid)


@pytest.mark.parametrize("nodata", [0, None])
def test_truly_black_pixels_in_a_crack_are_kept(tmp_path, nodata):
    pixels = SCENE * INSIDE[..., None]
    cv2.line(pixels, (100, 100), (300, 220), (0, 0, 0), 12)
    cv2.line(pixels, (210, 0), (210, 200), (0, 0, 0), 5)  # to the raster's edge
    found = read_whole(open_imagery(write(tmp_path / "a.tif", pixels, nodata=nodata)), shape=SCENE.shape)
    assert np.array_equal(found.valid, INSIDE)
    assert np.array_equal(found.pixels[:230, 130:290], pixels[:230, 130:290])


@pytest.mark.parametrize("colour", [(128, 128, 128), (205, 205, 205), (255, 0, 255)])
def test_an_undeclared_collar_of_any_colour_is_unobserved(tmp_path, colour):
    pixels = np.where(INSIDE[..., None], SCENE, np.uint8(colour))
    found = read_whole(open_imagery(write(tmp_path / "a.tif", pixels)), shape=SCENE.shape)
    assert np.array_equal(found.valid, INSIDE)


def test_sunlit_paint_is_not_a_collar(tmp_path):
    pixels = SCENE.copy()
    pixels[:, 50:110] = 255
    found = read_whole(open_imagery(write(tmp_path / "a.tif", pixels)))
    assert found.valid.all()
    assert np.array_equal(found.pixels, pixels)


def test_the_halo_beyond_the_edge_continues_the_nearest_pavement(tmp_path):
    pixels = np.full((200, 400, 3), 180, np.uint8)
    pixels[:, :200] = 70  # shade
    mosaic = open_imagery(write(tmp_path / "a.tif", pixels))
    image = mosaic.read(mosaic.grid(), Tile(0, 0, 200, 400), 32)
    assert image.pixels.shape == (264, 464, 3) and image.pixels.flags.c_contiguous
    assert np.array_equal(image.valid, np.pad(np.ones((200, 400), bool), 32))
    assert difference(image.pixels[:, :130], 70).max() <= 3
    assert difference(image.pixels[:, -130:], 180).max() <= 3


def test_a_collar_does_not_move_the_working_grid(tmp_path):
    padded = np.pad(SCENE, ((270, 0), (101, 0), (0, 0)))
    path = write(tmp_path / "a.tif", padded, transform=grid() @ Affine.translation(-101, -270))
    x, y = grid() @ (50, 200)
    found = read_whole(open_imagery(path, bounds=(x, y, x + 9, y + 9)))
    assert found.grid.transform.almost_equals(grid())
    assert np.array_equal(np.argwhere(found.valid)[[0, -1]], [(0, 50), (199, 419)])
    assert np.array_equal(found.pixels[1:200, 50:], SCENE[1:200, 50:])


@pytest.mark.parametrize("kind", ["alpha", "mask", "nodata 0", "black"])
def test_a_cleanly_cut_square_collar_changes_nothing_that_the_model_sees(tmp_path, kind):
    padding = ((70, 45), (100, 300))
    inside = np.pad(np.ones(SCENE.shape[:2], bool), padding)
    collared = write_with_collar(tmp_path / "a.tif", np.pad(SCENE, (*padding, (0, 0))), inside, kind)
    images = []
    for path in (collared, write(tmp_path / "clean.tif", SCENE)):
        mosaic = open_imagery(path)
        (tile,) = mosaic.tiles(mosaic.grid(), 1024)
        images.append(mosaic.read(mosaic.grid(), tile, 32).pixels)
    assert np.array_equal(*images)


def test_a_collar_that_has_bled_into_a_lossless_file_leaves_no_dark_edge(tmp_path):
    rim = INSIDE & (cv2.erode(INSIDE.view(np.uint8), np.ones((3, 3))) == 0)
    pixels = np.where(rim, 90, 130).astype(np.uint8)[..., None].repeat(3, axis=2)
    found = read_whole(open_imagery(write_with_collar(tmp_path / "a.tif", pixels, INSIDE, "alpha")))
    assert difference(found.pixels, 130)[found.valid].max() <= 1


def test_a_tile_of_collar_reads_as_nothing(tmp_path):
    mosaic = open_imagery(write_with_collar(tmp_path / "a.tif", SCENE, INSIDE, "black"))
    assert mosaic.read(mosaic.grid(), Tile(0, 0, 32, 32), 64) is None


def test_a_footprint_keeps_its_holes_and_islands_and_loses_its_seams(tmp_path):
    mosaic = open_imagery(write(tmp_path / "a.tif", SCENE))
    valid = np.zeros((300, 400), bool)
    valid[:200, :300] = valid[250:, 350:] = True
    valid[90:110, 90:110] = False
    pieces = [
        polygonize(valid[row : row + 100, col : col + 100], Tile(row, col, 100, 100))
        for row in (0, 100, 200)
        for col in (0, 100, 200, 300)
    ]
    footprint = merge_polygons(pieces, mosaic.grid())
    assert footprint.is_valid and len(footprint.geoms) == 2
    assert shapely.get_num_coordinates(footprint) == 15
    assert footprint.area == pytest.approx(valid.sum() * 0.003**2)
    assert merge_polygons([], mosaic.grid()).geom_type == "MultiPolygon"


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_footprint_is_exactly_the_observed_pixels(share):
    valid = np.random.default_rng(0).random((30, 40)) < share
    rows, columns = np.nonzero(valid)
    pixels = shapely.union_all(shapely.box(columns + 64, rows + 16, columns + 65, rows + 17))
    found = polygonize(valid, Tile(16, 64, 30, 40))
    assert found.is_valid
    assert found.equals(pixels)
