"""Whatever trip a layer has made through GDAL, `update` gives the same result or names what is missing."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from pytest import approx

import crackgis
from tests.condition.drawing import crazing, line, placed, surveyed, write_features
from tests.condition.test_update import add, branch_at, decide, sql, updated

pytestmark = pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's tools are not installed")

LONE = line((0.3, 0.3), (2.7, 0.3))
TRIPS = {
    "gdb": ("trip.gdb", "-f", "OpenFileGDB"),
    "shapefile": ("trip.shp",),
    "geojson": ("trip.geojson", "-t_srs", "EPSG:4326"),
    "geojson to a centimetre": ("trip.geojson", "-lco", "RFC7946=YES"),
    "reprojected, multi, ZM": (
        "trip.gpkg",
        "-t_srs",
        "EPSG:3857",
        "-nlt",
        "PROMOTE_TO_MULTI",
        "-dim",
        "XYZM",
    ),
    "curves, other fids": ("trip.gpkg", "-nlt", "CONVERT_TO_CURVE", "-unsetFid", "-lco", "FID=oid"),
}


def ogr2ogr(*arguments):
    done = subprocess.run(["ogr2ogr", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def trip(path, layer, name, *options):
    away = path.with_name(f"{layer}_{name}")
    ogr2ogr(*options, away, path, layer)
    ogr2ogr("-overwrite", "-nln", layer, path, away)


def inspected(path):
    sql(path, "DELETE FROM branches WHERE branch_id = 30")
    decide(path, shapely.box(0.9, 0.9, 1.4, 1.3), "rejected")
    return path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """It has been updated once already, so it has `edits`."""
    folder = tmp_path_factory.mktemp("trips")
    roads = write_features(folder / "roads.gpkg", [line((0, 1.5), (3, 1.5))], name=["High Street"])
    bent = line((2.6, 0.6), (2.6, 2.7), (0.5, 2.7))
    cracks = {7: crazing(shapely.box(0.8, 0.8, 2, 2), 0.25), 20: [LONE, bent]}
    path = surveyed(folder, (3, 3), cracks, roads=roads, road_width=3).path
    decide(path, shapely.box(1, 0.2, 1.5, 0.4), "rejected")
    add(path, "branches", line((0.3, 1), (0.3, 2)))
    return crackgis.update(path)


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original.path, tmp_path / "survey.gpkg"))


@pytest.fixture(scope="module")
def expected(original, tmp_path_factory):
    return crackgis.update(inspected(Path(shutil.copy(original.path, tmp_path_factory.mktemp("home")))))


def assert_alike(survey, expected):
    fields = ["branch_id", "origin", "severity", "length_m", "width_mean_mm", "width_error_mm", "confidence"]
    pd.testing.assert_frame_equal(survey.branches[fields], expected.branches[fields], rtol=0, atol=1e-3)
    assert set(survey.branches.geom_type) == {"LineString"} and survey.review.crs == expected.review.crs
    assert survey.summary().quantities == approx(expected.summary().quantities, abs=0.002)
    assert len(survey.nodes) == len(expected.nodes)


@pytest.mark.parametrize("layer", ["branches", "cracks"])
@pytest.mark.parametrize("way", TRIPS)
def test_a_trip_changes_nothing(path, expected, layer, way):
    trip(inspected(path), layer, *TRIPS[way])
    assert_alike(crackgis.update(path), expected)


@pytest.mark.parametrize("way", [way for way in TRIPS if "centimetre" not in way])
def test_every_layer_can_make_the_trip(original, path, expected, way, qgis_python):
    inspected(path)
    for layer in ("branches", "cracks", "nodes", "review", "sections", "roads", "edits"):
        trip(path, layer, *TRIPS[way])
    assert_alike(crackgis.update(path), expected)
    assert qgis_python("-m", "osgeo_utils.samples.validate_gpkg", "-k", "--extra", path) == ""
    sql(path, "UPDATE review SET status = 'open'")
    assert branch_at(crackgis.update(path).path, 1.2, 0.3)["length_m"] == approx(2.4, abs=0.02)


@pytest.mark.parametrize("name", ["out.gdb", "out.shp", "out.geojson"])
def test_an_export_can_be_copied_back(path, expected, name, cli):
    crackgis.export(path, path.with_name(name), layer="branches")
    inspected(path)
    ogr2ogr("-overwrite", "-nln", "branches", "-where", "branch_id != 30", path, path.with_name(name))
    cli("update", path)
    assert_alike(crackgis.open_survey(path), expected)


def test_a_small_reshaping_survives_a_trip(original, path):
    branches = original.branches.copy()
    row = branches.count_coordinates().idxmax()
    xy = shapely.get_coordinates(branches.geometry[row])
    xy[len(xy) // 2] += (0.006, 0.006)
    branches.loc[row, "geometry"] = shapely.LineString(xy)
    branches.to_file(path, layer="branches")
    trip(path, "branches", *TRIPS["gdb"])
    survey = updated(path)
    assert (survey.branches["origin"] == "drawn").sum() == 2
    assert len(survey.nodes) == len(original.nodes)


def test_an_arc_is_measured_along_its_curve(original, path):
    points = shapely.get_coordinates(placed(line((2.1, 2.4), (2.3, 2.2), (2.5, 2.4))))
    arc = path.with_name("arc.csv")
    arc.write_text(f'WKT,n\n"CIRCULARSTRING ({", ".join(f"{x} {y}" for x, y in points)})",1\n')
    trip(path, "branches", "trip.gpkg", "-nlt", "GEOMETRY")
    ogr2ogr("-append", "-nln", "branches", path, arc)
    assert updated(path).summary().length_m - original.summary().length_m == approx(0.2 * np.pi, abs=0.002)


def appended_from_a_shapefile(path):
    ogr2ogr(path.with_name("b.shp"), path, "branches")
    sql(path, "DELETE FROM branches")
    ogr2ogr("-append", "-nln", "branches", path, path.with_name("b.shp"))


def in_inches(path):
    crackgis.export(path, path.with_name("b.shp"), units="us")
    ogr2ogr("-overwrite", "-nln", "branches", path, path.with_name("b.shp"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: trip(path, "branches", "b.shp", "-select", "branch_id,crack_id"), "lost width_mean_mm"),
        (lambda path: trip(path, "review", "r.shp", "-select", "review_id,reason"), "review.*lost status"),
        (appended_from_a_shapefile, "lost their width_mean_mm"),
        (in_inches, "lost width_mean_mm.*metric"),
        (lambda path: sql(path, "UPDATE branches SET width_error_mm = NULL"), "lost their width_error_mm"),
        (lambda path: sql(path, "UPDATE branches SET width_mean_mm = '3,5'"), "holds '3,5'"),
        (lambda path: trip(path, "branches", "b.geojson", "-lco", "COORDINATE_PRECISION=1"), "or rounded"),
        (lambda path: trip(path, "branches", "b.csv"), "branches layer is missing, or has no geometry"),
        (lambda path: trip(path, "edits", "e.csv"), "edits layer is missing, or has no geometry"),
        (lambda path: trip(path, "footprint", "f.shp", "-t_srs", "EPSG:3857"), "footprint.*CRS"),
        (
            lambda path: [
                trip(path, name, *TRIPS["geojson to a centimetre"]) for name in ("branches", "cracks")
            ],
            "both branches and cracks",
        ),
    ],
)
def test_what_a_trip_lost_is_named(path, damage, cause):
    damage(path)
    before = path.read_bytes()
    with pytest.raises(crackgis.CrackgisError, match=cause):
        crackgis.update(path)
    assert path.read_bytes() == before


def test_own_values_on_every_layer_outlast_a_rejection_that_is_taken_back(original, path):
    layers = ("cracks", "nodes", "patterns", "portions", "sections", "roads")
    for layer in layers:
        sql(path, f"ALTER TABLE {layer} ADD COLUMN job TEXT")
        sql(path, f"UPDATE {layer} SET job = 'J' || fid")
    sql(path, "UPDATE sections SET section_id = 'By the school'")
    before = [sql(path, f"SELECT fid, job FROM {layer}") for layer in layers]
    assert all(before)
    decide(path, shapely.box(0, 0, 3, 3), "rejected")
    assert len(updated(path).cracks) == 1
    sql(path, "DELETE FROM review WHERE fid = (SELECT max(fid) FROM review)")
    assert updated(path).sections["section_id"].tolist() == ["By the school"]
    assert [sql(path, f"SELECT fid, job FROM {layer}") for layer in layers] == before


def test_an_own_column_of_edits_is_kept(path):
    sql(path, "ALTER TABLE edits ADD COLUMN why TEXT")
    sql(path, "UPDATE edits SET why = 'a joint' WHERE state = 'rejected'")
    crackgis.update(path)
    assert sql(path, "SELECT why FROM edits WHERE state = 'rejected'") == [("a joint",)]
