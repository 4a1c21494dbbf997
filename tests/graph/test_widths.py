"""Widths of rendered cracks, whose truth is known. `pytest -s` prints the figures of docs/validation.md."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from skimage.morphology import skeletonize

from crackgis.extract.profiles import PROFILE_FIELDS, measure_profiles
from crackgis.extract.widths import Widths, branch_widths

SAMPLES = Path(__file__).parents[2] / "sample_surveys"
SIZE = 256
WIDTHS = np.array([1.5, 2, 2.5, 3, 4, 6, 8, 12])


@dataclass(frozen=True)
class Look:
    contrast: float = 0.6
    blur: float = 0.8
    texture: float = 0.06
    grain: float = 1.0
    quality: int = 85


PLAIN = Look()


def render(rng, width, look=PLAIN, beside=None):
    """An image of one wavy crack, with points and normals as rough as a model's.

    `width` may be a function of the distance along the crack, and `beside` scales the pavement's brightness
    by the signed distance from it.
    """
    turn = np.exp(1j * rng.uniform(0, np.pi))
    swing, pace, offset = rng.uniform(0, 8), 2 * np.pi / rng.uniform(60, 140), rng.uniform(-0.5, 0.5)
    fine = (np.arange(SIZE * 2, dtype=np.float32) + 0.5) / 2 - 0.5 - SIZE / 2
    place = (fine + 1j * fine[:, None]) / np.complex64(turn)
    phase = pace * place.real
    across = (place.imag - offset - swing * np.sin(phase)) / np.hypot(1, swing * pace * np.cos(phase))
    half = (width(place.real) if callable(width) else width) / 2
    scene = 1 - look.contrast * np.clip((half - np.abs(across)) * 2 + 0.5, 0, 1)
    scene = cv2.resize(scene * (beside(across) if beside else 1), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    stones = cv2.GaussianBlur(rng.normal(size=scene.shape), (0, 0), look.grain)
    scene = cv2.GaussianBlur(scene * (1 + look.texture * stones / stones.std()), (0, 0), look.blur)
    grey = np.clip(rng.uniform(100, 150) * scene + rng.normal(0, 2, scene.shape), 0, 255).astype(np.uint8)
    jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, look.quality])[1]

    along = np.arange(-94, 95, 4.0)
    astray = rng.normal(0, 1, along.shape).clip(-2.5, 2.5)
    points = (along + 1j * (offset + swing * np.sin(pace * along) + astray)) * turn + SIZE / 2 * (1 + 1j)
    heading = np.arctan(swing * pace * np.cos(pace * along)) + rng.normal(0, 0.1, along.shape)
    return cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), xy(points).round(), xy(1j * turn * np.exp(1j * heading))


def xy(values):
    return np.column_stack([values.real, values.imag])


def survey(cracks, gsd_mm=1.0):
    """The widths of (grey, points, normals) triples, as the branches of one survey."""
    profiles = [measure_profiles(*crack, gsd_mm=gsd_mm) for crack in cracks]
    branch = np.repeat(np.arange(len(profiles)), [len(rows) for rows in profiles])
    return branch_widths(np.concatenate(profiles), branch, len(profiles), gsd_mm)


def on_target(measured, true):
    return np.abs(measured - true) <= np.maximum(0.5, 0.15 * true)


@pytest.mark.parametrize(
    ("contrasts", "blurs", "least_alone"),
    [((0.4, 0.85), (0.5, 1.3), 0.93), ((0.4, 0.85), (1.3, 1.8), 0.7), ((0.25, 0.4), (0.5, 1.3), 0.45)],
    ids=["usual", "soft", "faint"],
)
def test_rendered_cracks_meet_the_target(contrasts, blurs, least_alone):
    rng = np.random.default_rng(7)
    alone, together = [], []
    for _ in range(30):
        ranges = (contrasts, blurs, (0.03, 0.12), (0.5, 1.8))
        look = Look(*(rng.uniform(*each) for each in ranges), quality=int(rng.integers(70, 96)))
        looks = [replace(look, contrast=look.contrast * rng.uniform(0.9, 1.1)) for _ in WIDTHS]
        cracks = [render(rng, width, each) for width, each in zip(WIDTHS, looks, strict=True)]
        alone.append(np.hstack([survey([crack]) for crack in cracks]))
        together.append(survey(cracks))
    for name, scenes, least in (("alone", alone, least_alone), ("together", together, 0.93)):
        widths = Widths(*np.stack(scenes, axis=1))
        hits = on_target(widths.mean_mm, WIDTHS)
        bounded = np.abs(widths.mean_mm - WIDTHS) <= widths.error_mm
        print(f"\n{name}: {hits.mean():.1%} on target, {bounded.mean():.1%} within the error")
        assert hits.mean() >= least
        assert hits[:, WIDTHS >= 6].all()
        assert bounded.mean() >= least


def test_a_clear_crack_is_resolved_in_millimetres_with_a_useful_error():
    widths = survey([render(np.random.default_rng(0), 4)], gsd_mm=3)
    assert widths.mean_mm[0] == pytest.approx(12, abs=0.9)
    assert 0.5 < widths.error_mm[0] < 2.5
    assert widths.resolved[0]


def test_a_large_surveys_widths_do_not_depend_on_the_order_of_its_cracks():
    rng = np.random.default_rng(0)
    cracks = [render(rng, rng.uniform(1.5, 5), Look(contrast=rng.uniform(0.3, 0.8))) for _ in range(200)]
    order = rng.permutation(len(cracks))
    shuffled = survey([cracks[index] for index in order])
    assert shuffled.mean_mm == pytest.approx(survey(cracks).mean_mm[order], rel=1e-4, nan_ok=True)


def test_a_hairline_is_not_resolved():
    rng = np.random.default_rng(0)
    widths = survey([render(rng, width, Look(texture=0.03)) for width in (0.6, 5)])
    assert widths.resolved.tolist() == [False, True]
    assert widths.mean_mm[0] == pytest.approx(0.6, abs=0.4)


@pytest.mark.parametrize("width", [14, 19, 25, 33, 42, 50])
def test_wide_cracks_are_measured(width):
    widths = survey([render(np.random.default_rng(width), width)])
    assert widths.mean_mm[0] == pytest.approx(width, rel=0.06)
    assert widths.resolved[0]


@pytest.mark.parametrize("width", [54, 58, 62, 70, 100])
def test_a_crack_too_wide_to_see_across_is_never_called_narrow(width):
    rng = np.random.default_rng(width)
    widths = survey([render(rng, width) for _ in range(6)])
    assert not (widths.resolved & (widths.mean_mm < 45)).any()


@pytest.mark.parametrize(
    "beside",
    [
        lambda across: np.where(across > 6, 0.45, 1),
        lambda across: np.where(across > 6, 1.6, 1),
        lambda across: np.where(np.abs(across - 8) < 1.5, 0.4, 1),
        lambda across: np.where(np.abs(across) > 20, 1.6, 1),
        lambda across: np.full_like(across, 0.4),
    ],
    ids=["shadow edge", "paint edge", "neighbour", "between painted lines", "in shadow"],
)
def test_surroundings_leave_the_width_alone(beside):
    rng = np.random.default_rng(1)
    true = np.array([2.5, 4, 6])
    assert on_target(survey([render(rng, width, beside=beside) for width in true]).mean_mm, true).all()


def test_the_maximum_follows_a_taper_and_ignores_a_blot():
    rng = np.random.default_rng(2)
    tapering = render(rng, lambda along: 6 + along / 30)
    blotted = render(rng, lambda along: np.where(np.abs(along) < 4, 14, 4))
    widths = survey([tapering, blotted])
    assert widths.mean_mm == pytest.approx([6, 4], abs=0.3)
    assert widths.max_mm == pytest.approx([8.7, 4], abs=0.6)


def test_oblong_pixels_give_the_ground_width():
    grey, points, normals = render(np.random.default_rng(3), 6)
    stretched = cv2.resize(grey, None, fx=2, fy=1, interpolation=cv2.INTER_CUBIC)
    widths = survey([(stretched, points * [2, 1] + [0.5, 0], normals * [2, 1])])
    assert widths.mean_mm[0] == pytest.approx(6, abs=0.3)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_nothing_to_measure_gives_no_width(level):
    grey, points, normals = render(np.random.default_rng(4), 4)
    blank, empty = (np.full_like(grey, level), points, normals), (grey, points[:0], normals[:0])
    widths = survey([blank, (grey, points, normals), empty])
    assert np.isnan(widths[:3]).tolist() == [[True, False, True]] * 3
    assert widths.resolved.tolist() == [False, True, False]


def test_a_survey_without_cracks_has_no_widths():
    widths = branch_widths(np.empty((0, PROFILE_FIELDS), np.float32), np.empty(0, int), 0, 3.0)
    assert [len(column) for column in widths] == [0] * 4


@given(seed=st.integers(0, 999), left=st.integers(0, 3000), top=st.integers(0, 300), skip=st.integers(0, 47))
def test_a_profile_depends_on_neither_the_block_nor_the_other_points(seed, left, top, skip):
    rng = np.random.default_rng(seed)
    grey, points, normals = render(rng, rng.uniform(1, 30))
    grey, points = np.pad(grey, 32, mode="edge"), points + 32
    moved = np.pad(grey, ((top, 0), (left, 0))), points[skip:] + np.array([left, top]), normals[skip:]
    expected = measure_profiles(grey, points, normals, gsd_mm=3)[skip:]
    np.testing.assert_allclose(measure_profiles(*moved, gsd_mm=3), expected, atol=1e-6)


@given(seed=st.integers(0, 999), count=st.integers(1, 40))
def test_any_image_gives_consistent_widths(seed, count):
    rng = np.random.default_rng(seed)
    grey = cv2.resize(rng.integers(0, 256, (rng.integers(2, 64),) * 2, np.uint8), (64, 64))
    normals = xy(np.exp(1j * rng.uniform(0, 7, 100)))
    profiles = measure_profiles(grey, rng.uniform(0, 64, (100, 2)), normals, gsd_mm=3)
    mean, widest, error, resolved = branch_widths(profiles, np.sort(rng.integers(0, count, 100)), count, 3)
    measured = np.isfinite(mean)
    assert ((mean > 0) & (widest >= mean) & (error > 0) == measured).all()
    assert not resolved[~measured].any()


def along_lines(path, lines):
    """The widths in a raster along lines of complex map positions."""
    with rasterio.open(path) as raster:
        grey = cv2.cvtColor(np.dstack(raster.read()), cv2.COLOR_RGB2GRAY)
        to_pixels, pixel_m = ~raster.transform, raster.res[0]
    cracks = []
    for line in lines:
        pixels = shapely.LineString(np.column_stack(to_pixels @ (line.real, line.imag)) - 0.5)
        points = shapely.get_coordinates(pixels.interpolate(np.arange(0, pixels.length))) @ [1, 1j]
        heading = np.gradient(gaussian_filter1d(points, 2, mode="nearest"))
        cracks.append((grey, xy(points[2::4]), xy(1j * heading / np.abs(heading))[2::4]))
    return survey(cracks, pixel_m * 1000)


@pytest.mark.parametrize("year", [2024, 2025, 2026])
def test_the_sample_surveys_show_their_true_widths(year):
    truth = geopandas.read_file(SAMPLES / f"true_cracks_{year}.geojson").query("length_m > 0.1")
    lines = [shapely.get_coordinates(line) @ [1, 1j] for line in truth.geometry]
    widths, true = along_lines(SAMPLES / f"road_{year}.tif", lines), truth.width_mean_mm.to_numpy()
    hits = on_target(widths.mean_mm / 3, true / 3).mean()
    bounded = (np.abs(widths.mean_mm - true) <= widths.error_mm).mean()
    print(f"\n{year}: {len(true)} lines, {hits:.1%} on target, {bounded:.1%} within the error")
    assert hits >= 0.85
    assert bounded >= 0.9


def labelled_lines(path):
    """The thinned labels between junctions, as complex map positions, and the middle of their frame."""
    with rasterio.open(path) as raster:
        thin, to_map = skeletonize(raster.read(1) == 1).astype(np.uint8), raster.transform
    thin[cv2.boxFilter(thin, -1, (3, 3), normalize=False) > 3] = 0
    lines = []
    for outline in cv2.findContours(thin, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        # The outline of a thin line runs there and back.
        tips = np.flatnonzero((np.roll(outline, 1, axis=0) == np.roll(outline, -1, axis=0)).all(axis=(1, 2)))
        if len(tips) == 2 and len(outline) >= 60:
            lines.append(np.column_stack(to_map @ (outline[tips[0] : tips[1], 0].T + 0.5)) @ [1, 1j])
    return lines, complex(*to_map @ (thin.shape[1] / 2, thin.shape[0] / 2))


@pytest.mark.parametrize(
    ("flight", "roads", "shift", "degrees"),
    [("6mm", (69, 71, 72, 73), 0.21 - 0.13j, 0.4), ("1.5mm", (69, 71), -0.35 + 0.42j, -0.3)],
)
def test_repeat_flights_agree_within_their_errors(shared, flight, roads, shift, degrees):
    for road in roads:
        folder = shared / "surveys" / f"road_{road}"
        lines, middle = labelled_lines(folder / "labels_3mm.tif")
        moved = [(line - middle) * np.exp(1j * np.radians(degrees)) + middle + shift for line in lines]
        first = along_lines(folder / "flight_3mm.tif", lines)
        second = along_lines(folder / f"flight_{flight}.tif", moved)
        both = np.isfinite(first.mean_mm + second.mean_mm)
        change = (second.mean_mm - first.mean_mm)[both]
        agreed = (np.abs(change) <= np.hypot(first.error_mm, second.error_mm)[both]).mean()
        print(f"\nroad {road}, {flight}: {both.sum()} lines, {np.median(change):+.1f} mm, {agreed:.0%} agree")
        assert both.sum() >= 15
        assert agreed >= 0.75
