"""A GeoPackage is replaced only if crackgis wrote it, nobody has added to it, and nothing has it open."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import pytest
import shapely

import crackgis
from crackgis.files.drafts import draft_folder
from tests.condition.drawing import line, placed, surveyed
from tests.condition.test_update import sql
from tests.scenes import CRS

STORED = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    for year in (2024, 2025):
        lines = [line((0.2, 0.5), (1.8, 0.5)), line((1, 0.5), (1, 1.5))]
        surveyed(folder, (2, 2), {7: lines}, date=f"{year}-05-01").path.rename(folder / f"{year}.gpkg")
    crackgis.trend([folder / "2024.gpkg", folder / "2025.gpkg"], folder / "trend.gpkg")
    return folder


@pytest.fixture
def path(made, tmp_path):
    return Path(shutil.copy(made / "2025.gpkg", tmp_path / "out.gpkg"))


def assert_spared(made, path, cause="never overwritten"):
    before = path.read_bytes()
    with pytest.raises(crackgis.CrackgisError, match=cause):
        crackgis.vectorize(made / "mask.tif", path, overwrite=True)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("statement", "table"),
    [
        ("ALTER TABLE branches ADD COLUMN rating TEXT", "branches"),
        ("ALTER TABLE review ADD COLUMN crew TEXT DEFAULT 'A'", "review"),
        ("ALTER TABLE survey ADD COLUMN pilot TEXT", "survey"),
        ("UPDATE branches SET width_mean_mm = 12 WHERE fid = 1", "branches"),
        ("UPDATE sections SET section_id = 'Apron'", "sections"),
        ("UPDATE layer_styles SET styleQML = '<qgis/>'", "layer_styles"),
        ("UPDATE gpkg_contents SET description = 'Checked on foot'", "gpkg_contents"),
        ("CREATE TABLE qgis_projects (name, metadata, content)", "qgis_projects"),
        ("CREATE VIEW wide AS SELECT * FROM branches", "wide"),
    ],
)
def test_any_addition_protects_a_survey_before_and_after_an_update(made, path, statement, table):
    sql(path, statement)
    for _ in range(3):
        assert_spared(made, path, rf"\(in {table}\), and is never overwritten")
        crackgis.update(path)


def test_an_untouched_survey_or_trend_is_replaced(made, path, cli):
    crackgis.update(path, standard="ltpp")
    sql(path, "VACUUM")
    cli("trend", made / "2024.gpkg", made / "2025.gpkg", "-o", path, "--overwrite")
    assert crackgis.vectorize(made / "mask.tif", path, overwrite=True).summary().branch_count == 3


def test_a_note_protects_a_trend(made, tmp_path, cli):
    path = shutil.copy(made / "trend.gpkg", tmp_path)
    sql(path, "UPDATE intervals SET note = 'Resurfaced in June'")
    assert "(in intervals)" in cli.error(
        "trend", made / "2024.gpkg", made / "2025.gpkg", "-o", path, "--overwrite"
    )
    assert sql(path, "SELECT note FROM intervals") == [("Resurfaced in June",)]


def test_no_command_replaces_a_geopackage_of_someone_else(made, tmp_path):
    path = tmp_path / "project.gpkg"
    gpd.GeoSeries([placed(shapely.Point(1, 1))], crs=CRS).to_file(path, layer="signs")
    assert_spared(made, path, "not a survey or a trend")
    with pytest.raises(crackgis.CrackgisError, match="never overwritten"):
        crackgis.report(made / "2025.gpkg", path.rename(tmp_path / "project.html"), overwrite=True)
    with pytest.raises(crackgis.CrackgisError, match="never overwritten"):
        crackgis.process(made / "mask.tif", path, maps=tmp_path / "project.html", overwrite=True)


def test_a_damaged_survey_is_left_for_rescue(made, path):
    path.write_bytes(path.read_bytes()[:50_000])
    assert_spared(made, path, "cannot be checked")


@pytest.mark.parametrize("name", ["survey_1.gpkg", "survey_1_updated.gpkg", "trend_1.gpkg"])
def test_a_file_of_the_first_release_cannot_be_told_unedited(made, tmp_path, name):
    """It holds only GDAL's time stamps, which an edit in SQL leaves as they were."""
    path = Path(shutil.copy(STORED / name, tmp_path))
    assert_spared(made, path, "may hold someone's edits")
    if name == "survey_1.gpkg":
        crackgis.update(path)
        assert_spared(made, path, "may hold someone's edits")


def test_a_file_that_any_program_is_reading_is_not_replaced(made, path, cli):
    with closing(sqlite3.connect(path)) as viewer:
        viewer.execute("SELECT count(*) FROM cracks").fetchall()
        assert "is open in" in cli.error("vectorize", made / "mask.tif", "-o", path, "--overwrite")
        if sys.platform == "linux":
            path.unlink()
            with pytest.raises(crackgis.CrackgisError, match="is open in"):
                crackgis.vectorize(made / "mask.tif", path)


def test_a_file_that_qgis_is_viewing_is_replaced_only_once_it_is_closed(made, path, qgis_python):
    command = [sys.executable, "-m", "crackgis", "vectorize", made / "mask.tif", "-o", path, "--overwrite"]
    seen = json.loads(qgis_python(Path(__file__).with_name("qgis_views.py"), path, *command))
    assert "is open in another program" in seen["while viewing"]
    assert seen["once removed"] == ""
    assert crackgis.info(path).date is None


def test_a_killed_runs_draft_is_cleared_and_a_live_one_is_not(made, tmp_path):
    script = (
        "import sys; from crackgis.files import replacing\n"
        "with replacing(sys.argv[1], overwrite=False) as draft:\n"
        "    draft.write_text('half'); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "other.gpkg"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        crackgis.export(made / "2025.gpkg", tmp_path / "a.csv")
        assert len(list(tmp_path.glob(".other.gpkg.draft-*/other.gpkg"))) == 1
        run.kill()
        run.wait()
    (tmp_path / ".notes.txt.draft-mine").mkdir()
    crackgis.export(made / "2025.gpkg", tmp_path / "b.csv")
    assert {file.name for file in tmp_path.iterdir()} == {"a.csv", "b.csv", ".notes.txt.draft-mine"}


def test_a_draft_folder_has_the_permissions_of_any_other(tmp_path):
    (tmp_path / "plain").mkdir()
    with draft_folder(tmp_path / "out.gpkg") as folder:
        assert folder.stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.parametrize(("date", "cause"), [("0026-05-14", "too long ago"), ("2962-05-14", "in the future")])
def test_a_date_that_no_flight_had_is_refused_and_a_stored_one_can_be_corrected(made, tmp_path, date, cause):
    with pytest.raises(crackgis.CrackgisError, match=cause):
        crackgis.vectorize(made / "mask.tif", tmp_path / "new.gpkg", date=date)
    path = shutil.copy(STORED / "survey_1.gpkg", tmp_path)
    with pytest.raises(crackgis.CrackgisError, match=cause):
        crackgis.update(path, date=date)

    sql(path, "UPDATE survey SET date = ?", date)
    summary = crackgis.update(path).summary()
    assert summary.date is None and date in summary.notes[-1]
    with pytest.raises(crackgis.CrackgisError, match=f"{date}.*update --date"):
        crackgis.trend([made / "2024.gpkg", path], tmp_path / "trend.gpkg")
    assert crackgis.update(path, date="2026-05-14").summary().date == "2026-05-14"
