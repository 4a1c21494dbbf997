import numpy as np
import pandas as pd
import pytest
import shapely

from crackgis.condition.patterns.areas import find_patterns
from crackgis.geometry import Lines
from crackgis.standards.thresholds import D6433


@pytest.mark.parametrize("vertices", [2, 10_000])
def test_the_cracks_that_bound_a_pattern_belong_to_it_however_ragged_the_footprint(vertices):
    steps = np.arange(1, 3.01, 0.25)
    mesh = [[(x, 1), (x, 3)] for x in steps] + [[(1, y), (3, y)] for y in steps]
    shapes = shapely.linestrings([*mesh, [(4, 1), (4, 2.5)]])
    # The footprint's edge runs through the mesh's last row of cells.
    teeth = 2.9 + np.random.default_rng(0).uniform(-0.02, 0.02, vertices)
    footprint = shapely.Polygon([(5, 0), (0, 0), *zip(np.linspace(0, 5, vertices), teeth, strict=True)])
    lines = Lines.of(shapes)
    measures = {"width_mean_mm": 5.0, "width_error_mm": 1.0, "width_resolved": 1.0, "crack_m": 5.0}
    branches = pd.DataFrame({"length_m": lines.lengths} | measures)

    patterns, of_branch = find_patterns(lines, lines.chords(0.15), branches, footprint, D6433)

    assert patterns["distress"].tolist() == ["alligator"]
    assert shapely.get_num_coordinates(patterns["geometry"][0]) > vertices / 4
    assert of_branch.tolist() == [0] * 17 + [-1, -1]
