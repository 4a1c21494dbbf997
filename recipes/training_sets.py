"""Lay out the sets that the shipped models learn from, each with class masks and a `classes.json`."""

import json
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np

from crackgis.models import Model, Predictor, start_predictor
from crackgis.training.samples import BACKGROUND, CRACK, UNLABELLED
from crackgis.training.whole_images import predict_whole

SEALED = 3
CLASSES = {"crack": [CRACK], "sealed": [SEALED], "unlabelled": [UNLABELLED]}

CRACK_SETS = (
    "uav_crackx",
    "crack500",
    "crack500_whole",
    "sut_crack",
    "crackmap",
    "cracksc",
    "hea12d",
    "volker",
    "crack_free_walls",
    "crack_free_ground",
)
"""These show next to no sealant, so they also label its absence."""

_PAVESEG_POTHOLE, _PAVESEG_ALLIGATOR = 2, 5
_CRACK_BOXES = {"alligator", "block", "longitudinal", "transverse"}
_SHADED_SHARE = 0.25
_FAINT, _LIKELY, _SURE = 0.08 * 255, 0.3 * 255, 0.6 * 255

Labeller = Callable[[Path, np.ndarray], np.ndarray]


def lay_out_labelled(data: Path, folder: Path) -> None:
    """The sets that people labelled."""
    for split in ("train", "val"):
        for name in CRACK_SETS:
            _write(folder / name / split, _photos(data / "data" / name / split), _crack_labels)
        _write(folder / "paveseg" / split, _photos(data / "distress" / "paveseg" / split), _paveseg_labels)


def lay_out_model_labelled(data: Path, folder: Path, model: Model) -> None:
    """The sets whose labels a model completes. The `van` frames at odd places stay out, to score on."""
    predict = start_predictor(model, "cpu")
    tiles = _photos(data / "data" / "uav_crackx" / "train")
    shaded = [path for path in tiles if _shade(_image(path)).mean() > _SHADED_SHARE]
    van = data / "distress" / "van"
    boxes = {Path(name).stem: rows for name, rows in json.loads((van / "boxes.json").read_bytes()).items()}

    def in_shade(path: Path, image: np.ndarray) -> np.ndarray:
        """The labellers left out many cracks in shade, which would teach a model to leave them out too."""
        labels = _crack_labels(path, image)
        doubted = _shade(image) & ~_near(labels == CRACK, 8)
        return np.where(doubted, _model_labels(_probability(predict, model, image), _SURE), labels)

    def in_boxes(path: Path, image: np.ndarray) -> np.ndarray:
        """A line counts as crack only inside a box that people drew round one."""
        labels = _model_labels(_probability(predict, model, image), _LIKELY)
        boxed, repaired = np.zeros((2, *labels.shape), bool)
        for kind, left, top, right, bottom in boxes[path.stem]:
            (boxed if kind in _CRACK_BOXES else repaired)[top:bottom, left:right] = True
        labels[~boxed & (labels == CRACK)] = UNLABELLED
        labels[~_near(boxed, 30)] = BACKGROUND
        labels[repaired] = UNLABELLED
        return labels

    _write(folder / "uav_sunlit" / "train", sorted(set(tiles) - set(shaded)), _crack_labels)
    _write(folder / "uav_shaded" / "train", shaded, in_shade)
    _write(folder / "van" / "train", _photos(van)[::2], in_boxes)


def _write(folder: Path, photos: Iterable[Path], labeller: Labeller) -> None:
    if (folder / "classes.json").exists():
        return
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for path in photos:
        shutil.copyfile(path, folder / "images" / path.name)
        cv2.imwrite(folder / "masks" / f"{path.stem}.png", labeller(path, _image(path)))
    (folder / "classes.json").write_text(json.dumps(CLASSES))


def _photos(folder: Path) -> list[Path]:
    return sorted((folder / "images").iterdir())


def _image(path: Path) -> np.ndarray:
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB)


def _mask(photo: Path) -> np.ndarray:
    return cv2.imread(photo.parents[1] / "masks" / f"{photo.stem}.png", cv2.IMREAD_GRAYSCALE)


def _crack_labels(path: Path, image: np.ndarray) -> np.ndarray:
    return (_mask(path) > 127).astype(np.uint8)


def _paveseg_labels(path: Path, image: np.ndarray) -> np.ndarray:
    """The single cracks inside an alligator area or a pothole are not drawn."""
    classes = _mask(path)
    classes[np.isin(classes, (_PAVESEG_POTHOLE, _PAVESEG_ALLIGATOR))] = UNLABELLED
    return classes


def _shade(image: np.ndarray) -> np.ndarray:
    """This road is warm in the sun, and blue under the sky alone."""
    red, _, blue = cv2.split(cv2.blur(image, (15, 15)))
    return blue > red


def _probability(predict: Predictor, model: Model, image: np.ndarray) -> np.ndarray:
    """The higher of the mask and the skeleton, averaged over several turns and sizes."""
    views = []
    for turns, scale in enumerate((1, 0.75, 1, 1.4)):
        view = cv2.resize(np.rot90(image, turns), None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        maps = predict_whole(predict, model.spec, view)
        upright = np.rot90(np.dstack([maps["mask"], maps["skeleton"]]), -turns)
        views.append(cv2.resize(upright, image.shape[1::-1]))
    return np.mean(views, axis=0).max(axis=2)


def _model_labels(probability: np.ndarray, enough: float) -> np.ndarray:
    """Crack where a likely line reaches `enough`, and unlabelled round any fainter one."""
    _, lines = cv2.connectedComponents((probability > _LIKELY).view(np.uint8))
    is_long = np.bincount(lines.ravel()) > 60
    crack = np.isin(lines, lines[probability > enough]) & is_long[lines]
    return np.select([crack, _near(probability > _FAINT, 3) & ~_near(crack, 4)], [CRACK, UNLABELLED]).astype(
        np.uint8
    )


def _near(pixels: np.ndarray, radius: int) -> np.ndarray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    return cv2.dilate(pixels.view(np.uint8), disc) > 0
