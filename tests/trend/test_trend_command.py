import sqlite3
from contextlib import closing

import pyogrio
import pytest

import crackgis
from benchmarks.cracked_roads import cracks, write_road
from crackgis.store.trend_schema import LAYERS
from tests.trend.flights import OLD, crack, flown, length, trend_of

FRESH = crack(2 + 1.6j, 3 + 3j, 4)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    return flown(folder, 2024, OLD), flown(folder, 2025, [*OLD, FRESH], shift=0.25)


def test_the_command_reports_what_the_file_holds(cli, pair, tmp_path):
    out = tmp_path / "trend.gpkg"
    result = cli.json("trend", *pair[::-1], "--out", out)
    assert result["kind"] == "trend"
    assert result["intervals"][0]["new_m"] == pytest.approx(length(FRESH), rel=0.03)
    assert result["surveys"][1]["shift_east_m"] == pytest.approx(-0.25, abs=0.002)
    assert result == crackgis.open_trend(out).summary().as_dict()
    assert "shifted -0.250 m east" in cli("info", out)
    assert "already exists" in cli.error("trend", *pair, "--out", out)


def test_every_layer_exists_with_its_type_and_style_even_when_empty(tmp_path):
    out = trend_of(flown(tmp_path, 2024, []), flown(tmp_path, 2025, [])).path
    types = dict(pyogrio.list_layers(out))
    with closing(sqlite3.connect(out)) as database:
        styled = {name for (name,) in database.execute("SELECT f_table_name FROM layer_styles")}
    for layer in LAYERS:
        assert types[layer.name] == layer.geometry_type
        assert list(pyogrio.read_info(out, layer.name)["fields"]) == list(layer.fields)
        assert layer.name in styled


def test_mistakes_name_their_cause_and_leave_no_file(pair, tmp_path):
    earlier, later = pair
    undated = crackgis.vectorize(earlier.with_suffix(".tif"), tmp_path / "undated.gpkg").path
    finished = trend_of(*pair).path
    mistakes = {
        "two surveys or more": [earlier],
        r"undated.gpkg has no date.*--date": [earlier, undated],
        "both dated 2024-05-01": [earlier, later, earlier],
        "is not a survey": [earlier, finished],
        "does not exist": [earlier, tmp_path / "missing.gpkg"],
        r"lies 49\d m from": [earlier, flown(tmp_path, 2026, OLD, shift=500)],
        "different pavement": [
            write_road(tmp_path / f"{year}_road.gpkg", cracks(year, 8, 30), 8, year) for year in (2024, 2025)
        ],
    }
    for message, surveys in mistakes.items():
        with pytest.raises(crackgis.CrackgisError, match=message):
            crackgis.trend(surveys, tmp_path / "out.gpkg")
    assert not list(tmp_path.glob("*out.gpkg*"))
    with pytest.raises(crackgis.CrackgisError, match="also an input"):
        crackgis.trend(pair, later, overwrite=True)
    with pytest.raises(crackgis.CrackgisError, match="is not a trend"):
        crackgis.open_trend(earlier)


def test_a_newer_format_is_refused(pair):
    out = trend_of(*pair).path
    with closing(sqlite3.connect(out)) as database, database:
        database.execute("UPDATE surveys SET format_version = format_version + 1")
    with pytest.raises(crackgis.CrackgisError, match="newer crackgis"):
        crackgis.open_trend(out)
