import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from crackgis import CrackgisError
from crackgis.condition.pci import deduct, pci, pci_from_deducts
from crackgis.standards.catalogue import SEVERITIES, quantity_fields
from crackgis.standards.thresholds import load_standard
from tests.condition.drawing import amounts, line, surveyed

NONE = dict.fromkeys(quantity_fields(), 0.0)


@pytest.mark.parametrize(
    ("standard", "expected"),
    [
        ("astm-d6433", {9.9: "low", 10: "medium", 74.9: "medium", 75: "high"}),
        ("LTPP", {6: "low", 6.1: "medium", 19: "medium", 19.1: "high"}),
        ("astm-d5340", {6: "low", 6.1: "medium", 200: "medium"}),
    ],
)
def test_severity_at_the_thresholds(standard, expected):
    found = load_standard(standard).severities(list(expected), 5.0, True)
    assert [SEVERITIES[level] for level in found] == list(expected.values())


def test_an_unresolved_width_is_unknown_only_if_it_could_fall_either_side():
    def severity(standard, width, error):
        return SEVERITIES[load_standard(standard).severities([width], [error], [False])[0]]

    assert severity("astm-d6433", 3, 4) == "low"
    assert severity("ltpp", 3, 4) == "unknown"
    assert severity("astm-d6433", 170, 40) == "high"
    assert severity("astm-d6433", np.nan, np.nan) == "unknown"


def test_ltpp_leaves_out_short_cracks_and_gives_no_score(tmp_path):
    cracks = {12: [line((0.5, 0.5), (2.5, 0.5)), line((1, 1.5), (1.2, 1.5))]}
    survey = surveyed(tmp_path, (3, 3), cracks, standard="ltpp")
    assert amounts(survey) == {"linear_medium_m": approx(2, rel=0.02)}
    assert sorted(survey.branches["distress"]) == ["linear", "short"]


def test_an_agencys_own_thresholds(tmp_path):
    path = tmp_path / "county.toml"
    path.write_bytes("\ufeff# Révision 2\r\nmedium_mm = 3\r\nhigh_mm = 8.5\r\n".encode())
    survey = surveyed(tmp_path, (3, 3), {12: [line((0.5, 0.5), (2.5, 0.5))]}, standard=path)
    assert amounts(survey) == {"linear_high_m": approx(2, rel=0.02)}
    assert survey.summary().standard == "county"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("high_mm = 5", "medium_mm is missing"),
        ("medium_mm = 6,5", "line 1"),
        ('medium_mm = "6 mm"', "without quotes or a unit"),
        ("medium_mm = nan", "must be a number"),
        ("medium_mm = 9\nhigh_mm = 5", "below high_mm"),
        ("medium_mm = 6\nhihg_mm = 9", "hihg_mm is not a threshold"),
        ("medium_mm = 6\nblock_piece_m = 3000", "0.2 to 5 metres"),
    ],
)
def test_bad_thresholds_are_explained(tmp_path, text, cause):
    path = tmp_path / "own.toml"
    path.write_text(text)
    with pytest.raises(CrackgisError, match=cause):
        load_standard(path)


def test_the_worked_example():
    """A sample unit of 2,500 square feet. The last six deducts are of distresses that are not detected."""
    low, high = deduct("alligator_cracking", "low", 13 / 25), deduct("alligator_cracking", "high", 14 / 25)
    assert (low, high) == approx((7.9, 23.4), abs=2)
    assert pci_from_deducts([low, high, 7.5, 25.1, 17.9, 11.2, 6.9, 5.3]) == approx(49, abs=2)
    assert [pci_from_deducts(deducts) for deducts in ([8], [], [0, 0])] == [92, 100, 100]


def test_linear_density_is_in_feet_and_unknown_counts_as_low():
    ten_percent = 100 * 0.1 / 0.3048
    assert pci(NONE | {"transverse_medium_m": ten_percent}, 100) == approx(100 - 30.4)
    mixed = {"linear_unknown_m": ten_percent / 2, "longitudinal_low_m": ten_percent / 2}
    assert pci(NONE | mixed, 100) == approx(100 - 16.7)


@given(st.lists(st.floats(0, 95), max_size=12))
def test_a_score_is_never_better_than_its_worst_deduct_allows(deducts):
    assert 0 <= pci_from_deducts(deducts) <= 100 - max(deducts, default=0) + 1e-9


def test_the_curves_are_the_published_points(shared):
    points = pd.read_csv(shared / "standards" / "d6433_asphalt_deducts.csv")
    assert points["distress"].nunique() == 20
    for curve, severity, density, value in points.itertuples(index=False):
        level = "all" if curve == "polished_aggregate" else severity
        assert deduct(curve, level, density) == approx(min(value, 100))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_thresholds_as_notepad_saves_them(tmp_path, encoding):
    (tmp_path / "own.toml").write_text('name = "Comté"\nmedium_mm\N{NO-BREAK SPACE}= 5.5\n', encoding)
    own = load_standard(tmp_path / "own.toml")
    assert (own.name, own.medium_mm) == ("Comté", 5.5)
