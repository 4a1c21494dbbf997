import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import crackgis
from crackgis.files import check_output
from crackgis.updating.labels import inspector_labels
from tests.condition.drawing import amounts, crazing, lattice, line, placed, surveyed, write_features
from tests.scenes import CRS, drawn, ring, write_raster

DERIVED = ("branches", "cracks", "nodes", "patterns", "sections")
MAIN, SPUR, LONE = line((0.5, 1), (5.5, 1)), line((3, 1), (3, 1.8)), line((0.5, 3), (2.5, 3))
RING = ring((4.5, 3), 0.4)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("update")
    roads = write_features(folder / "roads.gpkg", [line((0, 3), (6, 3))], name=["High Street"])
    cracks = {
        7: [line((0.5, 1), (3, 1)), SPUR, RING],
        20: [line((3, 1), (5.5, 1)), LONE, *lattice(1, 4, 2, 5, 0.25)],
    }
    survey = surveyed(folder, (6, 6), cracks, roads=roads, road_width=6)
    roads.unlink()
    (folder / "mask.tif").unlink()
    return survey


@pytest.fixture
def path(original, tmp_path):
    return Path(shutil.copy(original.path, tmp_path / "survey.gpkg"))


def sql(path, statement, *values):
    """As GDAL would run it. These statements move no geometry, so the index's triggers do nothing."""
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda _: None)
        return database.execute(statement, values).fetchall()


def add(path, layer, *shapes, **fields):
    table = gpd.GeoDataFrame(fields, geometry=placed(np.array(shapes, object)), crs=CRS)
    pyogrio.write_dataframe(table, path, layer=layer, append=True)


def decide(path, shape, status):
    add(
        path,
        "review",
        shape,
        review_id=[1000 + sql(path, "SELECT count(*) FROM review")[0][0]],
        status=[status],
    )


def branch_at(path, x, y):
    branches = crackgis.open_survey(path).branches
    return branches.loc[branches.distance(placed(shapely.Point(x, y))).idxmin()]


def delete(path, x, y):
    sql(path, "DELETE FROM branches WHERE branch_id = ?", int(branch_at(path, x, y)["branch_id"]))


def assert_same(survey, other):
    for name in DERIVED:
        ours, theirs = (getattr(each, name).to_wkb() for each in (survey, other))
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9)


def updated(path, **options):
    """The survey after an update, which leaves a sound graph that a second update does not change."""
    once = crackgis.update(path, **options)
    copy = crackgis.update(shutil.copy(path, path.with_name("again.gpkg")))
    assert_same(once, copy)
    assert not once.needs_update()
    branches, nodes = once.branches, once.nodes
    assert branches["branch_id"].is_unique
    assert (nodes["degree"] == 2).sum() == (
        once.cracks["length_m"][once.cracks.boundary.is_empty & (once.cracks["branch_count"] == 1)]
    ).size
    assert once.sections["length_m"].sum() == approx(branches["length_m"].sum(), abs=0.002)
    return once


def gained(survey, original):
    before, after = original.summary(), survey.summary()
    return (
        after.crack_count - before.crack_count,
        after.branch_count - before.branch_count,
        after.length_m - before.length_m,
    )


def test_without_edits_nothing_changes(original, path):
    assert_same(updated(path), original)
    check_output(path, overwrite=True)


def test_renumbering_cracks_deletes_nothing(original, path):
    sql(path, "UPDATE cracks SET crack_id = crack_id + 100")
    assert_same(updated(path), original)


def test_retyped_branch_ids_lose_no_line(original, path):
    delete(path, 3, 1.6)
    joined = updated(path)
    before = joined.summary()
    sql(path, "UPDATE branches SET branch_id = ?", int(branch_at(path, 1, 1)["branch_id"]))
    after = updated(path).summary()
    assert (after.branch_count, after.length_m) == approx((before.branch_count, before.length_m))


@pytest.mark.parametrize("name", ["state", "State", "review_id", "source_id", "wkb"])
def test_an_own_column_may_have_any_name(path, name):
    sql(path, f"ALTER TABLE branches ADD COLUMN {name} TEXT")
    sql(path, f"UPDATE branches SET {name} = 'Ohio'")
    decide(path, LONE.buffer(0.1), "rejected")
    crackgis.update(path)
    sql(path, "UPDATE review SET status = 'open'")
    assert set(crackgis.update(path).branches[name]) == {"Ohio"}


def test_a_negative_width_is_refused(path):
    sql(path, "UPDATE branches SET width_mean_mm = -5 WHERE branch_id = 1")
    with pytest.raises(crackgis.CrackgisError, match="negative width_mean_mm"):
        crackgis.update(path)


def test_deleting_a_spur_joins_the_branches_beside_it(original, path):
    widths = [branch_at(path, x, 1)["width_mean_mm"] for x in (1, 5)]
    delete(path, 3, 1.6)
    survey = updated(path)
    assert gained(survey, original) == approx((0, -2, -0.8), abs=0.01)
    joined = branch_at(path, 1, 1)
    assert (joined["length_m"], joined["width_mean_mm"]) == approx((5, np.mean(widths)), rel=0.01)
    assert shapely.length(inspector_labels(survey).dismissed).tolist() == approx([0.8], abs=0.01)


@pytest.mark.parametrize(
    ("lines", "change"),
    [
        ([line((1, 2), (2, 2))], (1, 1, 1)),
        ([line((1, 0.5), (1, 3.5))], (-1, 5, 3)),
        ([line((1, 1.02), (1, 3.02))], (-1, 3, 2)),
        ([line((2.52, 3), (3.5, 3))], (0, 0, 1)),
        ([line((2, 1.82), (4, 1.82))], (0, 2, 2.02)),
        ([line((1, 3.003), (3.5, 3.003))], (0, 0, 1)),
        ([line((1, 2), (2, 2)), line((2.02, 2), (2.5, 2))], (1, 1, 1.5)),
        ([line((4, 4), (5, 4), (5, 5), (4, 5), (4, 4.02))], (1, 1, 4)),
        ([line((4, 4.5), (5, 4.5), (5, 5), (4.5, 5), (4.5, 4))], (1, 3, 3)),
    ],
    ids=["alone", "across", "nearly", "onward", "past a tip", "retraced", "in two", "ring", "knot"],
)
def test_drawn_lines_are_snapped_and_noded(original, path, lines, change):
    add(path, "branches", *lines)
    survey = updated(path)
    assert gained(survey, original) == approx(change, abs=0.025)
    assert shapely.length(inspector_labels(survey).confirmed).sum() == approx(change[2], abs=0.025)


def test_a_drawn_crack_is_of_unknown_severity_until_a_width_is_typed(path):
    add(path, "branches", line((4, 4), (4, 5)))
    assert amounts(updated(path))["transverse_unknown_m"] == approx(1, rel=0.001)
    sql(path, "UPDATE branches SET width_mean_mm = 80 WHERE origin = 'drawn'")
    assert amounts(updated(path))["transverse_high_m"] == approx(1, rel=0.001)


def test_a_reshaped_branch_keeps_its_id_and_width(original, path):
    before = branch_at(path, 1, 3)
    branches = original.branches.copy()
    branches.loc[before.name, "geometry"] = placed(line((0.5, 3), (1.5, 3), (1.5, 2.5)))
    branches.to_file(path, layer="branches")
    survey, after = updated(path), branch_at(path, 1, 3)
    assert after[["branch_id", "width_mean_mm"]].tolist() == before[["branch_id", "width_mean_mm"]].tolist()
    assert after["length_m"] == approx(1.5, rel=0.001)
    assert shapely.length(inspector_labels(survey).dismissed).sum() == approx(1, abs=0.05)


def test_edits_to_the_cracks_layer_count_too(original, path):
    sql(path, "DELETE FROM cracks WHERE crack_id = ?", int(branch_at(path, 1, 1)["crack_id"]))
    add(path, "cracks", shapely.MultiLineString([line((4, 5), (5, 5))]))
    assert gained(updated(path), original) == approx((0, -2, 1 - 5.8), abs=0.02)


def test_deleting_everything_leaves_a_valid_survey(path):
    sql(path, "DELETE FROM branches")
    summary = updated(path).summary()
    assert (summary.length_m, summary.crack_count, summary.pci_upper_bound) == (0, 0, 100)


@pytest.mark.parametrize(
    ("place", "change"),
    [
        (shapely.box(1, 2.9, 1.5, 3.1), (1, 1, -0.5)),
        (shapely.box(2.9, 0.9, 3.1, 1.1), (2, 0, -0.3)),
        (shapely.box(2.9, 1.5, 3.1, 2), (0, 0, -0.3)),
        (shapely.box(4.5, 2, 5.5, 4), (0, 0, -np.pi * 0.4)),
        (shapely.box(0, 3.5, 3, 6), (-1, -36, -10)),
    ],
)
def test_a_rejection_takes_cracks_out_and_can_be_undone(original, path, place, change):
    decide(path, place, "Rejected ")
    survey = updated(path)
    assert gained(survey, original) == approx(change, rel=0.02)
    assert not survey.branches.intersects(placed(place.buffer(-0.001))).any()
    sql(path, "UPDATE review SET note = 'a stain'")
    assert not survey.needs_update()
    sql(path, "UPDATE review SET status = 'open'")
    assert survey.needs_update()
    assert_same(updated(path), original)
    assert sql(path, "SELECT count(*) FROM edits") == [(0,)]


def test_undoing_a_rejection_keeps_later_edits(original, path):
    decide(path, shapely.box(1, 2.9, 1.5, 3.1), "rejected")
    updated(path)
    delete(path, 0.7, 3)
    add(path, "branches", line((1.25, 2.5), (1.25, 3.5)))
    assert gained(updated(path), original) == approx((1, 1, 0), abs=0.01)
    sql(path, "UPDATE review SET status = 'open'")
    assert gained(updated(path), original) == approx((0, 3, 0.5), abs=0.01)


def test_accepting_a_missed_crack_adds_its_faint_line(tmp_path):
    sure, faint = (
        drawn([line((start, 200), (stop, 200))], (400, 800)) for start, stop in ((50, 300), (300, 480))
    )
    mask = write_raster(tmp_path / "probability.tif", np.maximum(sure, 0.2 * faint).astype("float32"))
    original = crackgis.vectorize(mask, tmp_path / "original.gpkg")
    path = Path(shutil.copy(original.path, tmp_path / "survey.gpkg"))
    assert set(original.review["reason"]) == {"possibly missed"}

    sql(path, "UPDATE review SET status = 'accepted'")
    survey = updated(path)
    assert gained(survey, original) == approx((0, 0, 0.54), abs=0.02)
    assert survey.branches.within(placed(line((0, 0.6), (2, 0.6))).buffer(0.012)).all()
    assert survey.branches["origin"].tolist() == ["mixed"]
    sql(path, "UPDATE review SET status = 'open'")
    assert_same(updated(path), original)

    sql(path, "UPDATE review SET status = 'accepted'")
    updated(path)
    delete(path, 1.2, 0.6)
    assert updated(path).branches.empty


def test_places_that_the_inspector_adds_are_numbered(path, caplog):
    decide(path, shapely.box(0.2, 5, 0.5, 5.3), "open")
    add(path, "review", shapely.box(4, 5, 4.5, 5.5), status=["yes"])
    with pytest.raises(crackgis.CrackgisError, match="A review place that you added has the status 'yes'"):
        crackgis.update(path)
    sql(path, "UPDATE review SET status = 'accepted' WHERE status = 'yes'")
    last = sql(path, "SELECT max(review_id) FROM review")[0][0]
    survey = crackgis.update(path)
    assert survey.review["review_id"].tolist()[-2:] == [last, last + 1]
    assert f"accepted places {last + 1}." in caplog.text
    assert not survey.needs_update()


def test_a_mistyped_date_can_be_corrected(path, cli):
    sql(path, "UPDATE survey SET date = '14/05/2025'")
    assert "'14/05/2025', is not a date" in crackgis.update(path).summary().as_text()
    cli("update", path, "--date", "2025-05-14")
    assert crackgis.info(path).date == "2025-05-14"


def test_accepting_a_detected_crack_confirms_it(original, path):
    decide(path, shapely.box(0, 2.5, 3, 3.5), "accepted")
    assert gained(updated(path), original) == approx((0, 0, 0))
    assert branch_at(path, 1, 3)["origin"] == "confirmed"


def test_every_decision_on_a_processed_survey_can_be_taken_back(sample_survey, tmp_path):
    path, original = Path(shutil.copy(sample_survey, tmp_path)), crackgis.open_survey(sample_survey)
    sql(path, "UPDATE review SET status = iif(reason = 'possibly missed', 'accepted', 'rejected')")
    assert "faint" in set(updated(path).branches["origin"])
    sql(path, "UPDATE review SET status = 'open'")
    assert_same(updated(path), original)


POINTS = st.tuples(st.integers(0, 300), st.integers(0, 300)).map(lambda xy: np.divide(xy, 50) + 0.0011)


@settings(max_examples=8)
@given(st.lists(st.lists(POINTS, min_size=2, max_size=4), min_size=1, max_size=4), POINTS)
def test_any_drawing_leaves_lines_that_meet_only_at_nodes(original, tmp_path_factory, paths, corner):
    path = Path(shutil.copy(original.path, tmp_path_factory.mktemp("drawing")))
    add(path, "branches", *map(shapely.LineString, paths))
    decide(path, shapely.box(*corner, *corner + 1), "rejected")
    branches = updated(path).branches.geometry.to_numpy()
    assert not shapely.STRtree(branches).query(branches, predicate="crosses").size


def test_rounds_of_careless_edits_in_dense_cracking(tmp_path):
    random = np.random.default_rng(1)
    path = surveyed(tmp_path, (3, 3), {7: crazing(shapely.box(0.5, 0.5, 2.5, 2.5), 0.15, gap=0.03)}).path
    for _ in range(3):
        scribbles = random.uniform(1, 2, (12, 1, 2)) + random.normal(0, 0.2, (12, 4, 2)).cumsum(axis=1)
        add(path, "branches", *shapely.linestrings(scribbles))
        sql(path, "UPDATE review SET status = 'open'")
        decide(path, shapely.Point(random.uniform(1, 2, 2)).buffer(0.3), "rejected")
        assert updated(path).branches["length_m"].min() > 0.0004


def test_a_users_columns_layers_and_review_survive(path):
    for layer in DERIVED:
        sql(path, f'ALTER TABLE {layer} ADD COLUMN "my ""job""" INTEGER')
    sql(path, "ALTER TABLE branches ADD COLUMN seen DATE")
    for layer in DERIVED:
        sql(path, f'UPDATE {layer} SET "my ""job""" = 9007199254740993 WHERE fid % 2')
    sql(
        path, "UPDATE branches SET seen = '2026-02-01' WHERE fid = ?", int(branch_at(path, 1, 3)["branch_id"])
    )
    gpd.GeoSeries([placed(shapely.Point(1, 1))], crs=CRS).to_file(path, layer="photos")
    decide(path, shapely.box(0, 2.5, 3, 3.5), "rejected")
    queries = [f'SELECT fid, "my ""job""" FROM {layer}' for layer in DERIVED]
    queries += ["SELECT fid, seen FROM branches", "SELECT * FROM photos", "SELECT fid, geom FROM review"]
    before = [sql(path, query) for query in queries]
    crackgis.update(path)
    assert sql(path, "SELECT count(seen) FROM branches") == [(0,)]
    sql(path, "UPDATE review SET status = 'open'")
    crackgis.update(path)
    after = [sql(path, query) for query in queries]
    assert after[0] == before[0] and after[1] == before[1] and after[3:] == before[3:]


def test_other_sections_standard_and_date_stay_once_given(path, tmp_path, cli):
    halves = [shapely.box(0, 0, 3.5, 6), shapely.box(3.5, 0, 6, 6)]
    sections = write_features(tmp_path / "own.geojson", halves, id=["west", "east"])
    cli("update", path, "--sections", sections, "--standard", "astm-d5340", "--date", "2026-03-04")
    sections.unlink()
    survey = updated(path)
    assert (survey.summary().date, survey.summary().standard) == ("2026-03-04", "astm-d5340")
    assert survey.sections["section_id"].tolist() == ["west", "east"]
    assert survey.sections["longitudinal_medium_m"][0] == approx(5, rel=0.02)


def test_a_failure_leaves_the_file_as_it_was(path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    decide(path, shapely.box(0, 0, 6, 6), "rejected")
    before = path.read_bytes()
    monkeypatch.setattr("crackgis.store.survey.seal_survey", interrupt)
    with pytest.raises(KeyboardInterrupt):
        crackgis.update(path)
    assert path.read_bytes() == before


def test_a_locked_or_read_only_file_and_a_mistyped_status_are_explained(path, cli):
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "has it locked" in cli.error("update", path)
    decide(path, shapely.box(0, 0, 1, 1), "reject")
    with pytest.raises(crackgis.CrackgisError, match="status 'reject'"):
        crackgis.update(path)
    # SQLite takes this write version as read-only, even for root, whom permissions do not stop.
    path.write_bytes(path.read_bytes()[:18] + b"\3" + path.read_bytes()[19:])
    with pytest.raises(crackgis.CrackgisError, match="read-only"):
        crackgis.update(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda path: delete(path, 1, 3),
        lambda path: add(path, "branches", line((4, 4), (4, 5))),
        lambda path: (
            gpd.read_file(path, layer="branches").assign(severity="high").to_file(path, layer="branches")
        ),
    ],
)
def test_an_edited_file_is_never_overwritten(path, change):
    change(path)
    assert "Run `crackgis update`" in crackgis.open_survey(path).summary().as_text()
    for _ in ("before an update", "and after"):
        with pytest.raises(crackgis.CrackgisError, match="never overwritten"):
            check_output(path, overwrite=True)
        crackgis.update(path)


def test_an_update_while_qgis_has_the_layers_loaded(original, path, qgis_python):
    script = Path(__file__).with_name("qgis_edits.py")
    qgis_python(script, path, "")
    check_output(path, overwrite=True)

    command = [sys.executable, "-m", "crackgis", "update", path]
    shown = json.loads(qgis_python(script, path, placed(line((1, 1.02), (1, 2.98))).wkt, *command))
    survey = crackgis.open_survey(path)
    assert shown == {"was_shared": True, "origins": sorted(survey.branches["origin"]), "cracks": 3}
    assert shown["origins"].count("drawn") == 1
    assert sql(
        path, "SELECT styleName FROM layer_styles WHERE f_table_name = 'branches' AND useAsDefault"
    ) == [("mine",)]
    assert (
        qgis_python("-m", "osgeo_utils.samples.validate_gpkg", "-k", "--extra", "--warning-as-error", path)
        == ""
    )
