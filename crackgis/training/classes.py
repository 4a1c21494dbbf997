"""A data set's `classes.json`, which says what the numbers in its masks mean."""

import json
from pathlib import Path

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.training.samples import UNLABELLED

Classes = dict[str, list[int]]
"""The mask values of each class that a set labels. `unlabelled` lists those that count for nothing."""


def read_classes(folder: Path) -> Classes | None:
    path = folder / "classes.json"
    if not path.exists():
        return None
    try:
        classes = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CrackgisError(f"Cannot read {path}: {error}.") from error
    if not isinstance(classes, dict) or not all(
        isinstance(values, list) and all(isinstance(value, int) for value in values)
        for values in classes.values()
    ):
        raise CrackgisError(
            f'{path} must list the values of each class, as in {{"crack": [1], "sealed": [3]}}.'
        )
    return classes


def class_labels(values: np.ndarray, classes: Classes, name: str) -> np.ndarray:
    """1 for the class, 0 for any other ground, and `UNLABELLED` everywhere if the set does not label it."""
    labels = np.isin(values, classes.get(name, [])).astype(np.uint8)
    labels[np.isin(values, classes.get("unlabelled", [])) | (name not in classes)] = UNLABELLED
    return labels
