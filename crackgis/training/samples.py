"""Labelled images, in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from crackgis.models import Maps

BACKGROUND, CRACK, UNLABELLED = 0, 1, 255


@dataclass(frozen=True, eq=False)
class Sample:
    name: str
    image: np.ndarray
    """Height x width x 3, 8-bit RGB."""
    labels: np.ndarray
    """Height x width: `BACKGROUND`, `CRACK` or `UNLABELLED`, which counts for nothing."""
    gsd_mm: float | None = None
    teacher_maps: Maps | None = None
    """A teacher model's prediction, which training averages with the labels."""
    areas: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Labels of the same form for each further class that the image's set labels."""

    @property
    def crack(self) -> np.ndarray:
        return self.labels == CRACK

    @property
    def labelled(self) -> np.ndarray:
        return self.labels != UNLABELLED


@dataclass(frozen=True)
class Dataset:
    name: str
    samples: Sequence[Sample]
    weight: float = 1.0
    """Multiplies the set's share of the training crops."""
    is_taught: bool = True
    """Whether a teacher, if there is one, is run over this set."""
