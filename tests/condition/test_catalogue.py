"""A distress is one row of the catalogue, and everything that counts distress follows it."""

import shutil
from xml.etree import ElementTree

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import crackgis
from crackgis import CrackgisError
from crackgis.condition.pci import deduct, pci
from crackgis.standards.catalogue import DISTRESSES, PUBLISHED, Distress, quantity_fields, read_data
from crackgis.store.quantities import total_quantities
from crackgis.store.short_names import abbreviated
from tests.reporting.browser import Page
from tests.reporting.results import draw_survey, write_sections
from tests.scenes import CRS, ORIGIN

FOOT_M = 0.3048
ROWS = {
    "edge": ("m", "edge_cracking", 7),
    "reflection": ("m", "joint_reflection_cracking", 8),
    "patch": ("m2", "patching_and_utility_cut_patching", 11),
    "polished": ("m2", "polished_aggregate", 12),
    "pothole": ("count", "potholes", 13),
    "rutting": ("m2", "rutting", 15),
    "weathering": ("m2", "weathering", 20),
}


@pytest.fixture
def more_rows(monkeypatch):
    for name, (unit, curve, code) in ROWS.items():
        row = Distress(
            name, name.title(), unit, curves={"astm-d6433": curve}, paver_codes={"astm-d6433": code}
        )
        monkeypatch.setitem(DISTRESSES, name, row)
    monkeypatch.setitem(DISTRESSES, "cover", Distress("cover", "Cover", "m2"))


@pytest.fixture(scope="module")
def older_survey(tmp_path_factory):
    """Made before any row was added. It has no cracks, and two sections of 6 m by 3 m."""
    folder = tmp_path_factory.mktemp("older")
    sections = write_sections(folder / "sections.gpkg", ["A", "B"], across_m=6)
    return draw_survey(folder, lines=[], gsd_m=0.01, sections=sections, date="2025-03-04")


def with_defects(survey, folder, *rows):
    """A copy in which an inspector drew these: a distress, a severity, a status and a box in metres."""
    path = shutil.copy(survey, folder)
    table = pd.DataFrame(rows, columns=["distress", "severity", "status", "box"])
    east, north = ORIGIN
    boxes = [shapely.box(east + x, north - y, east + x + w, north - y - h) for x, y, w, h in table.pop("box")]
    table = table.assign(quantity=float("nan"), unit=None, origin="drawn")
    pyogrio.write_dataframe(
        gpd.GeoDataFrame(table, geometry=boxes, crs=CRS), path, "defects", promote_to_multi=True
    )
    return path


def test_the_standards_whole_worked_example(more_rows):
    feet = {"edge_low_m": 130, "reflection_medium_m": 143}
    square_feet = {"alligator_low_m2": 13, "alligator_high_m2": 14, "patch_high_m2": 22}
    square_feet |= {"rutting_low_m2": 21, "weathering_low_m2": 250}
    amounts = {field: length * FOOT_M for field, length in feet.items()}
    amounts |= {field: area * FOOT_M**2 for field, area in square_feet.items()} | {"pothole_low_count": 1}
    area_m2 = 2500 * FOOT_M**2
    alone = [100 - pci({field: amount}, area_m2) for field, amount in amounts.items()]
    assert alone == approx([7.5, 25.1, 7.9, 23.4, 17.9, 6.9, 5.3, 11.2], abs=2)
    assert pci(amounts, area_m2) == approx(49, abs=2)


def test_a_distress_is_never_scored_on_anothers_curve(more_rows, monkeypatch):
    assert pci({"cover_low_m2": 50}, 100) == 100
    with pytest.raises(CrackgisError, match="shoving_low_m2 is not"):
        pci({"shoving_low_m2": 5}, 100)
    for curve in ("potholes", "no_such_curve"):
        monkeypatch.setitem(DISTRESSES, "toy", Distress("toy", "Toy", "m2", curves={"astm-d6433": curve}))
        with pytest.raises(CrackgisError, match=f"no curve {curve} in m2"):
            pci({"toy_low_m2": 5}, 100)


def test_a_deduct_stops_at_100_and_polishing_has_no_severity(more_rows):
    assert deduct("potholes", "high", 4) == 100
    assert pci({"polished_low_m2": 10, "polished_high_m2": 10}, 100) == approx(100 - 6.5)


def test_the_shipped_rows_are_complete():
    curves = read_data(PUBLISHED["astm-d6433"].curves)["deducts"]
    assert len(curves) == 20
    for row in DISTRESSES.values():
        assert curves[row.curves["astm-d6433"]]["unit"] == row.unit
        assert row.paver_codes.keys() <= PUBLISHED.keys()
    assert len({abbreviated(field) for field in quantity_fields()}) == len(quantity_fields())


def test_the_corrected_deducts_are_the_published_points(shared):
    chart = read_data("d6433_curves.toml")["correction"]
    points = pd.read_csv(shared / "standards" / "d6433_asphalt_corrected_deducts.csv").query("q > 1")
    found = [
        chart["corrected"][q - 2][chart["total"].index(total)] for q, total, _ in points.itertuples(False)
    ]
    assert found == points["corrected_deduct"].tolist()


def test_new_rows_reach_sections_summary_report_and_exports(older_survey, more_rows, tmp_path):
    path = with_defects(
        older_survey,
        tmp_path,
        (" Patch", "High", None, (5, 0.5, 3, 1)),
        ("patch", "high", "rejected", (1, 0.5, 1, 1)),
        ("pothole", None, None, (5.9, 2, 0.4, 0.4)),
        ("edge", "low", None, (1, 2.7, 4, 0.2)),
        ("cover", "low", None, (10, 1, 1, 1)),
    )
    crackgis.update(path)
    expected = {"patch_high_m2": [1, 2], "pothole_unknown_count": [0, 1], "edge_low_m": [4, 0]}
    expected |= {"cover_low_m2": [0, 1]}
    survey = crackgis.open_survey(path)
    for field in quantity_fields():
        assert survey.sections[field].tolist() == approx(expected.get(field, [0, 0]), rel=0.002)
        assert survey.summary().quantities[field] == approx(sum(expected.get(field, [0])), rel=0.002)
    scores = [pci({field: pair[side] for field, pair in expected.items()}, 18) for side in (0, 1)]
    assert survey.sections["pci_upper_bound"].tolist() == approx(scores, abs=0.1) and max(scores) < 70
    assert "3.0 m² high" in survey.summary().as_text()

    crackgis.export(path, tmp_path / "list.csv", layer="quantities", units="us")
    listed = pd.read_csv(tmp_path / "list.csv").groupby(["distress", "unit"])["quantity"].sum().to_dict()
    in_feet = {
        ("patch", "ft2"): 32.29,
        ("edge", "ft"): 13.12,
        ("pothole", "count"): 1,
        ("cover", "ft2"): 10.76,
    }
    assert listed == approx(in_feet, rel=0.002)
    assert crackgis.export(path, tmp_path / "all.xlsx").layers["defects"] == 5
    assert "no PAVER code: Cover." in crackgis.export(path, tmp_path / "paver.xml").notes[0]
    entered = ElementTree.parse(tmp_path / "paver.xml").iter("levelDistress")
    assert {row.get("distressCode") for row in entered} == {"7", "11", "13"}

    crackgis.report(path, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert ["Patch", "m²", "0", "0", "3.0", "0", "3.0"] in page.tables["quantities"]
    assert "from cracks and edge, patch, pothole" in page.text and "cracks alone" not in page.text


def test_a_survey_made_before_a_row_was_added_still_reports_and_exports(older_survey, more_rows, tmp_path):
    crackgis.report(older_survey, tmp_path / "report.html")
    assert "Patch" not in Page(tmp_path / "report.html").text
    assert crackgis.export(older_survey, tmp_path / "paver.xml").layers == {"sections": 2}
    layers = crackgis.export(older_survey, tmp_path / "all.xlsx").layers
    assert layers["quantities"] == 0 and "defects" not in layers


@pytest.mark.parametrize(
    ("distress", "severity", "cause"),
    [("shoving", "low", "'shoving' is not a distress"), ("patch", "awful", "'awful' .* is not a severity")],
)
def test_an_unknown_defect_is_an_error(older_survey, more_rows, tmp_path, distress, severity, cause):
    path = with_defects(older_survey, tmp_path, (distress, severity, None, (1, 1, 1, 1)))
    with pytest.raises(CrackgisError, match=cause):
        crackgis.update(path)
    assert any("Rows of defects left out" in note for note in crackgis.info(path).notes)


@given(st.lists(st.tuples(st.sampled_from(["linear", "block", "short"]), st.floats(0, 50), st.booleans())))
def test_each_single_crack_counts_once(rows):
    branches = pd.DataFrame(rows, columns=["distress", "length_m", "turns"]).astype({"turns": bool})
    branches = branches.assign(severity="low", branch_id=branches.index)
    turning = branches[branches["turns"] & (branches["distress"] == "linear")]
    portions = pd.concat([turning.assign(length_m=turning["length_m"] / 2, distress="transverse")] * 2)
    totals = total_quantities({"branches": branches, "portions": portions}).iloc[0]
    assert totals.sum() == approx(sum(length for distress, length, _ in rows if distress == "linear"))
    assert totals["transverse_low_m"] == approx(turning["length_m"].sum())
