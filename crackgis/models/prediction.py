"""The contract that every model meets on every device: an image in, its named maps out."""

from collections.abc import Sequence
from typing import Protocol

import cv2
import numpy as np

Maps = dict[str, np.ndarray]
"""Each output's probability times 255: a C-contiguous uint8 array of the image's height and width."""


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


def named_maps(stack: np.ndarray, outputs: Sequence[str], image: np.ndarray) -> Maps:
    """A stack of maps by name, without the padding."""
    height, width = image.shape[:2]
    return {
        name: np.ascontiguousarray(one[:height, :width]) for name, one in zip(outputs, stack, strict=True)
    }
