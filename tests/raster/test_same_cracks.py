"""However a scene is delivered, `process` finds the same cracks in the same place.

The total length is within 1% of the clean file's, or 5% where pixels were resampled or recompressed.
"""

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.features import shapes
from rasterio.vrt import WarpedVRT
from rasterio.warp import Resampling
from shapely.affinity import affine_transform

import crackgis
from tests.raster.rasters import (
    COLLARS,
    JPEG,
    PLACES,
    TILED,
    diamond,
    placed_in,
    write,
    write_photo,
    write_tiles,
    write_with_collar,
)
from tests.scenes import CRS, SAMPLES, drawn, grid

HEIGHT, WIDTH = 560, 1080
EXACT, RESAMPLED = 0.01, 0.05
NEAR_PX = 4  # as in centreline F1: a shift of the input moves what a network draws by a pixel or so


class Scene:
    """Alligator cracking that runs off the edges and across a seam between blocks."""

    def __init__(self, source, top, left, folder, height=HEIGHT, width=WIDTH):
        with rasterio.open(source) as raster:
            self.pixels = np.dstack(raster.read(window=((top, top + height), (left, left + width))))
        self.clean = write(folder / "clean.tif", self.pixels)
        self.lines = lines_of(process(self.clean), grid())
        assert self.lines.length > 2000

    def check(self, survey, tolerance, transform=None, *, crs=None, inside=None):
        """`transform` takes the scene's pixels to `crs`, which is by default the survey's."""
        found = lines_of(survey, transform or grid(), crs)
        expected = self.lines if inside is None else self.lines & inside
        assert survey.branches.length_m.sum() == pytest.approx(expected.length * 0.003, rel=tolerance)
        assert (found & expected.buffer(NEAR_PX, quad_segs=2)).length >= 0.9 * found.length
        area_px = self.pixels[..., 0].size if inside is None else inside.area
        assert survey.footprint.area_m2.sum() == pytest.approx(area_px * 0.003**2, rel=0.01)


def process(paths, **options):
    out = (paths[0] if isinstance(paths, list) else paths).with_suffix(".gpkg")
    return crackgis.process(paths, out, device="cpu", workers=1, **options)


def lines_of(survey, transform, crs=None):
    branches = survey.branches.to_crs(crs) if crs else survey.branches
    return affine_transform(shapely.MultiLineString(list(branches.geometry)), (~transform).to_shapely())


@pytest.fixture(scope="module", params=["synthetic", "real"])
def scene(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    if request.param == "synthetic":
        return Scene(SAMPLES / "road_2025.tif", 400, 300, folder)
    return Scene(request.getfixturevalue("shared") / "surveys/road_69/flight_3mm.tif", 500, 800, folder)


@pytest.fixture(scope="module", params=["synthetic", "real"])
def bordered_scene(request, tmp_path_factory):
    """The real one is a whole flight: faint cracks are lost beside a border, and a crop is mostly border."""
    folder = tmp_path_factory.mktemp("bordered")
    if request.param == "synthetic":
        return Scene(SAMPLES / "road_2025.tif", 400, 300, folder)
    return Scene(
        request.getfixturevalue("shared") / "surveys/road_69/flight_3mm.tif", 0, 0, folder, 1504, 2688
    )


@pytest.mark.parametrize("name", PLACES)
def test_any_crs(scene, tmp_path, name):
    survey = process(write(tmp_path / "a.tif", scene.pixels, **PLACES[name]))
    scene.check(survey, EXACT, PLACES[name]["transform"])


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32634"])
def test_reprojected_by_gdal_at_latitude_60(bordered_scene, tmp_path, crs):
    scene, north = bordered_scene, placed_in(CRS, 17, 60)
    source = write(tmp_path / "source.tif", scene.pixels, **north)
    with rasterio.open(source) as raster, WarpedVRT(raster, crs=crs, resampling=Resampling.cubic) as warped:
        path = write(tmp_path / "a.tif", np.dstack(warped.read()), crs=crs, transform=warped.transform)
    scene.check(process(path), RESAMPLED, north["transform"], crs=CRS)


def test_south_up(scene, tmp_path):
    transform = grid() @ Affine(1, 0, 0, 0, -1, HEIGHT)
    scene.check(process(write(tmp_path / "a.tif", scene.pixels[::-1], transform=transform)), EXACT)


@pytest.mark.parametrize("kind", COLLARS)
def test_a_collar_all_round(scene, tmp_path, kind):
    padding = ((70, 45), (100, 3))
    inside = np.pad(np.ones((HEIGHT, WIDTH), bool), padding)
    path = write_with_collar(tmp_path / "a.tif", np.pad(scene.pixels, (*padding, (0, 0))), inside, kind)
    scene.check(process(path), RESAMPLED if "jpeg" in kind else EXACT, grid() @ Affine.translation(100, 70))


@pytest.mark.parametrize("kind", ["alpha", "white", "jpeg black", "jpeg alpha"])
def test_no_crack_along_a_slanting_border(bordered_scene, tmp_path, kind):
    scene = bordered_scene
    inside = diamond(scene.pixels.shape[:2])
    outline = shapely.geometry.shape(next(shapes(inside.view(np.uint8), inside))[0])
    scene.check(
        process(write_with_collar(tmp_path / "a.tif", scene.pixels, inside, kind)), RESAMPLED, inside=outline
    )


@pytest.mark.parametrize("kind", ["black", "white"])
def test_an_undeclared_slanting_collar_costs_a_real_flight_no_more_than_alpha(shared, tmp_path, kind):
    with rasterio.open(shared / "surveys/road_72/flight_3mm.tif") as flight:
        pixels = flight.read(window=((250, 1210), (700, 1660))).transpose(1, 2, 0)
    inside = diamond(pixels.shape[:2])
    declared, undeclared = (
        process(write_with_collar(tmp_path / f"{name}.tif", pixels, inside, name)).summary()
        for name in ("alpha", kind)
    )
    assert undeclared.length_m == pytest.approx(declared.length_m, rel=0.01)
    assert undeclared.observed_m2 == pytest.approx(declared.observed_m2, rel=0.001)


def test_black_in_a_crack_does_not_break_it(scene, tmp_path):
    in_crack = drawn(scene.lines.geoms, (HEIGHT, WIDTH), width=5) > 0
    grey, pixels = scene.pixels[..., 1], scene.pixels.copy()
    pixels[in_crack & (grey < np.quantile(grey[in_crack], 0.15))] = 0
    declared = process(write(tmp_path / "declared.tif", pixels, nodata=0))
    nearly_black = process(write(tmp_path / "nearly.tif", np.maximum(pixels, 1)))
    assert declared.branches.length_m.sum() == pytest.approx(nearly_black.branches.length_m.sum(), rel=EXACT)
    assert declared.footprint.geometry[0].equals(nearly_black.footprint.geometry[0])
    assert (lines_of(declared, grid()).buffer(NEAR_PX) & scene.lines).length > 0.9 * scene.lines.length


ENCODINGS = {
    "16 bits.tif": (EXACT, lambda pixels: pixels * np.uint16(257), TILED),
    "12 bits.tif": (EXACT, lambda pixels: pixels * np.uint16(16), {}),
    "float.tif": (EXACT, lambda pixels: pixels / np.float32(255), {}),
    "bgr.tif": (EXACT, lambda pixels: pixels[..., ::-1], {"colours": "blue green red"}),
    "infrared.tif": (
        EXACT,
        lambda pixels: np.dstack([pixels, pixels[..., 0] // 9]),
        {"photometric": "rgb", "alpha": "unspecified"},
    ),
    "grey.tif": (RESAMPLED, lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), {}),
    "route é 道路.TIF": (EXACT, np.asarray, TILED | {"bigtiff": "yes"}),
    "cog.tif": (EXACT, np.asarray, {"driver": "COG"}),
    "virtual.vrt": (EXACT, np.asarray, {"driver": "VRT"}),
    "wavelet.jp2": (RESAMPLED, np.asarray, {"driver": "JP2OpenJPEG"}),
    "jpeg.tif": (RESAMPLED, np.asarray, JPEG),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_any_encoding(scene, tmp_path, name):
    tolerance, encode, profile = ENCODINGS[name]
    scene.check(process(write(tmp_path / name, encode(scene.pixels), **profile)), tolerance)


def test_a_jpeg_with_a_world_file(scene, tmp_path):
    scene.check(process(write_photo(tmp_path / "a.jpg", scene.pixels, grid()), crs=CRS), RESAMPLED)


def test_a_photo_with_only_a_pixel_size(scene, tmp_path):
    survey = process(write_photo(tmp_path / "a.png", scene.pixels), gsd=3)
    scene.check(survey, EXACT, Affine(0.003, 0, 0, 0, -0.003, HEIGHT * 0.003))


@pytest.mark.parametrize("overlap", [0, 40])
def test_many_tiles(scene, tmp_path, overlap):
    scene.check(process(write_tiles(tmp_path, scene.pixels, 250, overlap)), EXACT)


def check_an_area_of_interest_in_kml(scene, tmp_path):
    outline = shapely.Polygon([(100, 50), (1000, 100), (700, 500), (150, 450)])
    on_map = shapely.force_3d(affine_transform(outline, grid().to_shapely()), 80)
    geopandas.GeoSeries([on_map], crs=CRS).to_crs(4326).to_file(tmp_path / "aoi.kml")
    survey = process(write(tmp_path / "a.tif", scene.pixels), aoi=tmp_path / "aoi.kml")
    scene.check(survey, EXACT, inside=outline)


def test_an_area_of_interest_in_kml(scene, tmp_path):
    check_an_area_of_interest_in_kml(scene, tmp_path)


def test_a_crack_that_is_clearest_outside_the_area_of_interest_is_kept(shared, tmp_path):
    check_an_area_of_interest_in_kml(
        Scene(shared / "surveys/road_71/flight_3mm.tif", 500, 100, tmp_path), tmp_path
    )


@pytest.mark.parametrize("cause", ["truncated", "nodata"])
def test_a_fault_found_while_reading_is_one_line_and_no_output(cli, tmp_path, cause):
    path = write_photo(
        tmp_path / "a.jpg",
        np.random.default_rng(0).integers(0, 256 if cause == "truncated" else 1, (300, 300, 3), np.uint8),
    )
    if cause == "truncated":
        path.write_bytes(path.read_bytes()[:30_000])
    message = cli.error("process", path, "--gsd", 3, "--out", tmp_path / "out.gpkg")
    assert "a.jpg" in message and cause in message
    assert not (tmp_path / "out.gpkg").exists()
