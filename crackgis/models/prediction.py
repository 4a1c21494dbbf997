"""The contract that every model meets on every device: an image in, three maps out."""

from typing import NamedTuple, Protocol

import cv2
import numpy as np


class Maps(NamedTuple):
    """Probabilities times 255, each a C-contiguous uint8 array of the image's height and width."""

    mask: np.ndarray
    skeleton: np.ndarray
    uncertainty: np.ndarray
    """The probability that the mask is wrong. On a centreline: that the crack is false, or missed."""


class Predictor(Protocol):
    """Safe to call from several threads at once."""

    device: str
    runtime: str

    def __call__(self, image: np.ndarray) -> Maps:
        """Predict an 8-bit RGB image (height x width x 3) of any size."""

    def close(self) -> None: ...


def padded(image: np.ndarray, multiple: int) -> np.ndarray:
    """The image, mirrored at its bottom and right until both sides are multiples of `multiple`."""
    below, right = (-side % multiple for side in image.shape[:2])
    if not below and not right:
        return np.ascontiguousarray(image)
    return cv2.copyMakeBorder(image, 0, below, 0, right, cv2.BORDER_REFLECT_101)


def unpadded(maps: np.ndarray, image: np.ndarray) -> Maps:
    height, width = image.shape[:2]
    return Maps(*(np.ascontiguousarray(layer[:height, :width]) for layer in maps))
