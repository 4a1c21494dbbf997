"""Files as each format version wrote them, from part of the synthetic sample. They are never made again."""

import shutil
from pathlib import Path

import pytest

import crackgis

STORED = Path(__file__).parent


def test_a_survey_in_format_1_opens_whole_and_can_be_worked_on(tmp_path):
    path = shutil.copy(STORED / "survey_1.gpkg", tmp_path)
    survey = crackgis.open_survey(path)
    counts = {"cracks": 1, "branches": 153, "nodes": 110, "review": 6, "patterns": 1, "sections": 1}
    assert {name: len(getattr(survey, name)) for name in counts} == counts
    assert len(list(survey.evidence())) == 2

    crackgis.update(path, standard="ltpp")
    assert crackgis.info(path).length_m == pytest.approx(27.761, abs=0.001)


def test_a_trend_in_format_1_opens_whole_and_can_be_reported(tmp_path):
    path = shutil.copy(STORED / "trend_1.gpkg", tmp_path)
    trend = crackgis.open_trend(path)
    counts = {"changes": 166, "tracks": 1, "history": 2, "sections": 1, "surveys": 2}
    assert {name: len(getattr(trend, name)) for name in counts} == counts

    crackgis.report(path, tmp_path / "report.html")
    assert "2025-05-14" in (tmp_path / "report.html").read_text("utf-8")
