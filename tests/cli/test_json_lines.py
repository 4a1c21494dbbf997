"""The protocol of docs/json.md, through the real command."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import crackgis
from crackgis.exporting.formats import FORMATS
from crackgis.models import load_model
from crackgis.models.runtimes.devices import resolve_device
from crackgis.standards.thresholds import STANDARDS
from tests.scenes import SAMPLES

SAMPLE = SAMPLES / "road_2025.tif"
STORED = Path(__file__).parents[1] / "formats" / "survey_1.gpkg"


def events(cli, *arguments, **options):
    done = cli.run(*arguments, "--json-lines", **options)
    assert done.stderr == ""
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def reject_every_place(path):
    with closing(sqlite3.connect(path)) as database, database:
        # GDAL's index triggers call functions that plain SQLite lacks.
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):
            database.create_function(name, 1, lambda geometry: 0)
        database.execute("UPDATE review SET status = 'rejected'")


def test_progress_comes_before_a_result_whose_rows_and_notes_are_those_of_the_text(cli, tmp_path):
    status, (*progress, result) = events(cli, "process", SAMPLE, "-o", tmp_path / "out.gpkg")
    assert (status, result["event"], result["kind"]) == (0, "result", "survey")
    assert {event["event"] for event in progress} == {"progress"}
    assert progress[0].keys() == {"event", "stage", "done", "total", "seconds_left"}
    (table,) = result["summary"]
    shown = [table["title"], *(f"{row['label']} {row['value']}" for row in table["rows"])]
    shown += [note["message"] for note in table["notes"]]
    text = crackgis.info(tmp_path / "out.gpkg").as_text()
    assert [line.split() for line in text.splitlines()] == [line.split() for line in shown]
    notes = {(note["code"], note["option"]): note["cause"] for note in table["notes"]}
    assert notes.keys() == {("missing", "roads"), ("no_pavement", None)}
    assert "--" not in "".join(notes.values())


@pytest.mark.parametrize(
    ("words", "status", "code", "option"),
    [
        (["--road-width", "wide"], 2, "usage", "road-width"),
        (["--bounds", "1 2"], 2, "usage", "bounds"),
        (["--colour"], 2, "usage", "colour"),
        (["--out", SAMPLES / "README.md"], 1, "exists", "out"),
        (["--date", "May"], 1, "other", "date"),
        (["--bounds", "0 0 1 1"], 1, "other", "bounds"),
        (["--aoi", "absent.gpkg"], 1, "other", "aoi"),
        (["--roads", "absent.gpkg"], 1, "other", "roads"),
        (["--sections", "absent.gpkg"], 1, "other", "sections"),
        (["--model", "absent"], 1, "other", "model"),
    ],
)
def test_an_error_has_a_code_and_the_option_at_fault(cli, tmp_path, words, status, code, option):
    returned, (*_, error) = events(cli, "process", SAMPLE, "-o", tmp_path / "out.gpkg", *words)
    assert (returned, error["event"], error["code"], error["option"]) == (status, "error", code, option)
    assert error["cause"] in error["message"]
    assert code == "usage" or "--" not in error["cause"]


def test_a_warning_is_an_event(cli, tmp_path):
    ortho = shutil.copy(SAMPLE, tmp_path / "ortho.tif")
    survey = crackgis.process(
        ortho, tmp_path / "out.gpkg", bounds=(500196, 5400300.5, 500199, 5400302.5)
    ).path
    shutil.copy(SAMPLES / "road_2024.tif", ortho)
    _, printed = events(cli, "report", survey, "-o", tmp_path / "report.html")
    (warning,) = [event for event in printed if event["event"] == "warning"]
    assert (warning["code"], warning["option"]) == ("no_imagery", "ortho")
    assert "--" not in warning["cause"]


def test_status_follows_edits_and_finds_the_imagery(cli, sample_survey, tmp_path):
    edited = shutil.copy(STORED, tmp_path)
    reject_every_place(edited)
    fresh, stale, absent = cli.json("status", sample_survey, edited, tmp_path / "absent.gpkg")["surveys"]
    assert (fresh["needs_update"], stale["needs_update"], absent["needs_update"]) == (False, True, None)
    assert fresh["imagery"] == [{"name": "road_2025.tif", "path": str(SAMPLE.resolve())}]
    assert stale["imagery"] == [{"name": "road_2025.tif", "path": None}]
    assert "does not exist" in absent["error"]["message"]
    _, (error,) = events(cli, "export", edited, "-o", tmp_path / "out.csv")
    assert error["code"] == "needs_update"


def test_the_choices_are_the_engines_own(cli):
    options = cli.json("choices")["options"]
    assert list(options["standard"]) == list(STANDARDS)
    assert [load_model(name).spec.arch for name in options["model"]] == ["fast", "geofm"]
    assert {resolve_device(name) for name in options["device"]} == {"cpu", "cuda"}
    assert sorted(options["format"].values()) == sorted({form.name for form in FORMATS.values()})
    defaults = [next(iter(labels)) for labels in options.values()]
    assert defaults == ["astm-d6433", "fast", "auto", "metric", ".xlsx"]
