"""Painting over what was not observed, so that a model sees no edge there."""

import cv2
import numpy as np

_SHRINK = 4  # the fill is smooth, so it is worked out small


def filled(pixels: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """RGB pixels, with those outside `keep` replaced by a blend of the kept ones, the nearest counting most."""
    height, width = keep.shape
    mask = keep.view(np.uint8)
    weighted = cv2.copyTo(cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA), mask)  # alpha is the weight
    weighted = cv2.copyMakeBorder(weighted, 0, -height % _SHRINK, 0, -width % _SHRINK, cv2.BORDER_CONSTANT)
    padded_size = weighted.shape[1::-1]
    for _ in range(_SHRINK // 2):  # halving has a fast path
        weighted = cv2.resize(weighted, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(cv2.convertScaleAbs(_spread(weighted.astype(np.float32))), cv2.COLOR_RGBA2RGB)
    smooth = np.ascontiguousarray(
        cv2.resize(colours, padded_size, interpolation=cv2.INTER_LINEAR)[:height, :width]
    )
    return cv2.copyTo(pixels, mask, smooth)


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Push-pull: each level of a pyramid takes from the level above whatever weight it lacks."""
    height, width = weighted.shape[:2]
    if height == width == 1:
        return weighted * (255 / max(weighted[0, 0, 3], 1e-9))
    # Doubling what little weight there is keeps the fill true to the pixels just beside it.
    smaller = cv2.pyrDown(weighted)
    smaller *= np.minimum(2, 255 / np.maximum(smaller[..., 3:], 1e-9))
    above = cv2.pyrUp(_spread(smaller), dstsize=(width, height))
    return weighted + above * (1 - weighted[..., 3:] / 255)
