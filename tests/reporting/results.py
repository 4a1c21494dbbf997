"""Surveys and a trend to report on and to export. Copy one before changing it."""

import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pytest
import shapely

import crackgis
from tests.scenes import CRS, ORIGIN, SAMPLES, drawn, write_raster

NAMES = ["=1+1", "<b>&amp;", "'; drop table sections; --", "007", "<r>Côte 道</r>", "@SUM(A1)"]
"""The drawn survey's sections: 2 m by 3 m each, west to east."""


def total(path, table, field):
    """Straight from the GeoPackage, without crackgis or GDAL."""
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT total({field}) FROM {table}").fetchone()[0]


def write_sections(path, names, across_m=2, down_m=3):
    west, north = ORIGIN
    boxes = [
        shapely.box(west + across_m * number, north - down_m, west + across_m * (number + 1), north)
        for number in range(len(names))
    ]
    gpd.GeoDataFrame({"section_id": names}, geometry=boxes, crs=CRS).to_file(path)
    return path


def draw_survey(folder, *, gsd_m=0.005, lines=None, profile=None, **options):
    """12 m by 3 m. Each 2 m holds one crack, 1.5 m long and 3 pixels wide, along the road."""
    if lines is None:
        lines = [shapely.LineString([(x + 0.25, 1.5), (x + 1.75, 1.5)]) for x in range(0, 12, 2)]
    in_pixels = [shapely.transform(line, lambda xy: np.floor(xy / gsd_m) + 0.5) for line in lines]
    mask = drawn(in_pixels, (round(3 / gsd_m), round(12 / gsd_m)))
    write_raster(folder / "mask.tif", mask, gsd_m=gsd_m, **profile or {})
    return crackgis.vectorize(folder / "mask.tif", folder / "drawn.gpkg", workers=1, **options).path


@pytest.fixture(scope="session")
def drawn_survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    return draw_survey(folder, sections=write_sections(folder / "sections.gpkg", NAMES), date="2025-03-04")


@pytest.fixture(scope="session")
def empty_survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    sections = write_sections(folder / "sections.gpkg", ["A"], across_m=12)
    return draw_survey(folder, lines=[], sections=sections, date="2025-03-04")


@pytest.fixture(scope="session")
def site_survey(tmp_path_factory):
    """In a local grid, with no date and no sections."""
    local = 'LOCAL_CS["Works grid",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
    return draw_survey(tmp_path_factory.mktemp("site"), profile={"crs": local})


def _road(tmp_path_factory, year):
    out = tmp_path_factory.getbasetemp() / f"sample_road_{year}.gpkg"
    if not out.exists():
        roads = SAMPLES / "centreline.geojson"
        crackgis.process(SAMPLES / f"road_{year}.tif", out, roads=roads, road_width=6, workers=1)
    return out


@pytest.fixture(scope="session")
def road_survey(tmp_path_factory):
    return _road(tmp_path_factory, 2025)


@pytest.fixture(scope="session")
def road_trend(tmp_path_factory):
    surveys = [_road(tmp_path_factory, year) for year in (2024, 2025, 2026)]
    return crackgis.trend(surveys, tmp_path_factory.mktemp("trend") / "trend.gpkg").path
