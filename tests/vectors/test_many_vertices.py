"""Outlines traced from imagery, with teeth finer than a pixel."""

import numpy as np
import pytest
import shapely
from pytest import approx

import crackgis
from tests.condition.drawing import line, write_features, write_mask

VERTICES = 30_000
JITTER = np.random.default_rng(0).uniform(-0.02, 0.02, VERTICES)
TURNS = np.linspace(0, 2 * np.pi, VERTICES, endpoint=False)
DISC = shapely.Polygon(3 + (2 + JITTER[:, None]) * np.column_stack([np.cos(TURNS), np.sin(TURNS)]))
ROAD = shapely.LineString(np.column_stack([np.linspace(-1, 7, VERTICES), 3 + JITTER]))


@pytest.mark.parametrize(
    ("option", "shape", "area_m2", "length_m"),
    [("--aoi", DISC, 4 * np.pi, 4), ("--sections", DISC, 4 * np.pi, 4), ("--roads", ROAD, 24, 5)],
    ids=["aoi", "sections", "roads"],
)
def test_a_ragged_shape_measures_as_a_smooth_one(tmp_path, cli, option, shape, area_m2, length_m):
    mask = write_mask(tmp_path / "mask.tif", (6, 6), {20: [line((0.5, 3), (5.5, 3))]})
    shapes = write_features(tmp_path / "ragged.gpkg", [shape], width_m=[4])
    cli("vectorize", mask, "--out", tmp_path / "out.gpkg", option, shapes)
    survey = crackgis.open_survey(tmp_path / "out.gpkg")
    pavement = survey.sections[survey.sections["is_pavement"]]
    assert pavement[["observed_m2", "length_m"]].sum().tolist() == approx([area_m2, length_m], rel=0.02)
    assert shapely.get_num_geometries(survey.footprint.geometry[0]) < 50
