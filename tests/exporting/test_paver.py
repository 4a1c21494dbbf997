import shutil
from xml.etree import ElementTree

import pyogrio
import pytest
from pytest import approx

import crackgis
from crackgis.standards.catalogue import SEVERITIES
from tests.reporting.results import NAMES, draw_survey, total, write_sections


def exported(source, folder, **options):
    done = crackgis.export(source, folder / "paver.xml", **options)
    return ElementTree.parse(folder / "paver.xml").getroot(), done.notes


def quantity(element, *codes):
    found = element.iter("levelDistress")
    return sum(float(distress.get("quantity")) for distress in found if distress.get("distressCode") in codes)


def test_each_section_is_a_sample_with_its_distress(drawn_survey, tmp_path):
    root, notes = exported(drawn_survey, tmp_path, units="us", pid="CITY::MAIN::{section_id}")
    (inspection,) = root
    assert inspection.attrib == {"inspectionDate": "03/04/2025", "units": "English", "level": "SAMPLE"}
    assert [element.get("PID") for element in inspection] == [f"CITY::MAIN::{name}" for name in NAMES]
    assert float(inspection[0].get("size")) == approx(64.58, rel=1e-3)
    (distress,) = inspection[0].findall("inspectionData/PCIDistresses/levelDistress")
    assert (distress.get("distressCode"), distress.get("severity")) == ("10", "M")
    assert float(distress.get("quantity")) == approx(4.92, rel=0.02)
    assert notes == []


def test_totals_are_those_of_the_paved_sections(road_survey, tmp_path):
    root, _ = exported(road_survey, tmp_path)
    assert quantity(root, "1", "3") == approx(total(road_survey, "patterns", "area_m2"), abs=0.01)
    kinds = [f"{kind}_{level}_m" for kind in ("longitudinal", "transverse", "linear") for level in SEVERITIES]
    expected = total(road_survey, "sections", f"is_pavement * ({' + '.join(kinds)})")
    assert quantity(root, "10") == approx(expected, abs=0.01)


def test_a_trend_gives_an_inspection_for_each_date(road_trend, road_survey, tmp_path):
    root, _ = exported(road_trend, tmp_path)
    assert [inspection.get("inspectionDate") for inspection in root] == [
        f"05/14/{y}" for y in (2024, 2025, 2026)
    ]
    survey, _ = exported(road_survey, tmp_path, overwrite=True)
    assert quantity(root[1], "10") == approx(quantity(survey, "10"), rel=0.02)


def test_a_section_that_a_trend_barely_compared_is_no_sample(road_trend, tmp_path):
    path = shutil.copy(road_trend, tmp_path / "barely.gpkg")
    sections = crackgis.open_trend(path).sections
    pyogrio.write_dataframe(sections.assign(compared_m2=sections["area_m2"] / 5), path, layer="sections")
    with pytest.raises(crackgis.CrackgisError, match="observed sections"):
        exported(path, tmp_path)


def test_sound_pavement_is_inspected_and_has_no_distress(empty_survey, tmp_path):
    root, _ = exported(empty_survey, tmp_path)
    assert [element.get("noDistresses") for element in root.iter("inspectedElement")] == ["true"]


def test_unobserved_sections_are_left_out_and_own_ids_are_kept(tmp_path):
    sections = write_sections(tmp_path / "sections.gpkg", ["AIR::RW09::A\x07", "AIR::RW09::B"], across_m=12)
    survey = draw_survey(tmp_path, sections=sections, date="2025-03-04", standard="astm-d5340")
    root, _ = exported(survey, tmp_path)
    assert [element.get("PID") for element in root.iter("inspectedElement")] == ["AIR::RW09::A\ufffd"]
    assert quantity(root, "48") == approx(9, rel=0.02)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"date": "2025-03-04", "sections": None}, "--sections"),
        ({}, "--date"),
        ({"date": "2025-03-04", "gsd_m": 0.02}, "too coarse"),
    ],
)
def test_what_paver_would_score_wrongly_is_refused(tmp_path, options, advice):
    survey = draw_survey(
        tmp_path, **{"sections": write_sections(tmp_path / "sections.gpkg", ["A"])} | options
    )
    with pytest.raises(crackgis.CrackgisError, match=advice):
        exported(survey, tmp_path)
    assert not (tmp_path / "paver.xml").exists()


@pytest.mark.parametrize("pid", ["CITY::{street}::1", "CITY"])
def test_a_bad_pid_is_refused(drawn_survey, tmp_path, pid):
    with pytest.raises(crackgis.CrackgisError, match="--pid"):
        exported(drawn_survey, tmp_path, pid=pid)
