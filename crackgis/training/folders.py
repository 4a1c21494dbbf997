"""Reading labelled photographs from a folder of `images/` and `masks/`."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from crackgis.errors import CrackgisError
from crackgis.training.samples import BACKGROUND, CRACK, UNLABELLED, Sample

_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
_LARGEST_CLASS_NUMBER = 32


def read_folder(folder: Path) -> list[Sample]:
    """Each image with the mask of the same name, in order of name."""
    images, masks = _pictures(folder / "images"), _pictures(folder / "masks")
    if unpaired := sorted(images.keys() - masks.keys()):
        raise CrackgisError(
            f"{images[unpaired[0]]} has no mask of the same name in {folder / 'masks'}. "
            "Add one, all black if there is no crack."
        )
    values = {name: _mask_values(masks[name]) for name in images}
    used = {int(value) for mask in values.values() for value in np.flatnonzero(np.bincount(mask.ravel()))}
    samples = []
    for name, path in images.items():
        image, mask = _decoded(path, cv2.IMREAD_COLOR_RGB), values.pop(name)
        if mask.shape != image.shape[:2]:
            raise CrackgisError(
                f"{masks[name]} is {mask.shape[1]} x {mask.shape[0]} px, and its image is "
                f"{image.shape[1]} x {image.shape[0]}. Make them the same size."
            )
        is_three_valued = used == {BACKGROUND, CRACK, UNLABELLED}
        samples.append(Sample(name, image, (mask if is_three_valued else _crack(mask)).astype(np.uint8)))
    if np.mean([sample.crack.mean() for sample in samples]) > 0.5:
        raise CrackgisError(f"The masks in {folder} are mostly crack. Draw cracks white on black.")
    return samples


def _pictures(folder: Path) -> dict[str, Path]:
    paths = [
        path
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".")
    ]
    if not paths:
        raise CrackgisError(
            f"There are no pictures in {folder}. A data set is a folder of images/ and masks/."
        )
    name, count = Counter(path.stem for path in paths).most_common(1)[0]
    if count > 1:
        raise CrackgisError(f"{folder} holds {count} pictures named {name}. Keep one.")
    return {path.stem: path for path in paths}


def _decoded(path: Path, flags: int) -> np.ndarray:
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except (OSError, cv2.error):
        picture = None
    if picture is None:
        raise CrackgisError(f"Cannot read {path} as a picture. Replace it or remove it.")
    return picture


def _mask_values(path: Path) -> np.ndarray:
    """The brightest channel, so that cracks may be drawn in any colour."""
    values = np.maximum.reduce(cv2.split(_decoded(path, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)))
    return values if values.dtype.kind == "u" else (values >= 0.5).astype(np.uint8)


def _crack(mask: np.ndarray) -> np.ndarray:
    """Small values are class numbers. Larger ones are ink, whose soft or JPEG edges are cut at a half."""
    return mask > (0 if mask.max() <= _LARGEST_CLASS_NUMBER else mask.max() / 2)
