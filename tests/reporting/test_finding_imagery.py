"""A survey finds its own imagery again, takes no other for it, and names no folder."""

import json
import shutil
import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from rasterio.vrt import WarpedVRT

import crackgis
from crackgis.models import load_model
from tests.raster.rasters import write
from tests.scenes import CRS, ORIGIN, SAMPLES

FOLDERS = (b"private_home", b"private_flights", b"private_results")


def crop(year):
    with rasterio.open(SAMPLES / f"road_{year}.tif") as raster:
        return np.moveaxis(raster.read(window=((600, 1300), (1000, 1900))), 0, -1)[..., :3]


def another_flight():
    """The same ground, placed to within two pixels."""
    return np.roll(crop(2025), 2, axis=1)


@pytest.fixture(scope="module")
def original(cli, tmp_path_factory):
    home = tmp_path_factory.mktemp("original") / "private_home"
    flights, results = home / "private_flights", home / "private_results"
    flights.mkdir(parents=True)
    results.mkdir()
    west, north = ORIGIN
    for name, shape in {
        "aoi": shapely.box(west, north - 2, west + 2.6, north),
        "roads": shapely.LineString([(west, north - 1), (west + 2.6, north - 1)]),
    }.items():
        gpd.GeoDataFrame(geometry=[shape], crs=CRS).to_file(flights / f"{name}.gpkg")
    (flights / "own.toml").write_text("medium_mm = 7")
    model = shutil.copy(load_model("fast").path, flights / "own.safetensors")
    cli(
        *("process", write(flights / "ortho.tif", crop(2025)), "-o", results / "survey.gpkg"),
        *("--aoi", flights / "aoi.gpkg", "--roads", flights / "roads.gpkg", "--road-width", 2),
        *("--standard", flights / "own.toml", "--model", model, "--date", "2025-05-14"),
    )
    return home


@pytest.fixture
def project(original, tmp_path):
    """A copy elsewhere, whose survey is as if the first had never been there."""
    home = shutil.copytree(original, tmp_path / "deeper" / "renamed")
    hidden = original.rename(original.with_name("hidden"))
    yield home / "private_results" / "survey.gpkg", home / "private_flights" / "ortho.tif"
    hidden.rename(original)


def photographs(survey, **options):
    return crackgis.report(survey, survey.with_suffix(".html"), overwrite=True, **options).photographs


def names_a_folder(path):
    return any(folder in path.read_bytes() for folder in FOLDERS)


def test_a_moved_project_has_its_photographs(cli, project):
    survey, _ = project
    assert cli.json("report", survey, "-o", survey.with_suffix(".html"))["photographs"] > 0
    assert not names_a_folder(survey) and not names_a_folder(survey.with_suffix(".html"))


def test_a_survey_moved_alone_has_them_too(original, tmp_path):
    shutil.copy(original / "private_results" / "survey.gpkg", tmp_path)
    assert photographs(tmp_path / "survey.gpkg") > 0


def test_the_status_that_the_plugin_reads_follows_the_same_trail(cli, project):
    survey, ortho = project
    (status,) = cli.json("status", survey)["surveys"]
    assert [file["path"] for file in status["imagery"]] == [str(ortho.resolve())]


def test_overviews_compression_and_reprojection_leave_it_the_same_imagery(project):
    survey, ortho = project
    with rasterio.open(ortho, "r+") as raster:
        raster.build_overviews([2, 4])
    assert photographs(survey) > 0
    with rasterio.open(ortho) as raster, WarpedVRT(raster, crs="EPSG:4326", resampling=2, nodata=0) as warped:
        rasterio.shutil.copy(warped, ortho.with_name("degrees.tif"), driver="GTiff")
    assert photographs(survey, ortho=ortho.with_name("degrees.tif")) > 0
    write(ortho, crop(2025), driver="COG", compress="jpeg")
    assert photographs(survey) > 0


@pytest.mark.parametrize("pixels", [lambda: crop(2026), another_flight])
def test_another_flight_in_its_place_is_not_shown(project, pixels):
    survey, ortho = project
    write(ortho, pixels())
    assert photographs(survey) == 0
    with pytest.raises(crackgis.CrackgisError, match="not the imagery that this survey was made from"):
        photographs(survey, ortho=ortho)


@pytest.mark.parametrize(
    "written_on", ["here", "C:\\Users\\private_home\\private_flights\\", "/private_home/private_flights/"]
)
def test_format_1_paths_find_the_imagery_until_update_drops_them(project, written_on):
    survey, ortho = project
    folder = f"{ortho.parent}/" if written_on == "here" else written_on
    settings = crackgis.open_survey(survey).run.settings | {
        "inputs": [f"{folder}ortho.tif"],
        "aoi": f"{folder}aoi.gpkg",
    }
    del settings["input_folders"]
    with closing(sqlite3.connect(survey)) as database, database:
        database.execute("UPDATE survey SET settings = ?", [json.dumps(settings)])
    assert photographs(survey) > 0 and names_a_folder(survey)
    assert crackgis.update(survey).run.settings["aoi"] == "aoi.gpkg"
    assert photographs(survey) > 0 and not names_a_folder(survey)


def test_a_trend_knows_each_flight_whatever_it_is_called(project):
    survey, ortho = project
    later = write(ortho.with_name("later.tif"), another_flight())
    second = crackgis.process(later, survey.with_name("later.gpkg"), date="2026-05-14")
    trend = crackgis.trend([survey, second], survey.with_name("trend.gpkg")).path
    assert not names_a_folder(trend)
    photographs(trend, ortho=[ortho, later])
    shutil.copy(later, ortho)
    with pytest.raises(crackgis.CrackgisError, match="is not the raster of 2025-05-14"):
        photographs(trend, ortho=[ortho, later])
