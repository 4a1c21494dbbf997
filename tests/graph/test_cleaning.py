import cv2
import numpy as np
import pytest

from crackgis.extract.branches import centreline_pixels
from crackgis.graph.cleaning import may_survive_cleaning


@pytest.mark.parametrize("gap", range(2, 12))
def test_a_bridge_does_not_depend_on_other_cracks(gap):
    drawn = []
    for far_length in (20, 21, 22):
        skeleton = np.zeros((120, 100), np.uint8)
        skeleton[5, :far_length] = skeleton[40, 10:90] = 255
        skeleton[40 + gap : 100, 50] = 128  # faint, so kept only if it is bridged
        drawn.append(centreline_pixels(skeleton, 0.4, 0.8, 3.2)[20:])  # a reach of just over 10 px
    assert all(np.array_equal(drawn[0], other) for other in drawn)
    assert drawn[0][60, 50] == (gap <= 10)


@pytest.mark.parametrize("gsd_mm", [1.5, 3.0, 10.0])
@pytest.mark.parametrize("seed", range(10))
def test_dropping_hopeless_specks_early_changes_no_crack(seed, gsd_mm):
    rng = np.random.default_rng(seed)
    skeleton = np.zeros((500, 600), np.uint8)
    for start in rng.integers(0, 600, (150, 2)):
        cv2.line(skeleton, start, start + rng.integers(-20, 21, 2), int(rng.choice([128, 255], p=[0.9, 0.1])))
    rows, columns = np.nonzero(skeleton)
    hopeless = ~may_survive_cleaning(rows, columns, skeleton[rows, columns] == 255, skeleton.shape, gsd_mm)
    fewer = skeleton.copy()
    fewer[rows[hopeless], columns[hopeless]] = 0
    assert hopeless.any()
    assert np.array_equal(*(centreline_pixels(image, 0.4, 0.8, gsd_mm) for image in (skeleton, fewer)))


def test_a_faint_speck_by_a_blocks_edge_stays_for_its_neighbour():
    rows, columns = np.array([5, 100, 100, 190]), np.array([100, 100, 290, 100])
    assert may_survive_cleaning(rows, columns, np.zeros(4, bool), (200, 300), 3.0).tolist() == [
        True,
        False,
        True,
        True,
    ]
