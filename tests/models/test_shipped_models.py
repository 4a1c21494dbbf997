"""What the weights in the package have and have not learnt."""

from contextlib import closing

import cv2
import numpy as np
import pytest

import crackgis
from crackgis.extract.branches import centreline_pixels
from crackgis.models import load_model, start_predictor
from crackgis.models.model import SHIPPED
from crackgis.training.metrics import match_centrelines
from crackgis.training.targets import thinned
from tests.models.fixtures import cracked_photo

PHOTO, MASK = cracked_photo(3, (320, 480))
SOUND = np.vstack([PHOTO[:64]] * 5)
WIDE = cv2.dilate(MASK, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))) > 0


@pytest.fixture(scope="module")
def trace():
    model = load_model("fast")
    with closing(start_predictor(model, "cpu")) as predict:
        yield lambda image: centreline_pixels(
            predict(image.astype(np.uint8))["skeleton"],
            model.spec.skeleton_low,
            model.spec.skeleton_high,
            3.0,
        )


def test_shipped_weights_are_small_and_never_saw_the_research_sets():
    models = [load_model(name) for name in SHIPPED]
    assert sum(model.path.stat().st_size for model in models) < 20e6
    for model in models:
        names, splits = zip(*(name.split("/") for name in model.spec.training_sets), strict=True)
        assert not {"deepcrack", "cfd", "rissbilder"} & set(names)
        assert set(splits) == {"train"}


@pytest.mark.parametrize(
    "image",
    [PHOTO * 0.3, PHOTO * np.where(np.arange(480) < 240, 1, 0.2)[:, None], PHOTO * ~WIDE[..., None]],
    ids=["low light", "deep shadow", "wide and black"],
)
def test_fast_finds_a_synthetic_crack(trace, image):
    assert match_centrelines(trace(image), thinned(MASK > 0)).f1 > 0.95


@pytest.mark.parametrize("enlargement", [2, 3, 3.5])
def test_fast_finds_a_wide_crack_with_soft_edges(trace, enlargement):
    sharp = PHOTO * np.where(cv2.dilate(MASK, np.ones((3, 3), np.uint8)), 0.3, 1)[..., None]
    image, mask = (
        cv2.resize(picture, None, fx=enlargement, fy=enlargement, interpolation=cv2.INTER_CUBIC)
        for picture in (cv2.GaussianBlur(sharp, (0, 0), 1), MASK)
    )
    assert match_centrelines(trace(image.clip(0, 255)), thinned(mask > 127)).f1 > 0.9


@pytest.mark.parametrize(("tone", "width"), [(40, 2), (235, 40), (45, 90)], ids=["joint", "paint", "shadow"])
def test_fast_ignores_a_synthetic_straight_line(trace, tone, width):
    assert not trace(cv2.line(SOUND.copy(), (-50, 60), (530, 250), (tone,) * 3, width, cv2.LINE_AA)).any()


def test_fast_on_real_photographs(shared):
    names = ("uav_crackx/val", "hea12d/val", "crack_free_ground/val")
    road, highway, verge = crackgis.evaluate([shared / "data" / name for name in names]).sets.values()
    assert min(road.centreline_f1, highway.centreline_f1) > 0.82
    assert verge.false_px_per_megapixel <= 50
