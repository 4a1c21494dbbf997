import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.warp import calculate_default_transform, reproject

import crackgis
from benchmarks.cracked_roads import ORIGIN, cracks, georeferencing_error, write_road
from benchmarks.known_change import lengths_by_status
from crackgis.change.registration.warp import register
from crackgis.change.segments import CrackSet, Segments
from tests.scenes import write_raster
from tests.trend.flights import OLD, assert_change, crack, flown, length, reasons, trend_of

FRESH = crack(2 + 1.6j, 3 + 3j, 4)


def crack_set(branches, length_m, move=np.asarray):
    places = move(branches.reshape(-1, branches.shape[-1]))
    corners = move(np.array([0, length_m, length_m + 7j, 7j]))
    footprint = shapely.Polygon(np.column_stack([corners.real, corners.imag]))
    return CrackSet(Segments.of_lines(shapely.linestrings(places.real, places.imag)), footprint)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.complex_numbers(max_magnitude=3), st.floats(-2, 2), st.integers(3, 60))
def test_any_error_within_the_limits_is_undone(seed, shift, degrees, count):
    drawn, error = cracks(seed, 12, count), georeferencing_error(12, shift, degrees, 0.1)
    found = register(crack_set(drawn, 12, error), crack_set(drawn, 12))
    assert found.is_constrained
    assert np.abs(found.warp(error(drawn.ravel())) - drawn.ravel()).max() < 0.003
    assert np.abs(found.warp.inverse(drawn.ravel()) - error(drawn.ravel())).max() < 0.003


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(1, 60), st.integers(1, 60))
def test_unrelated_cracks_are_never_aligned(seed, count, other_count):
    assert not register(
        crack_set(cracks(seed, 10, count), 10), crack_set(cracks(seed + 1, 10, other_count), 10)
    ).is_constrained


def test_the_correction_is_reported_at_the_middle_of_the_overlap(tmp_path):
    trend = trend_of(flown(tmp_path, 2024, OLD), flown(tmp_path, 2025, OLD, shift=2.4 - 1.8j, degrees=2))
    first, second = trend.surveys[["shift_east_m", "shift_north_m", "rotation_deg"]].to_numpy()
    assert first.tolist() == [0, 0, 0]
    assert second == pytest.approx([-2.4, 1.8, -2], abs=0.01)
    assert trend.surveys["residual_mm"][1] < 2
    assert_change(trend, unchanged=length(*OLD))


def test_drift_is_followed_along_a_road_and_across_sound_stretches(tmp_path):
    drawn = cracks(1, 400, 250)
    start = drawn[:, 0, 0].real
    drawn = drawn[(np.abs(start - 100) > 30) & (np.abs(start - 280) > 45)]
    error = georeferencing_error(400, 3j, -2, 0.1)
    earlier = write_road(tmp_path / "earlier.gpkg", drawn[10:], 400, 2024)
    trend = trend_of(earlier, write_road(tmp_path / "later.gpkg", drawn, 400, 2025, error))
    found = lengths_by_status(trend.changes)
    assert found["new"] + found["grown"] == pytest.approx(10 * 1.75, rel=0.1)
    assert found["gone"] == 0
    true = drawn.reshape(-1, drawn.shape[-1]) + ORIGIN
    tree = shapely.STRtree(shapely.linestrings(true.real, true.imag))
    vertices = shapely.points(shapely.get_coordinates(trend.changes.geometry))
    assert tree.query_nearest(vertices, return_distance=True)[1].max() < 0.02
    assert trend.surveys["drift_mm"][1] > 30


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:32634", "EPSG:3857"])
@pytest.mark.parametrize("year", [2023, 2025])
def test_another_crs_and_pixel_size(tmp_path, crs, year):
    later = year > 2024
    other = flown(tmp_path, year, [*OLD, FRESH] if later else OLD, shift=0.3j, gsd_m=0.002)
    with rasterio.open(other.with_suffix(".tif")) as source:
        transform, *size = calculate_default_transform(source.crs, crs, *source.shape[::-1], *source.bounds)
        mask = np.zeros(size[::-1], np.uint8)
        reproject(rasterio.band(source, 1), mask, dst_transform=transform, dst_crs=crs)
    raster = write_raster(tmp_path / "warped.tif", mask, crs=crs, transform=transform)
    crackgis.vectorize(raster, other, date=f"{year}-05-01", overwrite=True)
    trend = trend_of(flown(tmp_path, 2024, OLD if later else [*OLD, FRESH]), other)
    assert_change(trend, new=length(FRESH), unchanged=length(*OLD))
    assert trend.changes.crs == ("EPSG:32633" if later else crs)
    assert np.hypot(*trend.surveys.loc[1, ["shift_east_m", "shift_north_m"]]) == pytest.approx(0.3, abs=0.005)


def test_a_lone_straight_crack_fixes_one_direction_and_proves_no_growth(tmp_path):
    earlier = flown(tmp_path, 2024, [np.array([1 + 2j, 4 + 2j])])
    trend = trend_of(earlier, flown(tmp_path, 2025, [np.array([1 + 2j, 4.6 + 2j])], shift=0.3 + 0.2j))
    assert_change(trend, unchanged=3, unconfirmed=0.6)
    assert reasons(trend) == {"alignment"}
    assert trend.surveys["shift_north_m"][1] == pytest.approx(-0.2, abs=0.005)
    assert len(trend.tracks) == 1
    assert trend.summary().growth_m_per_year is None
    assert "could not be aligned" in trend.summary().as_text()


@pytest.mark.parametrize(("slid", "expected"), [(0, {"grown": 0.6}), (-0.9, {"unconfirmed": 0.6})])
def test_a_straight_crack_that_lies_just_where_it_did_proves_the_georeferencing(tmp_path, slid, expected):
    earlier = flown(tmp_path, 2024, [np.array([1 + 2j, 4 + 2j])])
    trend = trend_of(earlier, flown(tmp_path, 2025, [np.array([1 + 2j, 4.6 + 2j])], shift=slid))
    assert_change(trend, unchanged=3, **expected)


def test_straight_cracks_far_apart_fix_the_position_together():
    before = np.array([[3 + 1j, 3 + 4j], [12 + 2j, 18 + 2j], [27 + 1j, 27 + 4j]])
    after = before + np.array([[0, 0], [0, 2], [0, 0]])
    error = georeferencing_error(30, 0.5 + 0.2j, 1, 0)
    found = register(crack_set(after, 30, error), crack_set(before, 30))
    assert found.is_constrained
    assert np.abs(found.warp(error(after.ravel())) - after.ravel()).max() < 0.005


def test_a_lone_wandering_crack_fixes_both(tmp_path):
    longer = np.append(OLD[0], crack(OLD[0][-1], 4 + 0.8j, 5)[1:])
    trend = trend_of(flown(tmp_path, 2024, OLD[:1]), flown(tmp_path, 2025, [longer], shift=0.3 + 0.2j))
    assert_change(trend, grown=length(longer) - length(OLD[0]))


@pytest.mark.parametrize(("before", "after"), [([], OLD), (OLD, []), ([], []), (OLD[:1], [FRESH])])
def test_with_nothing_to_align_on_no_change_is_claimed(tmp_path, before, after):
    trend = trend_of(flown(tmp_path, 2024, before), flown(tmp_path, 2025, after))
    assert_change(trend, unconfirmed=length(*before, *after))
    assert trend.surveys["aligned"].tolist() == [True, False]
    assert "No change is claimed" in trend.summary().as_text()


def test_surveys_after_a_sound_one_are_still_compared_with_each_other(tmp_path):
    surveys = (
        flown(tmp_path, 2023, []),
        flown(tmp_path, 2024, OLD),
        flown(tmp_path, 2025, [*OLD, FRESH], shift=1j),
    )
    assert_change(trend_of(*surveys), new=length(FRESH), unchanged=length(*OLD))


@pytest.mark.parametrize(("shift", "is_constrained"), [(0.02, True), (0.6, False)])
def test_a_repeating_pattern_is_trusted_only_where_it_was_expected(shift, is_constrained):
    joints = np.array([[x + 1j, x + 6j] for x in np.arange(-30, 60, 1.5)] + [[-30 + 3j, 60 + 3j]])
    seen = np.append(joints[22:30], [[2 + 3j, 15 + 3j]], axis=0)
    found = register(crack_set(seen, 16, lambda places: places + shift), crack_set(joints, 16))
    assert found.is_constrained == is_constrained
