"""What an export refuses, and what it never destroys."""

import errno
import shutil
from pathlib import Path

import geopandas as gpd
import pyogrio
import pytest

import crackgis
from crackgis import CrackgisError
from crackgis.exporting import spreadsheets


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.shp", "Côte 2.v1.SHP", "out.gdb", "OUT.GDB"])
def test_an_output_is_replaced_only_when_asked(drawn_survey, empty_survey, tmp_path, name):
    out = tmp_path / name
    crackgis.export(drawn_survey, out, layer="sections")
    before = contents(tmp_path)
    with pytest.raises(CrackgisError, match="--overwrite"):
        crackgis.export(empty_survey, out)
    assert contents(tmp_path) == before
    crackgis.export(empty_survey, out, layer="sections", overwrite=True)
    assert contents(tmp_path).keys() == before.keys()
    assert pyogrio.read_info(out, force_feature_count=True)["features"] == 1


@pytest.mark.parametrize(("name", "step"), [("out.shp", 3), ("out.shp", 8), ("out.shp", 10), ("out.gdb", 2)])
def test_a_failed_swap_puts_the_old_files_back(drawn_survey, empty_survey, tmp_path, monkeypatch, name, step):
    crackgis.export(drawn_survey, tmp_path / name)
    before, rename, moves = contents(tmp_path), Path.rename, []

    def failing(source, target):
        if tmp_path in (source.parent, target.parent):
            moves.append(source)
            if len(moves) == step:
                raise OSError(errno.EACCES, "Permission denied")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(CrackgisError, match="Permission denied"):
        crackgis.export(empty_survey, tmp_path / name, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "geojson", "shp", "gdb", "parquet", "graphml", "xml"])
def test_a_disk_that_fills_at_the_last_moment_keeps_the_old_export(road_survey, tmp_path, suffix):
    resource = pytest.importorskip("resource")
    out = tmp_path / f"out.{suffix}"
    crackgis.export(road_survey, out)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) - 60, limits[1]))
    try:
        with pytest.raises(CrackgisError, match="Cannot write"):
            crackgis.export(road_survey, out, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_a_shapefile_takes_its_stale_index_and_nothing_else(drawn_survey, tmp_path):
    crackgis.export(drawn_survey, tmp_path / "road.shp")
    for name in ("road.qix", "road.qml", "road.tif", "road.v2.dbf"):
        (tmp_path / name).write_text("x")
    crackgis.export(drawn_survey, tmp_path / "road.shp", overwrite=True)
    left = {path.name.removeprefix("road.") for path in tmp_path.iterdir()}
    assert left == {"shp", "shx", "dbf", "prj", "cpg", "qml", "tif", "v2.dbf"}


def test_a_shapefile_leaves_the_prj_of_a_raster(drawn_survey, tmp_path):
    (tmp_path / "ortho.prj").write_text("a raster's")
    with pytest.raises(CrackgisError, match="belongs to something else"):
        crackgis.export(drawn_survey, tmp_path / "ortho.shp", overwrite=True)
    assert contents(tmp_path) == {Path("ortho.prj"): b"a raster's"}


@pytest.mark.parametrize("began_as_ours", [False, True])
def test_a_geodatabase_with_other_data_is_never_replaced(drawn_survey, tmp_path, began_as_ours):
    out = tmp_path / "assets.gdb"
    if began_as_ours:
        crackgis.export(drawn_survey, out)
    signs = gpd.GeoDataFrame(geometry=gpd.points_from_xy([1], [2]), crs=4326)
    pyogrio.write_dataframe(signs, out, layer="signs", driver="OpenFileGDB", append=began_as_ours)
    before = contents(tmp_path)
    with pytest.raises(CrackgisError, match="did not write"):
        crackgis.export(drawn_survey, out, overwrite=True)
    assert contents(tmp_path) == before


def test_a_geodatabase_whose_layer_was_edited_stays(drawn_survey, tmp_path):
    out = tmp_path / "out.gdb"
    crackgis.export(drawn_survey, out)
    branches = pyogrio.read_dataframe(out, layer="branches")
    crackgis.export(drawn_survey, out, overwrite=True)
    pyogrio.write_dataframe(branches[:1], out, layer="branches", driver="OpenFileGDB", append=True)
    with pytest.raises(CrackgisError, match="did not write"):
        crackgis.export(drawn_survey, out, overwrite=True)
    assert pyogrio.read_info(out, layer="branches")["features"] == len(branches) + 1


def test_a_geodatabase_without_checksums_stays(drawn_survey, tmp_path):
    out = tmp_path / "out.gdb"
    crackgis.export(drawn_survey, out)
    listed = (out / "crackgis.txt").read_text().split()
    (out / "crackgis.txt").write_text("\n".join(line.partition(":")[0] for line in listed))  # As 0.1.0 did.
    with pytest.raises(CrackgisError, match="did not write"):
        crackgis.export(drawn_survey, out, overwrite=True)


def test_the_input_is_never_the_output(drawn_survey, tmp_path):
    source = shutil.copy(drawn_survey, tmp_path / "odd.csv")
    with pytest.raises(CrackgisError, match="also an input"):
        crackgis.export(source, source, overwrite=True)


@pytest.mark.parametrize(("name", "options"), [("out.geojson", {}), ("out.shp", {"dst_crs": "EPSG:4326"})])
def test_a_site_grid_cannot_go_to_wgs84(site_survey, tmp_path, name, options):
    with pytest.raises(CrackgisError, match=r"local site grid.*WGS 84"):
        crackgis.export(site_survey, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "shp", "gdb", "parquet", "graphml"])
def test_a_site_grid_exports_as_it_is(site_survey, tmp_path, suffix):
    assert crackgis.export(site_survey, tmp_path / f"out.{suffix}").crs == "Works grid"


def test_a_layer_too_long_for_a_sheet(drawn_survey, tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "SHEET_ROWS", 5)
    with pytest.raises(CrackgisError, match=r"6 rows and a sheet holds 5.*--layer"):
        crackgis.export(drawn_survey, tmp_path / "out.xlsx")
    assert "only the first 5 rows" in crackgis.export(drawn_survey, tmp_path / "out.csv").notes[0]


def test_edits_must_be_applied_first(drawn_survey, tmp_path):
    edited = shutil.copy(drawn_survey, tmp_path)
    line = crackgis.open_survey(edited).branches.geometry[:1].translate(0, 0.5)
    pyogrio.write_dataframe(gpd.GeoDataFrame(geometry=line), edited, layer="branches", append=True)
    with pytest.raises(CrackgisError, match="crackgis update"):
        crackgis.export(edited, tmp_path / "out.csv")
    crackgis.update(edited)
    assert crackgis.export(edited, tmp_path / "out.graphml").layers["branches"] == 7


@pytest.mark.parametrize(
    ("name", "options", "advice"),
    [
        ("out.kml", {}, "End it in .csv"),
        ("missing/out.shp", {}, "does not exist"),
        ("missing/out.gdb", {}, "does not exist"),
        ("out.csv", {"layer": "changes"}, "Choose from sections"),
        ("out.csv", {"layer": ["cracks", "nodes"]}, "one layer"),
        ("out.shp", {"layer": "quantities"}, "Choose from sections"),
        ("out.graphml", {"layer": "cracks"}, "Leave --layer out"),
        ("out.shp", {"dst_crs": "EPSG:1"}, "not a coordinate system"),
        ("out.shp", {"dst_crs": "EPSG:5703"}, "not a map's"),
        ("out.shp", {"dst_crs": "+proj=ortho +lat_0=-45 +lon_0=-160"}, "outside the area"),
        ("out.geojson", {"dst_crs": "EPSG:3857"}, "always in WGS 84"),
        ("out.csv", {"units": "imperial"}, "metric or us"),
    ],
)
def test_mistakes_name_their_fix(drawn_survey, tmp_path, name, options, advice):
    with pytest.raises(CrackgisError, match=advice):
        crackgis.export(drawn_survey, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_raster_is_not_a_result(cli, drawn_survey, tmp_path):
    assert "neither" in cli.error("export", drawn_survey.with_name("mask.tif"), "--out", tmp_path / "out.csv")
