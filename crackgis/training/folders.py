"""Reading labelled photographs from a folder of `images/` and `masks/`."""

from collections import Counter
from pathlib import Path

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.training.classes import Classes, class_labels, read_classes
from crackgis.training.pictures import as_labels, mask_values, upright_photo
from crackgis.training.samples import CRACK, UNLABELLED, Sample

_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def read_folder(folder: Path) -> list[Sample]:
    """Each image with the mask of the same name, in order of name."""
    images, masks = _pictures(folder / "images"), _pictures(folder / "masks")
    if unpaired := sorted(images.keys() - masks.keys()):
        raise CrackgisError(
            f"{images[unpaired[0]]} has no mask of the same name in {folder / 'masks'}. "
            "Add one, all black if there is no crack."
        )
    values = {masks[name]: mask_values(masks[name]) for name in images}
    classes = read_classes(folder)
    if classes is None:
        values, classes = as_labels(values), {"crack": [CRACK], "unlabelled": [UNLABELLED]}
    samples = [_sample(path, masks[name], values.pop(masks[name]), classes) for name, path in images.items()]
    if np.mean([sample.crack.mean() for sample in samples]) > 0.5:
        raise CrackgisError(f"The masks in {folder} are mostly crack. Draw cracks white on black.")
    return samples


def _sample(photo: Path, mask: Path, values: np.ndarray, classes: Classes) -> Sample:
    names = {"crack", *classes} - {"unlabelled"}
    labels = {name: class_labels(values, classes, name) for name in sorted(names)}
    image, is_opaque = upright_photo(photo, mask, values.shape, any(map(np.any, labels.values())))
    for each in labels.values():
        each[~is_opaque] = UNLABELLED
    return Sample(photo.stem, image, labels.pop("crack"), areas=labels)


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
