import datetime

import cv2
import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

from crackgis.pipeline.dates import flight_date
from crackgis.raster import Tile, open_imagery, open_mask
from tests.raster.rasters import (
    PLACES,
    difference,
    pavement,
    placed_in,
    read_whole,
    write,
    write_photo,
)
from tests.scenes import CRS, ORIGIN, grid

SCENE = pavement()
HEIGHT, WIDTH = SCENE.shape[:2]
AREA_M2 = HEIGHT * WIDTH * 0.003**2


@pytest.mark.parametrize("name", PLACES)
def test_pixel_size_and_area_are_true_on_the_ground(tmp_path, name):
    mosaic = open_imagery(write(tmp_path / "a.tif", SCENE, **PLACES[name]))
    found = read_whole(mosaic, (2, 6))
    assert mosaic.gsd_mm == pytest.approx(3, rel=1e-3)
    assert mosaic.projection.areas_m2(found.footprint) == pytest.approx(AREA_M2, rel=1e-3)
    assert found.grid.transform.almost_equals(PLACES[name]["transform"], 1e-9)
    assert np.array_equal(found.pixels, SCENE)


def test_square_degrees_are_made_square_on_the_ground(tmp_path):
    profile = placed_in("EPSG:4326", 10, 60, across_m=0.0015)
    mosaic = open_imagery(write(tmp_path / "a.tif", SCENE.repeat(2, axis=1), **profile))
    found = read_whole(mosaic, (2, 6))
    assert np.array_equal(found.pixels, SCENE)
    assert found.grid.gsd_mm == pytest.approx(3, rel=1e-3)
    assert mosaic.grid(None).gsd_mm == pytest.approx(1.5, rel=1e-3)


@pytest.mark.parametrize(
    ("pixels", "to_scene"),
    [
        (SCENE[::-1], Affine(1, 0, 0, 0, -1, HEIGHT)),
        (SCENE[:, ::-1], Affine(-1, 0, WIDTH, 0, 1, 0)),
        (np.rot90(SCENE), Affine(0, -1, WIDTH, 1, 0, 0)),
    ],
    ids=["south-up", "mirrored", "quarter turn"],
)
def test_flipped_rasters_are_read_north_up(tmp_path, pixels, to_scene):
    found = read_whole(open_imagery(write(tmp_path / "a.tif", pixels, transform=grid() @ to_scene)))
    assert np.array_equal(found.pixels, SCENE)
    assert found.grid.transform.almost_equals(grid())


def test_a_photo_is_placed_in_local_metres(tmp_path):
    mosaic = open_imagery(write_photo(tmp_path / "a.png", SCENE), gsd_mm=3)
    found = read_whole(mosaic)
    assert mosaic.crs.is_engineering
    assert found.footprint.bounds == pytest.approx((0, 0, 1.26, 0.9))
    assert np.array_equal(found.pixels, SCENE)


def test_a_prj_beside_a_world_file_gives_the_crs(tmp_path):
    (tmp_path / "a.prj").write_text(pyproj.CRS(CRS).to_wkt("WKT1_ESRI"))
    assert open_imagery(write_photo(tmp_path / "a.png", SCENE, grid())).crs.to_epsg() == 32633


@pytest.fixture(scope="module")
def mosaic(tmp_path_factory):
    return open_imagery(write(tmp_path_factory.mktemp("scene") / "a.tif", SCENE))


@given(gsd_mm=st.floats(1.4, 12), size=st.integers(40, 200), halo=st.integers(0, 20))
def test_resampling_does_not_depend_on_the_tiles(mosaic, gsd_mm, size, halo):
    cut, whole = read_whole(mosaic, (gsd_mm, gsd_mm), size, halo), read_whole(mosaic, (gsd_mm, gsd_mm), 1024)
    assert cut.grid.gsd_mm == pytest.approx(gsd_mm, rel=0.031)
    assert np.array_equal(cut.valid, whole.valid)
    assert np.array_equal(cut.pixels[5:-5, 5:-5], whole.pixels[5:-5, 5:-5])  # the rim takes in some fill


@pytest.mark.parametrize("gsd_mm", [1.7, 3, 4.3, 6])
def test_a_spot_stays_in_its_place_in_the_tile_and_in_the_source_pixels(tmp_path, gsd_mm):
    def centre(image):
        moments = cv2.moments(image.astype(float) - 100)
        return moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5

    rows, columns = np.indices((600, 600)) + 0.5
    spot = np.rint(100 + 150 * np.exp(-((rows - 290) ** 2 + (columns - 310) ** 2) / 50)).astype(np.uint8)
    mosaic = open_imagery(write(tmp_path / "a.tif", spot))
    working = mosaic.grid((gsd_mm, gsd_mm))
    tile = Tile(working.height // 2 - 41, working.width // 2 - 27, 80, 80)
    image = mosaic.read(working, tile, 9)
    column, row = centre(image.pixels[..., 0])
    on_map = working.transform @ (tile.col - 9 + column, tile.row - 9 + row)
    assert on_map == pytest.approx(grid() @ (310, 290), abs=0.0002)
    assert image.to_source @ (column, row) == pytest.approx(centre(image.source_grey), abs=0.05)
    assert image.source_grey.max() == spot.max()


def test_shrinking_averages_fine_stripes_away(tmp_path):
    stripes = np.tile(np.uint8([60, 200]), (300, 200))
    found = read_whole(open_imagery(write(tmp_path / "a.tif", stripes, gsd_m=0.0007)), (3, 6))
    assert difference(found.pixels[2:-2, 2:-2], 130).max() < 8


def test_an_aoi_limits_what_is_valid_but_not_what_is_seen(tmp_path):
    corners = [(150.2, 20.1), (400.3, 100.4), (160.1, 250.7)]
    outline = shapely.Polygon([grid() @ corner for corner in corners])
    geopandas.GeoSeries([outline], crs=CRS).to_crs(3857).to_file(tmp_path / "aoi.gpkg")
    mosaic = open_imagery(write(tmp_path / "a.tif", SCENE), aoi=tmp_path / "aoi.gpkg")
    rows, columns = np.indices((HEIGHT, WIDTH)) + 0.5
    assert np.array_equal(
        read_whole(mosaic, size=50).valid, shapely.contains_xy(shapely.Polygon(corners), columns, rows)
    )
    tiles = mosaic.tiles(mosaic.grid(), 128)
    assert [(tile.row, tile.col) for tile in tiles] == [
        (0, 128),
        (0, 256),
        (0, 384),
        (128, 128),
        (128, 256),
    ]
    assert np.array_equal(mosaic.read(mosaic.grid(), tiles[0], 0).pixels, SCENE[:128, 128:256])


def test_bounds_cut_a_mask(tmp_path):
    x, y = ORIGIN
    stripes = np.indices((HEIGHT, WIDTH))[1] % 10 < 3
    path = write(tmp_path / "a.tif", stripes.astype(np.uint8))
    found = read_whole(open_mask(path, bounds=(x + 0.3, y - 0.6, x + 99, y + 99)))
    assert found.footprint.bounds == pytest.approx((x + 0.3, y - 0.6, x + 1.26, y), abs=1e-6)
    assert np.array_equal(found.pixels, (found.valid & stripes) * 255)


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({"ACQUISITION_DATE": "2025-05-14"}, datetime.date(2025, 5, 14)),
        ({"EXIF_DateTimeOriginal": "2025:05:14 10:00:00"}, datetime.date(2025, 5, 14)),
        (
            {"TIFFTAG_DATETIME": "2025:05:14 10:00:00+00:00", "TIFFTAG_SOFTWARE": "ODM 3.5"},
            datetime.date(2025, 5, 14),
        ),
        ({"TIFFTAG_DATETIME": "2026:01:02 10:00:00", "TIFFTAG_SOFTWARE": "An editor"}, None),
        ({"ACQUISITION_DATE": "spring"}, None),
    ],
)
def test_the_date_is_the_flights_and_never_the_files(tmp_path, tags, date):
    assert flight_date(open_imagery(write(tmp_path / "a.tif", SCENE, tags=tags))) == date
