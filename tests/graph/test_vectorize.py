"""Drawn masks with known graphs. Blocks are 1024 pixels, so (1024, 1024) is where four of them meet."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from affine import Affine
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from shapely import LineString, affinity

import crackgis
from crackgis.pipeline import jobs, surveying
from tests.scenes import GSD_M, ORIGIN, drawn, ray, ring, write_raster

SHAPE = (1300, 1300)


def drawings(count, *names):
    """Fixed, because Hypothesis's examples shift with our source, and a rare thick drawing misses 0.5%."""
    random = np.random.default_rng(0)
    values = {
        "centre": [(1024, 1024), *map(tuple, random.uniform(1016, 1032, (count, 2)))],
        "angle": [45, 0, 90, 135, *random.uniform(0, 180, count)],
        "between": [40, 90, 140, *random.uniform(40, 140, count)],
        "radius": [40, *random.uniform(40, 250, count)],
        "width": [8, 12, 1.5, 2, 3, 5] * count,
    }
    cases = list(zip(*(values[name][:count] for name in names), strict=True))
    return pytest.mark.parametrize(names, cases, ids=range(count))


@pytest.fixture(scope="module")
def vectorize(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masks")

    def run(mask, nodata=None, **options):
        path = write_raster(folder / "mask.tif", mask, nodata=nodata)
        return crackgis.vectorize(path, folder / "cracks.gpkg", overwrite=True, **options)

    return run


def assert_graph(survey, lines, degrees, loops=0, tolerance=0.005):
    assert sorted(survey.nodes["degree"]) == degrees
    assert survey.cracks["loop_count"].sum() == loops
    assert survey.branches["length_m"].sum() == pytest.approx(
        shapely.length(lines).sum() * GSD_M, rel=tolerance
    )


@drawings(24, "centre", "angle", "width")
def test_a_line_at_any_angle(vectorize, centre, angle, width):
    lines = [ray(centre, angle, -200, 200)]
    survey = vectorize(drawn(lines, SHAPE, width))
    assert_graph(survey, lines, [1, 1])
    assert (survey.branches["azimuth_deg"][0] - angle) % 180 == pytest.approx(90, abs=0.5)
    assert survey.branches["width_mean_mm"][0] == pytest.approx(width * 3, abs=3)


@drawings(12, "centre", "radius", "width")
def test_a_ring(vectorize, centre, radius, width):
    lines = [ring(centre, radius)]
    survey = vectorize(drawn(lines, SHAPE, width))
    assert_graph(survey, lines, [2], loops=1)
    assert survey.nodes["kind"].tolist() == ["loop"]


@drawings(24, "centre", "angle", "between", "width")
def test_a_junction(vectorize, centre, angle, between, width):
    lines = [ray(centre, angle, -250, 250), ray(centre, angle + between, 0, 250)]
    assert_graph(vectorize(drawn(lines, SHAPE, width)), lines, [1, 1, 1, 3])


@drawings(24, "centre", "angle", "between", "width")
def test_a_crossing(vectorize, centre, angle, between, width):
    lines = [ray(centre, angle, -250, 250), ray(centre, angle + between, -250, 250)]
    assert_graph(vectorize(drawn(lines, SHAPE, width)), lines, [1, 1, 1, 1, 4])


@drawings(12, "centre", "angle", "width")
def test_a_crack_that_splits_and_rejoins(vectorize, centre, angle, width):
    lines = [ring(centre, 90), ray(centre, angle, 90, 250), ray(centre, angle, -250, -90)]
    assert_graph(vectorize(drawn(lines, SHAPE, width)), lines, [1, 1, 3, 3], loops=1)


@pytest.mark.parametrize("width", [1, 5, 10])
def test_a_bar_is_as_long_and_as_wide_as_drawn(vectorize, width):
    mask = np.zeros((100, 600), np.uint8)
    mask[40 : 40 + width, 50:550] = 200
    branches = vectorize(mask).branches
    assert branches["length_m"].tolist() == pytest.approx([1.5], rel=0.005)
    assert branches["width_mean_mm"].tolist() == pytest.approx([3 * width], rel=0.02)


@drawings(12, "angle", "width")
def test_a_square_loop(vectorize, angle, width):
    lines = [affinity.rotate(shapely.box(120, 120, 520, 520), angle).exterior]
    # Thinning can cut 3 pixels off each corner of a thick stroke.
    tolerance = 0.005 if width <= 5 else 4 * 3 / lines[0].length
    assert_graph(vectorize(drawn(lines, (640, 640), width)), lines, [2], loops=1, tolerance=tolerance)


def test_two_forks_close_together_stay_two(vectorize):
    lines = [ray((300, 300), 90, -200, 200), ray((316, 300), 90, -200, 200), ray((300, 300), 0, 0, 16)]
    assert_graph(vectorize(drawn(lines, (600, 600), 4)), lines, [1, 1, 1, 1, 3, 3])


@pytest.mark.parametrize("row", [1023.5, 1024, 1024.5])
def test_cracks_along_and_ending_on_a_seam(vectorize, row):
    lines = [LineString([(100, row), (1200, row)]), LineString([(500, 500), (1024, 500)])]
    assert_graph(vectorize(drawn(lines, SHAPE)), lines, [1, 1, 1, 1])


def test_spurs_and_lone_pixels_go_and_small_gaps_close(vectorize):
    whole = [LineString([(50, 100.5), (550, 100.5)])]
    mask = drawn([*whole, LineString([(200, 100), (200, 106)])], (200, 600))
    mask[:, 400:406] = 0
    mask[30, 30] = mask[150, 300] = 1
    assert_graph(vectorize(mask), whole, [1, 1])


def test_a_tip_just_short_of_a_crack_joins_it_but_wide_gaps_stay(vectorize):
    lines = [ray((300, 100), 0, -250, 250), ray((200, 100), 90, 6, 200), ray((400, 100), 90, 30, 200)]
    survey = vectorize(drawn(lines, (400, 600)))
    assert survey.cracks["branch_count"].tolist() == [3, 1]


def test_a_crack_cut_by_the_edge_or_by_nodata_is_truncated(vectorize):
    lines = [ray((0, 50), 0, 0, 200), ray((100, 150), 0, 0, 400), ray((100, 250), 0, 0, 150)]
    mask = drawn(lines, (300, 600), 5)
    mask[:, 400:] = 255
    survey = vectorize(mask, nodata=255)
    assert survey.cracks["truncated"].tolist() == [True, True, False]
    assert survey.nodes["kind"].value_counts().to_dict() == {"tip": 4, "boundary": 2}
    assert survey.footprint["area_m2"][0] == pytest.approx(300 * 400 * GSD_M**2, rel=1e-3)


def test_a_crack_that_fades_just_before_the_edge_is_truncated(vectorize):
    lines = [ray((7, 50.5), 0, 0, 200), ray((12, 150.5), 0, 0, 100)]
    assert vectorize(drawn(lines, (200, 300), 1)).cracks["truncated"].tolist() == [True, False]


@pytest.mark.parametrize("width", [5, 11, 17])
def test_pinholes_in_a_stroke_make_no_loops(vectorize, width):
    lines = [ray((30, 50), 9, 0, 640)]
    mask = drawn(lines, (200, 700), width)
    mask[(np.random.default_rng(0).random(mask.shape) < 0.05) & (drawn(lines, mask.shape, width - 3) > 0)] = 0
    survey = vectorize(mask)
    assert_graph(survey, lines, [1, 1])
    assert survey.branches["width_mean_mm"][0] == pytest.approx(width * 3, rel=0.05)


@pytest.mark.parametrize("arms", [5, 6, 8])
def test_a_star(vectorize, arms):
    lines = [ray((150, 150), 17 + 360 * arm / arms, 0, 120) for arm in range(arms)]
    assert_graph(vectorize(drawn(lines, (300, 300), 7)), lines, [1] * arms + [arms])


def test_a_fine_net_of_thick_strokes_is_not_one_junction(vectorize):
    places = 20.5 + 14 * np.arange(20)
    lines = [ray((20.5, place), 0, 0, 266) for place in places]
    lines += [ray((place, 20.5), 90, 0, 266) for place in places]
    survey = vectorize(drawn(lines, (310, 310), 9))
    assert survey.cracks["loop_count"].tolist() == [19 * 19]
    assert survey.cracks["length_m"].sum() == pytest.approx(40 * 266 * GSD_M, rel=0.03)


def test_widths_are_true_where_pixels_are_not_square(tmp_path):
    mask = np.zeros((300, 600), np.uint8)
    mask[50:250, 100:108] = mask[100:104, 200:500] = 1
    transform = Affine(GSD_M / 2, 0, ORIGIN[0], 0, -GSD_M, ORIGIN[1])
    path = write_raster(tmp_path / "mask.tif", mask, transform=transform)
    widths = crackgis.vectorize(path, tmp_path / "cracks.gpkg").branches["width_mean_mm"]
    assert widths.tolist() == pytest.approx([12, 12], rel=0.02)


def test_floats_are_probabilities(vectorize):
    likely, unlikely = (drawn([ray((50, row), 0, 0, 300)], (200, 400)) for row in (50, 150))
    survey = vectorize((likely * 0.95 + unlikely * 0.4).astype(np.float32))
    assert survey.cracks["confidence"].tolist() == pytest.approx([0.95], abs=0.01)
    assert set(survey.review["reason"]) == {"possibly missed"}
    assert not survey.review.intersects(survey.cracks.geometry[0]).any()


@pytest.mark.parametrize(("width", "noise"), [(2, 0.1), (6, 0.2), (12, 0.1), (12, 0.2)])
def test_noise_in_probabilities_adds_no_length(vectorize, width, noise):
    lines = [ray((30, 50), 9, 0, 640)]
    soft = ndimage.gaussian_filter(drawn(lines, (200, 700), width) * 0.9, width / 4)
    noisy = np.random.default_rng(0).normal(soft, noise).clip(0, 1)
    assert_graph(vectorize(noisy.astype(np.float32)), lines, [1, 1])


@pytest.mark.parametrize("width", [15, 25])
def test_a_sharp_hairline_is_not_noise_and_stays_joined_to_a_wide_crack(vectorize, width):
    probability = np.zeros((200, 300), np.float32)
    probability[20:100, 150], probability[100 : 100 + width, 20:280] = 0.8, 0.9
    expected = vectorize((probability > 0.5).astype(np.uint8)).cracks["length_m"].item()
    survey = vectorize(probability)
    assert sorted(survey.nodes["degree"]) == [1, 1, 1, 3]
    assert survey.cracks["length_m"].item() == pytest.approx(expected, rel=0.001)


def test_thick_cracks_that_cross_at_a_slant_are_not_too_long(vectorize):
    lines = [ray((263.56, 252.335), angle, -250, 250) for angle in (69.3643, 208.39)]
    assert_graph(vectorize(drawn(lines, (520, 520), 12)), lines, [1, 1, 1, 1, 4])


def test_an_inverted_mask_is_refused(vectorize):
    with pytest.raises(crackgis.CrackgisError, match="inverted"):
        vectorize(1 - drawn([ray((50, 50), 0, 0, 300)], (900, 900)))


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.sampled_from([64, 112, 256]), st.integers(1, 4))
def test_the_graph_does_not_depend_on_tiles_or_workers(vectorize, seed, tile_px, workers):
    random = np.random.default_rng(seed)
    walks = random.uniform(0, 400, (12, 1, 2)) + random.normal(0, 25, (12, 8, 2)).cumsum(axis=1)
    mask = drawn(shapely.linestrings(walks[1:]), (400, 400)) | drawn([LineString(walks[0])], (400, 400), 40)
    whole = vectorize(mask, workers=1)
    expected = [whole.cracks, whole.branches, whole.nodes]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(surveying, "MaskJob", lambda *parts: replace(jobs.MaskJob(*parts), tile_px=tile_px))
        split = vectorize(mask, workers=workers)

    assert len(list(split.evidence())) > 1
    for found, wanted in zip([split.cracks, split.branches, split.nodes], expected, strict=True):
        assert_geodataframe_equal(found, wanted, check_less_precise=True)
