"""How another camera, in other light and air, would have recorded a crop."""

import math

import cv2
import numpy as np

from crackgis.training.augment.pen import Pen, blurred
from crackgis.training.crops import Crop

_DARKEST_MEAN = 30
"""Below this, a crack would be labelled where nothing is left to see."""


def defocus(crop: Crop, pen: Pen) -> None:
    """Missed focus, or the aircraft's motion during the exposure."""
    sigma = pen.between(1.2, 3.8)
    if pen.chance(0.75):
        crop.image = blurred(crop.image, sigma)
    else:
        crop.image = cv2.filter2D(crop.image, -1, _streak(4 * sigma, pen.between(0, math.pi)))
    crop.widen_skeleton(1 + 0.12 * sigma)


def photographed(image: np.ndarray, pen: Pen, is_spoilt: bool = False) -> np.ndarray:
    """The 8-bit picture of a float image. One that `is_spoilt` already is spared the worst noise and haze."""
    if pen.chance(0.25):
        image = blurred(image, pen.between(0.4, 1.2))
    elif pen.chance(0.2):
        image = image + pen.between(0.3, 1.2) * (image - blurred(image, 1))
    contrast = pen.log_between(0.35, 0.7) if pen.chance(0.03 if is_spoilt else 0.12) else 1
    if pen.chance(0.8):
        image = cv2.transform(image, _colour_matrix(pen, mean=float(cv2.mean(image)[1])))
    if contrast < 1:  # Haze, or flare in the lens.
        image = contrast * image + (1 - contrast) * pen.colour(130, 230)
    if pen.chance(0.25):
        deviation = pen.log_between(0.005, 0.03 if is_spoilt else 0.12) * contrast * cv2.mean(image)[1]
        channels = 3 if pen.chance(0.4) else 1
        image = image + deviation * np.dstack([pen.noise(0) for _ in range(channels)])
    picture = cv2.convertScaleAbs(np.maximum(image, 0))
    if pen.chance(0.3):
        curve = 255 * np.linspace(0, 1, 256) ** pen.log_between(0.7, 1.4)
        picture = cv2.LUT(picture, curve.round().astype(np.uint8))
    if pen.chance(0.25):
        quality = round(pen.between(70 if is_spoilt else 40, 92))
        _, encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture


def _streak(length: float, angle: float) -> np.ndarray:
    steps = np.arange(-math.ceil(length / 2), math.ceil(length / 2) + 1)
    turned = (steps + 1j * steps[:, None]) * np.exp(1j * angle)
    kernel = np.clip(1 - abs(turned.imag), 0, 1) * np.clip(length / 2 + 0.5 - abs(turned.real), 0, 1)
    return (kernel / kernel.sum()).astype(np.float32)


def _colour_matrix(pen: Pen, mean: float) -> np.ndarray:
    """Saturation, contrast, white balance and exposure as one affine map."""
    saturation = 0 if pen.chance(0.12) else pen.between(0.4, 1.4)
    contrast = pen.log_between(0.65, 1.35)
    exposure = pen.log_between(0.25, 0.7) if pen.chance(0.15) else pen.log_between(0.7, 1.3)
    exposure = max(exposure, _DARKEST_MEAN / (mean + 1))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = pen.colour(exposure, exposure, cast=0.05 if saturation else 0)
    return gains[:, None] * np.column_stack([contrast * mixing, np.full(3, (1 - contrast) * mean)])
