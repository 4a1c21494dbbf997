"""Files as each format version wrote them, from part of the synthetic sample. They are never made again.

`survey_1_updated` was updated by release 0.1 after review: it has accepted and rejected areas, a deleted
branch, a drawn line that turns a corner, and a column of the user's own.
"""

import shutil
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely

import crackgis
from crackgis.store import survey_schema, versions
from crackgis.store.geopackage import REAL
from tests.condition.test_update import sql

STORED = Path(__file__).parent
UPDATED_COUNTS = {"branches": 67, "review": 4, "roads": 1, "portions": 2, "edits": 8, "defects": 0}


@pytest.fixture
def updated(tmp_path):
    return Path(shutil.copy(STORED / "survey_1_updated.gpkg", tmp_path))


def stored_layers(path):
    names = set(pyogrio.list_layers(path)[:, 0]) - {"layer_styles", "evidence"}
    return {name: pyogrio.read_dataframe(path, layer=name) for name in names}


def test_a_survey_in_format_1_opens_whole_and_can_be_worked_on(tmp_path):
    path = shutil.copy(STORED / "survey_1.gpkg", tmp_path)
    survey = crackgis.open_survey(path)
    counts = {"cracks": 1, "branches": 153, "nodes": 110, "review": 6, "patterns": 1, "sections": 1}
    assert {name: len(getattr(survey, name)) for name in counts} == counts
    assert len(list(survey.evidence())) == 2
    assert survey.portions.empty and survey.portions.crs == survey.branches.crs
    assert not survey.needs_update()

    crackgis.update(path, standard="ltpp")
    assert crackgis.info(path).length_m == pytest.approx(27.761, abs=0.001)


def test_a_trend_in_format_1_opens_whole_and_can_be_reported(tmp_path):
    path = shutil.copy(STORED / "trend_1.gpkg", tmp_path)
    trend = crackgis.open_trend(path)
    counts = {"changes": 166, "tracks": 1, "history": 2, "sections": 1, "surveys": 2}
    assert {name: len(getattr(trend, name)) for name in counts} == counts

    crackgis.report(path, tmp_path / "report.html")
    assert "2025-05-14" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["survey_1", "survey_1_updated", "trend_1"])
def test_every_stored_value_is_read(tmp_path, name):
    path = shutil.copy(STORED / f"{name}.gpkg", tmp_path)
    opened = (crackgis.open_trend if name == "trend_1" else crackgis.open_survey)(path)
    for layer, stored in stored_layers(path).items():
        pd.testing.assert_frame_equal(opened[layer][stored.columns], stored)


def test_an_update_keeps_all_of_a_reviewed_survey_but_its_paths(updated):
    survey, before = crackgis.open_survey(updated), stored_layers(updated)
    assert {name: len(survey[name]) for name in UPDATED_COUNTS} == UPDATED_COUNTS
    assert not survey.needs_update() and b"/flights/" in updated.read_bytes()

    survey = crackgis.update(updated)
    assert not survey.needs_update() and b"/flights/" not in updated.read_bytes()
    assert survey.run.settings["inputs"] == ["road_2025.tif"]
    del before["survey"]["settings"]
    for name, stored in before.items():
        now = survey[name]
        if name == "edits":  # The segments of one line are in no set order.
            stored, now = (
                rows.sort_values(["source_id", "state"], ignore_index=True) for rows in (stored, now)
            )
        fields = stored.columns.difference(["geometry"])
        pd.testing.assert_frame_equal(now[fields], stored[fields], rtol=1e-6, obj=name)
        assert "geometry" not in stored or now.geom_equals_exact(stored.geometry, 1e-6).all(), name


def test_a_rejection_made_with_the_first_release_can_be_undone(updated):
    before = crackgis.info(updated).length_m
    sql(updated, "UPDATE review SET status = 'open' WHERE note = 'a tyre mark'")
    assert crackgis.update(updated).summary().length_m - before == pytest.approx(0.191, abs=0.001)


@pytest.mark.parametrize(
    ("statement", "is_stale"),
    [
        ("UPDATE branches SET width_mean_mm = 40 WHERE fid = 1", True),
        ("DELETE FROM branches WHERE fid = 1", True),
        ("UPDATE review SET status = 'open'", True),
        (
            "UPDATE gpkg_contents SET last_change = '2026-01-01T00:00:00.000Z' WHERE table_name = 'roads'",
            True,
        ),
        ("UPDATE review SET note = 'seen on foot'", False),
    ],
)
def test_an_edit_to_a_file_of_the_first_release_needs_an_update(updated, statement, is_stale):
    sql(updated, statement)
    assert crackgis.open_survey(updated).needs_update() == is_stale


def test_a_layer_of_the_users_own_called_defects_is_left_alone(updated):
    survey = crackgis.open_survey(updated)
    point = shapely.centroid(survey.footprint.geometry.to_numpy())
    own = gpd.GeoDataFrame(
        {"distress": ["kerb"], "status": ["told"]}, geometry=point, crs=survey.footprint.crs
    )
    own.to_file(updated, layer="defects")
    before = survey.summary().quantities, sql(updated, "SELECT * FROM defects")
    survey = crackgis.update(updated)
    assert survey.summary().quantities == pytest.approx(before[0]) and survey.defects.empty
    assert sql(updated, "SELECT * FROM defects") == before[1]


def test_a_later_format_opens_an_older_survey_and_migrates_it_once(updated, monkeypatch):
    def note_format(database, _path):
        database.execute("UPDATE survey SET source = source || ' (migrated)'")

    monkeypatch.setitem(versions.FORMATS, "survey", 2)
    monkeypatch.setitem(survey_schema.BRANCHES.fields, "offset_m", REAL)
    monkeypatch.setattr(versions, "MIGRATIONS", [*versions.MIGRATIONS, (1, note_format)])
    survey = crackgis.open_survey(updated)
    assert survey.format_version == 1 and survey.branches["offset_m"].isna().all()

    for _ in range(2):
        survey = crackgis.update(updated)
        assert (survey.format_version, survey.run.source) == (2, "road_2025.tif (migrated)")
        assert sql(updated, "SELECT count(*), count(offset_m) FROM branches") == [(67, 0)]


@pytest.mark.parametrize(("name", "table"), [("survey_1", "survey"), ("trend_1", "surveys")])
def test_a_newer_file_is_refused_and_left_as_it_is(tmp_path, name, table):
    path = Path(shutil.copy(STORED / f"{name}.gpkg", tmp_path))
    sql(path, f"UPDATE {table} SET format_version = 99")
    before = path.read_bytes()
    commands = [crackgis.info, lambda path: crackgis.export(path, tmp_path / "out.csv")]
    for command in commands + [crackgis.update] * (table == "survey"):
        with pytest.raises(crackgis.CrackgisError, match=r"newer crackgis.*format 99.*Upgrade"):
            command(path)
    assert path.read_bytes() == before
