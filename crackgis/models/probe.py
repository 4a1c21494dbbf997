"""A small synthetic tile whose maps each model file holds, so that a runtime can be checked before use."""

import numpy as np

from crackgis.models.prediction import Predictor

_LARGEST_ERROR = 0.25
"""Of the maps' total. Eight bits and half precision stay well within it, and an empty map is far outside."""
_NEGLIGIBLE_LEVELS = 1


def probe_tile() -> np.ndarray:
    """A jagged, dark line on rough ground. Only integer arithmetic, so every machine draws the same."""
    rows, columns = np.indices((112, 112))
    ground = 115 + (rows * 7919 + columns * 104729 + rows * columns * 31) % 37
    is_crack = abs(rows - 40 - columns // 4 - abs(columns % 14 - 7)) < 2
    return np.dstack([np.where(is_crack, ground // 3, ground)] * 3).astype(np.uint8)


def check_answer(predict: Predictor, answer: np.ndarray | None) -> None:
    """A file in format 1 holds no answer, so then the runtime need only run."""
    maps = np.array(list(predict(probe_tile()).values()), float)
    if answer is None:
        return
    # Away from the edges, which each runtime pads in its own way.
    found, true = maps[:, :80, :80], answer[:, :80, :80]
    if np.abs(found - true).mean() > _LARGEST_ERROR * true.mean() + _NEGLIGIBLE_LEVELS:
        raise RuntimeError("it gave a wrong answer on a test tile")
