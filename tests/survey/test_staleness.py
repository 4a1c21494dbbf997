"""`needs_update` goes by content, so it sees an edit whatever program made it."""

import shutil
from pathlib import Path

import geopandas as gpd
import pytest
import shapely

import crackgis
from crackgis.standards.catalogue import DISTRESSES, Distress
from crackgis.store import SurveyLayers, write_survey
from tests.condition.drawing import line, placed, surveyed, write_features
from tests.condition.test_update import sql
from tests.scenes import CRS


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stale")
    roads = write_features(folder / "roads.gpkg", [line((0, 1), (2, 1))])
    return surveyed(folder, (2, 2), {7: [line((0.2, 0.5), (1.8, 0.5))]}, roads=roads, road_width=2)


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original.path, tmp_path))


@pytest.mark.parametrize(
    ("statement", "is_stale"),
    [
        ("UPDATE branches SET width_mean_mm = 80", True),
        ("UPDATE roads SET width_m = 1", True),
        ("UPDATE sections SET section_id = 'Apron'", True),
        ("INSERT INTO review (status) VALUES ('rejected')", True),
        ("INSERT INTO review (status, note) VALUES ('open', 'look again')", False),
        ("UPDATE branches SET width_mean_mm = width_mean_mm", False),
        ("UPDATE gpkg_contents SET last_change = '2026-01-01T00:00:00.000Z'", False),
        ("CREATE TABLE photos (name)", False),
        ("VACUUM", False),
    ],
)
def test_only_a_change_to_what_update_reads_needs_one(path, statement, is_stale):
    sql(path, statement)
    assert crackgis.open_survey(path).needs_update() == is_stale
    assert not (is_stale and crackgis.update(path).needs_update())


def test_a_lost_field_needs_an_update_which_names_it(path):
    sql(path, "ALTER TABLE review DROP COLUMN status")
    assert crackgis.open_survey(path).needs_update()
    with pytest.raises(crackgis.CrackgisError, match="review layer has lost status"):
        crackgis.update(path)


def test_update_keeps_defects_with_their_ids_and_own_values(original, tmp_path, monkeypatch):
    monkeypatch.setitem(DISTRESSES, "stain", Distress("stain", "Stain", "m2"))
    assert "defects" not in {name for (name,) in sql(original.path, "SELECT table_name FROM gpkg_contents")}
    areas = placed([shapely.box(0, 1, 0.5, 1.5), shapely.box(1, 1, 2, 1.5)])
    defects = gpd.GeoDataFrame(
        {"distress": "stain", "severity": "low", "job": [1, 2]}, geometry=areas, crs=CRS
    )
    names = ("cracks", "branches", "nodes", "sections", "footprint", "roads")
    layers = SurveyLayers(original.run, {name: original[name] for name in names})
    write_survey(path := tmp_path / "defects.gpkg", layers.with_frames(defects=defects))

    sql(path, "DELETE FROM defects WHERE fid = 1")
    assert crackgis.open_survey(path).needs_update()
    survey = crackgis.update(path)
    assert sql(path, "SELECT fid, job, unit FROM defects") == [(2, 2, "m2")]
    assert survey.sections["stain_low_m2"].tolist() == pytest.approx([0.5], rel=0.002)
