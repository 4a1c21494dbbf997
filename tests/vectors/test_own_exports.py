"""What crackgis exports can be given back to it."""

import numpy as np
import pytest
import shapely
from pytest import approx

import crackgis
from crackgis.zones.layout import Layout
from tests.condition.drawing import line, placed, surveyed, write_features
from tests.scenes import CRS

CRACK = {20: [line((0.5, 1), (5.5, 1))]}
IDS = ["007", "=Géricault"]
LOTS = [shapely.box(0, 0, 2, 3), shapely.box(2, 0, 4, 3)]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    sections = write_features(folder / "lots.gpkg", LOTS, id=IDS)
    roads = write_features(
        folder / "roads.gpkg", [line((-5, 1), (11, 1))], route=["01"], width_m=[7.0], from_m=[1200.0]
    )
    return surveyed(folder, (6, 3), CRACK, sections=sections, roads=roads, date="2025-05-14")


@pytest.mark.parametrize("options", [{}, {"units": "us", "dst_crs": "EPSG:3035"}], ids=["metric", "us"])
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "geojson", "shp", "gdb", "parquet"])
def test_every_format_in_either_units(tmp_path, survey, suffix, options):
    options = options | ({"dst_crs": None} if suffix == "geojson" else {})
    whole = suffix in ("xlsx", "gdb")
    files = {name: tmp_path / f"{'all' if whole else name[0]}.{suffix}" for name in ("sections", "roads")}
    for name, file in files.items():
        crackgis.export(survey, file, layer=() if whole else name, overwrite=True, **options)
    layout = Layout().with_options(files, CRS, placed(shapely.box(0, 0, 6, 3)))
    assert layout.sections["section_id"].tolist() == IDS
    assert layout.sections.bounds.to_numpy() == approx(shapely.bounds(placed(LOTS)), abs=0.002)
    assert layout.roads[["route", "width_m", "from_m"]].to_numpy().tolist() == [
        ["01", approx(7), approx(1200)]
    ]


def test_through_the_command(tmp_path, cli, survey):
    book, out = tmp_path / "all.xlsx", tmp_path / "again.gpkg"
    crackgis.export(survey, book, units="us")
    options = ["--sections", book, "--roads", survey.path, "--aoi", f"{book}|layername=sections"]
    cli("vectorize", survey.path.with_name("mask.tif"), "--out", out, *options)
    again = crackgis.open_survey(out).sections
    assert again["section_id"].tolist() == IDS
    assert again["longitudinal_medium_m"].tolist() == approx([1.5, 2], abs=0.02)


def test_a_section_that_a_trend_repeats_is_one_section(tmp_path):
    path = write_features(tmp_path / "sections.geojson", LOTS * 2, section_id=IDS * 2, interval=[1, 1, 2, 2])
    layout = Layout().with_options({"sections": path}, CRS, placed(shapely.box(0, 0, 6, 3)))
    assert layout.sections["section_id"].tolist() == IDS


def test_a_shape_too_long_for_a_cell_is_never_lost_quietly(tmp_path):
    turns = np.linspace(0, 2 * np.pi, 3000)
    disc = shapely.Polygon(np.column_stack([3 + np.cos(turns), 1.5 + np.sin(turns)]))
    survey = surveyed(
        tmp_path, (6, 3), CRACK, sections=write_features(tmp_path / "lots.gpkg", [disc, LOTS[0]])
    )
    assert "too long for a cell" in crackgis.export(survey, tmp_path / "lots.csv").as_text()
    with pytest.raises(crackgis.CrackgisError, match=r"Row 2 .*too long for a cell"):
        crackgis.update(survey.path, sections=tmp_path / "lots.csv")
    with pytest.raises(crackgis.CrackgisError, match="has no roads"):
        crackgis.export(survey, tmp_path / "roads.shp", layer="roads")
