import json
import re
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from pytest import approx
from skimage.filters import gaussian
from skimage.registration import phase_cross_correlation

import crackgis
from crackgis import CrackgisError
from tests.reporting.browser import Page, printed
from tests.reporting.results import NAMES, draw_survey, total, write_sections
from tests.scenes import SAMPLES, drawn, write_raster


def reported(source, folder, **options):
    crackgis.report(source, folder / "report.html", overwrite=True, **options)
    return Page(folder / "report.html")


def with_inputs(survey, folder, *inputs):
    """A copy of the survey that was made from these rasters, with whole paths as in format 1."""
    copy = shutil.copy(survey, folder)
    with closing(sqlite3.connect(copy)) as database, database:
        paths = json.dumps([str(path) for path in inputs])
        database.execute("UPDATE survey SET settings = json_set(settings, '$.inputs', json(?))", [paths])
        database.execute("UPDATE survey SET settings = json_remove(settings, '$.input_folders')")
    return copy


@pytest.fixture(scope="module")
def road_report(cli, road_survey, tmp_path_factory):
    out = tmp_path_factory.mktemp("report") / "road.html"
    assert cli.json("report", road_survey, "--out", out)["photographs"] == 6
    return out


def test_figures_are_the_surveys(road_report, road_survey):
    page = Page(road_report)
    assert f"Crack length {total(road_survey, 'branches', 'length_m'):.1f} m" in page.text
    totals = {row[0]: float(row[-1]) for row in page.tables["quantities"][1:]}
    alligator = total(road_survey, "patterns", "area_m2 * (distress = 'alligator')")
    transverse = total(road_survey, "branches", "length_m * (distress = 'transverse')")
    assert (totals["Alligator"], totals["Transverse"]) == approx((alligator, transverse), abs=0.051)
    assert float(page.tables["sections"][1][-1]) == approx(
        total(road_survey, "sections", "pci_upper_bound"), abs=0.5
    )
    assert "Sealed cracks are not detected" in page.text
    assert "upper bound, from cracks alone" in page.text


def test_it_needs_nothing_else_and_names_no_folder(road_report, road_survey):
    page = Page(road_report)
    links = [value for _, found in page.elements for name, value in found.items() if name in ("src", "href")]
    assert len(links) > 8 and all(link.startswith("data:") for link in links)
    source = road_report.read_text("utf-8")
    assert not re.search(r"<script|url\(|@import|https?:", source)
    assert str(SAMPLES) not in source and str(road_survey.parent) not in source


def test_it_prints_on_a_few_pages(road_report):
    pdf = printed(road_report)
    assert 2 <= len(re.findall(rb"/Type /Page\b", pdf)) <= 4
    assert pdf.count(b"/DCTDecode") == 7


def test_a_drawn_survey_in_us_units(drawn_survey, tmp_path):
    page = reported(drawn_survey, tmp_path, units="us")
    row = next(row for row in page.tables["quantities"] if row[0] == "Longitudinal")
    assert row[1] == "ft"
    assert [float(cell) for cell in row[2:]] == approx([0, 29.5, 0, 0, 29.5], rel=0.02)
    assert not re.search(r"\d (m|mm|m²)\b", page.text)


def test_names_stay_text(drawn_survey, tmp_path):
    page = reported(drawn_survey, tmp_path, title="</title><script>{{ 7 * 7 }}")
    assert sorted(row[0] for row in page.tables["sections"][1:]) == sorted(NAMES)
    assert page.text.count("</title><script>{{ 7 * 7 }}") == 2
    assert not {"script", "r"} & {tag for tag, _ in page.elements}


def test_the_worst_section_comes_first(tmp_path):
    lines = [shapely.LineString([(x, y), (x + 1.5, y)]) for x, y in [(0.2, 1), (4.2, 0.4), (4.2, 2.6)]]
    sections = write_sections(tmp_path / "sections.gpkg", ["some", "none", "most", *"abc", "unseen"])
    page = reported(draw_survey(tmp_path, lines=lines, sections=sections), tmp_path)
    names = [row[0] for row in page.tables["sections"][1:]]
    assert names[:2] == ["most", "some"] and "unseen" not in names


@pytest.mark.parametrize("crs", [None, "EPSG:4326"])
def test_a_photograph_is_centred_on_its_crack(tmp_path, crs):
    line = shapely.LineString([(1000, 200.5), (1150, 200.5)])
    survey = draw_survey(tmp_path, lines=[shapely.transform(line, lambda xy: xy * 0.005)])
    grey = np.where(drawn([line], (600, 2400)), 20, 150).astype(np.uint8)
    ortho = write_raster(tmp_path / "ortho.tif", np.dstack([grey] * 3), gsd_m=0.005)
    if crs:
        with rasterio.open(ortho) as raster:
            moved, transform = rasterio.warp.reproject(
                raster.read(), src_transform=raster.transform, src_crs=raster.crs, dst_crs=crs
            )
        ortho = write_raster(
            tmp_path / "moved.tif", np.moveaxis(moved, 0, -1), crs=crs, transform=transform, nodata=0
        )
    (picture,) = reported(survey, tmp_path, ortho=ortho).pictures("Photograph")
    rows, columns = np.nonzero(picture.max(axis=2) < 85)
    px_per_m = picture.shape[1] / 1.2
    assert (rows.mean(), columns.mean()) == approx(np.divide(picture.shape[:2], 2), abs=0.01 * px_per_m)
    assert np.ptp(columns) / px_per_m == approx(0.76, abs=0.06)


def test_a_moved_raster_is_reported_and_can_be_given(road_survey, tmp_path):
    survey = with_inputs(road_survey, tmp_path, tmp_path / "gone" / "road_2025.tif")
    done = crackgis.report(survey, tmp_path / "report.html")
    assert done.photographs == 0 and "--ortho" in done.notes[0]
    assert "There are no photographs" in Page(tmp_path / "report.html").text
    assert len(reported(survey, tmp_path, ortho=SAMPLES / "road_2025.tif").pictures("Photograph")) == 6


def test_another_raster_in_its_place_is_not_used(road_survey, tmp_path):
    elsewhere = write_raster(
        tmp_path / "other.tif", np.random.default_rng(0).integers(60, 200, (64, 64, 3), "u1")
    )
    assert not reported(with_inputs(road_survey, tmp_path, elsewhere), tmp_path).pictures("Photograph")
    with pytest.raises(CrackgisError, match="does not cover"):
        reported(road_survey, tmp_path, ortho=elsewhere)


def test_neither_the_survey_nor_its_raster_is_overwritten(road_survey, tmp_path):
    raster = shutil.copy(SAMPLES / "road_2025.tif", tmp_path)
    survey = with_inputs(road_survey, tmp_path, raster)
    for out in (survey, raster):
        with pytest.raises(CrackgisError, match="also an input"):
            crackgis.report(survey, out, overwrite=True)


def test_limits_are_stated_where_they_apply(empty_survey, site_survey, drawn_survey, tmp_path):
    sections = write_sections(tmp_path / "sections.gpkg", ["A"])
    notices = {
        empty_survey: "No cracks were found",
        site_survey: "No crack density or PCI is given",
        draw_survey(tmp_path, gsd_m=0.02, sections=sections): "The imagery is coarse",
    }
    texts = {survey: reported(survey, tmp_path).text for survey in [*notices, drawn_survey]}
    for survey, notice in notices.items():
        assert [other for other, text in texts.items() if notice in text] == [survey]
    assert [other for other, text in texts.items() if "PCI upper bound" in text] == [
        empty_survey,
        drawn_survey,
    ]
    assert not any(re.search(r"\b(nan|None|NaN)\b", text) for text in texts.values())


def test_a_trend(cli, road_trend, tmp_path):
    cli("report", road_trend, "--out", tmp_path / "trend.html")
    page = Page(tmp_path / "trend.html")
    heading, *rows = page.tables["intervals"]
    for status in ("new", "grown", "gone"):
        shown = sum(float(row[heading.index(f"{status.capitalize()}m")]) for row in rows)
        assert shown == approx(total(road_trend, "changes", f"length_m * (status = '{status}')"), abs=0.11)
    assert [row[0] for row in page.tables["surveys"][1:]] == ["2024-05-14", "2025-05-14", "2026-05-14"]
    assert len(page.pictures("Map of change")) == 2
    rates = [float(row[-1]) for row in page.tables["tracks"][1:]]
    assert rates == sorted(rates, reverse=True) and rates[-1] > 0


def test_a_real_survey(shared, tmp_path):
    survey = crackgis.process(shared / "surveys/road_69/flight_3mm.tif", tmp_path / "real.gpkg")
    pictures = reported(survey, tmp_path).pictures("Photograph")
    assert len(pictures) == 6
    assert all((picture.min(axis=2) > 250).mean() < 0.4 for picture in pictures)


def test_a_trends_photographs_show_the_same_ground_at_each_date(road_trend, tmp_path):
    rasters = [SAMPLES / f"road_{year}.tif" for year in (2024, 2025, 2026)]
    page = reported(road_trend, tmp_path, ortho=rasters)
    earlier, later = (page.pictures(f"Photograph of {year}") for year in (2025, 2026))
    assert len(earlier) == len(later) == 4
    # The two flights' georeferencing differs by 0.8 m, which is 400 of these pixels. The outline is left out.
    shifts = [
        phase_cross_correlation(*(gaussian(picture[..., 2], 2) for picture in pair), normalization=None)[0]
        for pair in zip(earlier, later, strict=True)
    ]
    assert np.median(np.hypot(*np.transpose(shifts))) < 10
    with pytest.raises(CrackgisError, match="is not the raster of 2024-05-14"):
        reported(road_trend, tmp_path, ortho=rasters[::-1])
    with pytest.raises(CrackgisError, match="one --ortho for each"):
        reported(road_trend, tmp_path, ortho=rasters[0])
