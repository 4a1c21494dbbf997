import sqlite3
from contextlib import closing

import geopandas as gpd
import numpy as np
import pytest
import shapely

import crackgis
from tests.scenes import CRS
from tests.trend.flights import OLD, assert_change, at, crack, flown, length, reasons, trend_of

FRESH = crack(2 + 1.6j, 3 + 3j, 4)
EXTENSION = crack(OLD[0][-1], 4.2 + 0.6j, 5)
YEAR = 365 / 365.25


def test_each_kind_of_change_is_told_apart(tmp_path):
    repaired = crack(4.5 + 1.2j, 5.5 + 2.2j, 6)
    earlier = flown(tmp_path, 2024, [*OLD, repaired])
    later = flown(tmp_path, 2025, [*OLD, FRESH, EXTENSION], widths_mm={1: 24}, shift=0.4 - 0.3j, degrees=1)
    trend = trend_of(earlier, later)
    assert_change(
        trend,
        new=length(FRESH),
        grown=length(EXTENSION),
        widened=length(OLD[1]),
        gone=length(repaired),
        unchanged=length(OLD[0], OLD[2]),
    )
    new = trend.changes[trend.changes["status"] == "new"]
    assert new.distance(at(FRESH[5])).min() < 0.01
    assert trend.summary().growth_m_per_year == pytest.approx(length(FRESH, EXTENSION) / YEAR, rel=0.03)

    def track_at(place):
        return trend.tracks.loc[trend.tracks.distance(at(place)).idxmin()]

    assert track_at(OLD[0][3])["growth_m_per_year"] == pytest.approx(length(EXTENSION), rel=0.05)
    assert track_at(OLD[1][3])["widening_mm_per_year"] == pytest.approx(12, abs=1.5)
    assert track_at(OLD[2][3])[["growth_m_per_year", "widening_mm_per_year"]].tolist() == [0, 0]
    assert track_at(FRESH[3])["first_seen"] == "2025-05-01"
    assert track_at(repaired[3])["last_seen"] == "2024-05-01"


def test_rates_divide_by_the_years_between(tmp_path):
    trend = trend_of(flown(tmp_path, 2021, OLD), flown(tmp_path, 2025, [*OLD, FRESH]))
    assert trend.summary().growth_m_per_year == pytest.approx(length(FRESH) / 4, rel=0.03)
    assert trend.tracks["growth_m_per_year"].sum() == pytest.approx(length(FRESH) / 4, rel=0.03)


def test_ground_that_one_survey_missed_is_not_observed(tmp_path):
    earlier = flown(tmp_path, 2024, OLD, box=(0, 0, 3.5, 4))
    trend = trend_of(earlier, flown(tmp_path, 2025, [*OLD, FRESH], shift=0.5j))
    assert_change(trend, new=length(FRESH), not_observed=length(OLD[2]))
    assert trend.intervals["compared_m2"][0] == pytest.approx(14, rel=0.01)
    assert trend.tracks["growth_m_per_year"].isna().sum() == 1


def test_sections_hold_both_dates_on_shared_ground(tmp_path):
    earlier = flown(tmp_path, 2023, OLD, box=(0, 0, 3.5, 4))
    sections = trend_of(earlier, flown(tmp_path, 2025, [*OLD, FRESH], shift=1 + 0.5j)).sections
    totals = sections.select_dtypes("number").sum()
    assert totals["compared_m2"] == pytest.approx(14, rel=0.01)
    assert totals["from_length_m"] == pytest.approx(length(*OLD[:2]), rel=0.03)
    assert totals["to_length_m"] == pytest.approx(length(*OLD[:2], FRESH), rel=0.03)
    for rate in ("growth_m_per_year", "length_m_per_year"):
        assert totals[rate] == pytest.approx(length(FRESH) / 2, rel=0.05)


def test_a_hairline_is_not_new_to_a_coarser_flight(tmp_path):
    earlier = flown(tmp_path, 2024, OLD, gsd_m=0.006)
    later = flown(tmp_path, 2025, [*OLD, FRESH, EXTENSION], widths_mm={3: 3}, gsd_m=0.002)
    trend = trend_of(earlier, later)
    assert_change(trend, grown=length(EXTENSION), unconfirmed=length(FRESH))
    assert reasons(trend) == {"too_fine"}
    assert trend.sections["length_m_per_year"].isna().all()


def test_widening_within_the_error_does_not_count(tmp_path):
    trend = trend_of(flown(tmp_path, 2024, OLD), flown(tmp_path, 2025, OLD, widths_mm={0: 13.5}))
    assert_change(trend, unchanged=length(*OLD))


def test_a_new_junction_on_a_tapering_crack_is_not_widening(tmp_path):
    halves, widths = [OLD[0][:17], OLD[0][16:], *OLD[1:]], {0: 24, 1: 9}
    twig = crack(OLD[0][16], 2 + 1.8j, 7)
    earlier = flown(tmp_path, 2024, halves, widths_mm=widths)
    assert_change(
        trend_of(earlier, flown(tmp_path, 2025, [*halves, twig], widths_mm=widths)), grown=length(twig)
    )


def test_a_crack_moved_by_a_seam_is_neither_gone_nor_new(tmp_path):
    straightish = crack(2 + 2j, 3 + 2j, 8)
    earlier = flown(tmp_path, 2024, [*OLD, straightish])
    trend = trend_of(earlier, flown(tmp_path, 2025, [*OLD, straightish + 0.07j]))
    assert_change(trend)
    assert reasons(trend) == {"alignment"}


def test_another_models_findings_are_not_change(tmp_path):
    earlier, later = flown(tmp_path, 2024, OLD), flown(tmp_path, 2025, [*OLD[:2], FRESH], widths_mm={0: 24})
    with closing(sqlite3.connect(later)) as database, database:
        database.execute("UPDATE survey SET model = 'other', model_sha256 = 'abc'")
    trend = trend_of(earlier, later)
    assert_change(trend, unconfirmed=length(OLD[2], FRESH))
    assert reasons(trend) == {"model"}
    assert trend.summary().growth_m_per_year is None
    assert "different models" in trend.summary().as_text()


@pytest.mark.parametrize(("status", "drawn_before"), [("accepted", []), ("rejected", [FRESH])])
def test_what_an_inspector_ruled_on_earlier_is_not_new(tmp_path, status, drawn_before):
    earlier = flown(tmp_path, 2024, [*OLD, *drawn_before])
    later = flown(tmp_path, 2025, [*OLD, FRESH, EXTENSION])
    place = at(np.mean(FRESH)).buffer(1)
    decision = gpd.GeoDataFrame({"review_id": [99], "status": [status]}, geometry=[place], crs=CRS)
    decision.to_file(earlier, layer="review", mode="a")
    crackgis.update(earlier)
    trend = trend_of(earlier, later)
    assert_change(trend, grown=length(EXTENSION), unconfirmed=length(FRESH))
    assert reasons(trend) == {"inspector"}


def test_a_drawn_crack_counts_once_it_is_updated(tmp_path):
    earlier, later = flown(tmp_path, 2024, OLD), flown(tmp_path, 2025, [*OLD, FRESH])
    line = shapely.LineString([at(place) for place in FRESH])
    gpd.GeoDataFrame(geometry=[line], crs=CRS).to_file(earlier, layer="branches", mode="a")
    with pytest.raises(crackgis.CrackgisError, match="Run `crackgis update`"):
        trend_of(earlier, later)
    crackgis.update(earlier)
    assert_change(trend_of(earlier, later), unchanged=length(*OLD, FRESH))


def test_a_survey_against_itself_is_unchanged(tmp_path):
    earlier = flown(tmp_path, 2024, [*OLD, FRESH, EXTENSION])
    trend = trend_of(earlier, flown(tmp_path, 2025, [*OLD, FRESH, EXTENSION]))
    assert set(trend.changes["status"]) == {"unchanged"}
    whole = crackgis.open_survey(earlier).branches["length_m"].sum()
    assert trend.changes["length_m"].sum() == pytest.approx(whole, abs=1e-6)
