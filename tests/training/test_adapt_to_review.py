import shutil
import sqlite3
from contextlib import closing

import cv2
import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely

import crackgis
from crackgis.geometry import transformed
from crackgis.models import load_model
from crackgis.store.evidence import encode_appearance
from crackgis.training.reviewed import read_review
from crackgis.training.samples import BACKGROUND, CRACK
from tests.scenes import CRS, SAMPLES, drawn, grid, write_raster

GSD_RANGE = (1.5, 6.0)
SHAPE = (768, 768)
# Wavy cracks, and the straight lines that two clicks would make of them.
ROWS = [96, 224, 352, 480]
XS = np.arange(100, 661, 2)
CRACKS = [
    shapely.LineString(np.column_stack([XS, row + 4 * np.sin((XS - 100) * np.pi / 70)])) for row in ROWS
]
CLICKED = [shapely.LineString([(100, row), (660, row)]) for row in ROWS]
BLANKS = [shapely.box(100, 600, 160, 640), shapely.box(400, 600, 460, 640)]


def add(path, layer, shapes, **fields):
    table = gpd.GeoDataFrame(fields, geometry=[transformed(shape, grid()) for shape in shapes], crs=CRS)
    pyogrio.write_dataframe(table, path, layer=layer, append=True)


def on_the_raster(dataset, label):
    """Where a data set has a label, and how many times each pixel does."""
    counts = np.zeros(np.add(SHAPE, 512), int)
    for sample in dataset.samples:
        row, column = (int(part) + 256 - 64 for part in sample.name.split("_"))
        counts[row : row + 320, column : column + 320] += sample.labels == label
    return counts[256:-256, 256:-256]


@pytest.fixture(scope="module")
def missed(tmp_path_factory):
    """A survey that found nothing in a raster of four cracks, and has no places."""
    folder = tmp_path_factory.mktemp("missed")
    grey = np.random.default_rng(0).normal(150, 4, SHAPE)
    raster = write_raster(folder / "road.tif", np.dstack([grey.astype(np.uint8)] * 3))
    path = crackgis.process(raster, folder / "road.gpkg").path
    grey -= 100 * cv2.GaussianBlur(drawn(CRACKS, SHAPE).astype(float), (0, 0), 0.7)
    cracked = np.dstack([grey.astype(np.uint8)] * 3)
    write_raster(raster, cracked)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE evidence SET appearance = ?", [encode_appearance(cracked)])
        database.execute("DELETE FROM review")
        assert not database.execute("SELECT * FROM branches").fetchall()
    return path


@pytest.fixture
def survey(missed, tmp_path):
    return shutil.copy(missed, tmp_path)


@pytest.fixture
def review(survey):
    add(survey, "branches", CLICKED)
    places = [*BLANKS, shapely.box(600, 600, 660, 640)]
    add(survey, "review", places, review_id=[1, 2, 3], status=["rejected", "rejected", "open"])
    return read_review(survey, GSD_RANGE)


def test_only_reviewed_ground_is_labelled_and_only_once(review):
    labelled = sum(
        on_the_raster(dataset, label)
        for dataset in (review.training, review.held_out)
        for label in (BACKGROUND, CRACK)
    )
    expected = np.zeros(SHAPE, int)
    for row in ROWS:
        expected[row - 12 : row + 12, 100:660] = 1
    expected[600:640, 100:160] = expected[600:640, 400:460] = 1
    assert np.array_equal(labelled, expected)


def test_a_place_of_each_kind_is_held_out_whole(review):
    assert (review.training_places, review.held_out_places) == (4, 2)
    held_out = on_the_raster(review.held_out, BACKGROUND) + on_the_raster(review.held_out, CRACK)
    assert held_out.sum() == 24 * 560 + 40 * 60
    assert held_out[600:640].any()


def test_a_drawn_line_moves_onto_its_crack(review):
    labelled = on_the_raster(review.training, CRACK) > 0
    on_a_crack = drawn(CRACKS, SHAPE, width=5) > 0
    assert labelled.sum() > 3 * 560 * 2.5
    assert on_a_crack[labelled].mean() > 0.97
    assert on_a_crack[drawn(CLICKED, SHAPE) > 0].mean() < 0.6


def test_too_little_review_is_refused(cli, survey, tmp_path):
    pytest.importorskip("torch")
    add(survey, "branches", CLICKED[:3])
    assert "3 cracks are accepted or drawn" in cli.error("adapt", survey, "--out", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_a_moved_orthomosaic_can_be_named(survey, missed, tmp_path):
    add(survey, "branches", CLICKED)
    with closing(sqlite3.connect(survey)) as database, database:
        database.execute("UPDATE survey SET settings = json_set(settings, '$.inputs[0]', 'gone.tif')")
    with pytest.raises(crackgis.CrackgisError, match="--ortho"):
        read_review(survey, GSD_RANGE)
    assert read_review(survey, GSD_RANGE, [missed.with_name("road.tif")]).training_places == 3


def test_adapt_scores_both_models_on_other_places_and_leaves_the_survey_alone(cli, sample_survey, tmp_path):
    pytest.importorskip("torch")
    survey, out = tmp_path / "reviewed.gpkg", tmp_path / "site.safetensors"
    shutil.copy(sample_survey, survey)
    places = pyogrio.read_dataframe(survey, layer="review")
    truth = gpd.read_file(SAMPLES / "true_cracks_2025.geojson").to_crs(places.crs).union_all()
    places["status"] = np.where(places.intersection(truth).length > 0.02, "accepted", "rejected")
    places.loc[places["priority"] > 24, "status"] = "open"
    pyogrio.write_dataframe(places, survey, layer="review")
    content = survey.read_bytes()

    result = cli.json("adapt", survey, "--out", out, "--steps", 2)
    decided = (places["status"] != "open").sum()
    assert decided - 4 <= result["training_places"] + result["held_out_places"] <= decided
    assert result["held_out_places"] == pytest.approx(decided / 4, abs=1)
    # Two steps change little, and the labels follow the old model's own lines and faint evidence.
    assert result["before"]["centreline_recall"] > 0.3
    assert result["after"]["centreline_f1"] == pytest.approx(result["before"]["centreline_f1"], abs=0.2)
    history = load_model(out).spec.history[-1]
    assert (history["steps"], history["validation_scores"]) == (2, [])
    assert survey.read_bytes() == content
