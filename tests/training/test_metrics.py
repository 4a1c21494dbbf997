import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackgis.models import ModelSpec
from crackgis.training import metrics
from crackgis.training.samples import UNLABELLED, Sample
from crackgis.training.whole_images import predict_whole
from tests.models.fixtures import crack_maps


def line(row, start=0, stop=100):
    pixels = np.zeros((40, 100), bool)
    pixels[row, start:stop] = True
    return pixels


def test_overlap_scores():
    predicted, true = np.array([[1, 1, 1, 1, 0, 0, 0, 0, 0, 0], [1, 1, 1, 0, 1, 1, 0, 0, 0, 0]], bool)
    expected = {"dice": 6 / 9, "iou": 3 / 6, "precision": 3 / 4, "recall": 3 / 5, "mcc": 10 / math.sqrt(600)}
    assert metrics.overlap_scores(predicted, true) == pytest.approx(expected)


def test_a_centreline_matches_at_four_pixels_and_not_at_five():
    assert metrics.match_centrelines(line(14), line(10)).f1 == 1
    assert metrics.match_centrelines(line(15), line(10)).f1 == 0


def test_centreline_figures_are_pooled_over_pixels():
    half_found = metrics.match_centrelines(line(10, stop=46), line(10))
    all_false = metrics.match_centrelines(line(10, stop=4), line(10, stop=0))
    pooled = half_found + all_false
    assert (pooled.precision, pooled.recall, pooled.length_error) == (46 / 50, 50 / 100, -0.5)


def test_finding_nothing_scores_zero_and_having_nothing_to_find_is_undefined():
    nothing = line(0, stop=0)
    assert metrics.match_centrelines(nothing, line(10)).f1 == 0
    assert math.isnan(metrics.match_centrelines(nothing, nothing).f1)
    assert metrics.overlap_scores(nothing, line(10))["mcc"] == 0


def test_calibration_error():
    probabilities = np.repeat(np.uint8([51, 204]), [30, 10])
    happened = np.isin(np.arange(40), [0, 1, 2, *range(30, 40)])
    # 0.2 came true 3 times in 30, and 0.8 every time.
    assert metrics.calibration_error(metrics.reliability(probabilities, happened)) == pytest.approx(0.125)


def test_an_image_is_scored_only_where_it_is_labelled():
    labels = (line(9) | line(10) | line(11)).astype(np.uint8)
    labels[:, 60:] = UNLABELLED
    mask = line(10) | line(30, start=30)
    wrong = mask != (labels == 1)
    maps = crack_maps(*(np.uint8(255) * layer for layer in (mask, mask, wrong)))
    scores = metrics.Scores.of([metrics.score_image(Sample("a", np.zeros((40, 100, 3)), labels), maps, mask)])
    assert (scores.precision, scores.recall) == pytest.approx((60 / 90, 60 / 180))
    assert (scores.cl_dice, scores.centreline_f1) == pytest.approx((0.8, 0.8), abs=0.01)
    assert scores.false_px_per_megapixel == pytest.approx(30 / 2400 * 1e6)
    assert scores.ece == pytest.approx(150 / 2400)
    assert scores.uncertainty_correlation == pytest.approx(1)


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([16, 48]), st.sampled_from([0, 8, 32]))
def test_blocks_cover_every_pixel_of_any_image(height, width, tile, halo):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)

    def echo(block):
        assert max(block.shape[:2]) <= tile + 2 * halo
        return crack_maps(*np.moveaxis(block, -1, 0))

    assert np.array_equal(
        np.dstack([*predict_whole(echo, ModelSpec("fast", tile=tile, halo=halo), image).values()]), image
    )


def test_skel_dice_scores_the_head_the_branches_and_the_thinned_mask_each_on_its_own():
    labels, mask, skeleton, branches = np.zeros((4, 41, 100), np.uint8)
    labels[18:23], mask[19:24], skeleton[19:22], branches[20, :50] = 1, 255, 128, 1
    maps = crack_maps(mask, skeleton, mask)
    figures = metrics.score_image(Sample("a", np.zeros((41, 100, 3)), labels), maps, branches > 0).figures
    found = [figures[f"skel_dice{kind}"] for kind in ("", "_branches", "_thinned_mask")]
    assert found == pytest.approx([200 / 400, 100 / 150, 0])


def test_graph_figures_of_a_ladder_that_lost_a_rung_and_had_another_moved():
    def ladder(rungs):
        pixels = line(5) | line(35)
        pixels[5:35, rungs] = True
        return pixels

    true, predicted = ladder([15, 45, 80]), ladder([20, 57])
    sample = Sample("a", np.zeros((40, 100, 3)), true.astype(np.uint8))
    maps = crack_maps(*[255 * predicted.astype(np.uint8)] * 3)
    scores = metrics.Scores.of([metrics.score_image(sample, maps, predicted)])
    # Two of four junctions match two of six. There are 8 branches for 11, and one loop for two.
    assert scores.junction_f1 == pytest.approx(2 * 2 / (4 + 6))
    assert (scores.branch_count_error, scores.loop_count_error) == pytest.approx((8 / 11 - 1, -0.5))
