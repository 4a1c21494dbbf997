import numpy as np
import pytest

from crackgis.graph import centreline_pixels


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
