import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from crackgis.geometry import containing_polygon, ranges, shares_within, weighted_means
from crackgis.graph.bridging import facing_pairs

SQUARES = shapely.box([0, 2], 0, [2, 4], 2)


def test_lines_and_polygons_are_shared_out_by_length_and_by_area():
    shapes = shapely.from_wkt(
        [
            "LINESTRING (0.5 1, 1.5 1)",
            "LINESTRING (1 1, 5 1)",
            "POLYGON ((1 0, 3 0, 1 2, 1 0))",
            "LINESTRING (3 4, 6 1)",
        ]
    )
    table = np.zeros((2, 4))
    polygon, shape, share = shares_within(SQUARES, shapes)
    table[polygon, shape] = share
    assert_allclose(table, [[1, 0.25, 0.75, 0], [0, 0.5, 0.25, 0]])
    assert len(share) == 5


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(0, 20))
def test_the_shares_of_a_line_in_a_tiling_add_up_to_one(seed, count):
    lines = shapely.linestrings(np.random.default_rng(seed).uniform(0, (4, 2), (count, 5, 2)))
    _, line, share = shares_within(SQUARES, lines)
    assert_allclose(np.bincount(line, share, count), np.ones(count))


def test_a_point_belongs_to_the_first_polygon_that_contains_it():
    polygons = np.append(SQUARES, shapely.box(1, 0, 5, 2))
    assert containing_polygon(polygons, np.array([1.5, 3, 4.5, 6]) + 1j).tolist() == [0, 1, 2, -1]


def test_means_are_weighted_by_length_and_skip_what_was_not_measured():
    means = weighted_means([2, 6, np.nan, np.nan, 5], [3, 1, 10, 1, 2], [0, 0, 0, 1, 3], 5)
    assert_allclose(means, [3, np.nan, np.nan, 5, np.nan])


def test_ranges_go_either_way_and_may_be_empty():
    starts, sizes = np.array([5, 0, 9]), np.array([2, 0, 3])
    assert ranges(starts, sizes).tolist() == [5, 6, 9, 10, 11]
    assert ranges(starts, sizes, np.array([1, 1, -1])).tolist() == [5, 6, 9, 8, 7]


@pytest.mark.parametrize(
    ("degrees", "reach", "is_facing"), [(25, 1.1, True), (35, 1.1, False), (0, np.array([2, 0.9]), False)]
)
def test_tips_face_each_other_within_an_angle_and_both_their_reaches(degrees, reach, is_facing):
    headings = np.array([1, -np.exp(1j * np.radians(degrees))])
    assert facing_pairs(np.array([0j, 1]), headings, reach, 30).tolist() == [[0, 1]] * is_facing
