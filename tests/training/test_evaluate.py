from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

import crackgis
from tests.models.fixtures import cracked_photo, write_photos


def test_evaluate_scores_and_saves(cli, tmp_path):
    photos = write_photos(tmp_path / "a&b", [0, 1], shape=(150, 203))
    outputs = [
        "--save",
        tmp_path / "masks",
        "--overlays",
        tmp_path / "seen",
        "--reliability",
        tmp_path / "r.svg",
    ]
    scores = cli.json("evaluate", photos, *outputs)["sets"]["a&b"]
    assert scores["centreline_f1"] > 0.95
    assert abs(scores["length_error"]) < 0.1

    dice = []
    for seed in (0, 1):
        saved, true = (
            cv2.imread(str(tmp_path / "masks" / f"photo0{seed}.png"), -1),
            cracked_photo(seed, (150, 203))[1],
        )
        assert set(np.unique(saved)) == {0, 255}
        dice.append(2 * np.count_nonzero(saved & true) / (np.count_nonzero(saved) + np.count_nonzero(true)))
    assert scores["dice"] == pytest.approx(np.mean(dice))
    assert cv2.imread(str(tmp_path / "seen" / "photo00.png")).shape == (150, 203, 3)
    assert "a&b" in ElementTree.parse(tmp_path / "r.svg").getroot().itertext()
    assert "already exists" in cli.error("evaluate", photos, *outputs)


def test_saving_never_replaces_labels_or_another_sets_pictures(tmp_path):
    first, second = write_photos(tmp_path / "first", [0]), write_photos(tmp_path / "second", [0])
    with pytest.raises(crackgis.CrackgisError, match="Choose another folder"):
        crackgis.evaluate(first, save=first / "masks", overwrite=True)
    with pytest.raises(crackgis.CrackgisError, match="one set at a time"):
        crackgis.evaluate([first, second], save=tmp_path / "out", overwrite=True)
