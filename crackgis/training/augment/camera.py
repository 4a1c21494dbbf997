"""How another camera, in other light, would have recorded a crop."""

import cv2
import numpy as np

from crackgis.training.augment.pen import Pen, blurred

_DARKEST_MEAN = 30
"""Below this, a crack would be labelled where nothing is left to see."""


def photographed(image: np.ndarray, pen: Pen) -> np.ndarray:
    """The 8-bit picture of a float image."""
    if pen.chance(0.25):
        image = blurred(image, pen.between(0.4, 1.2))
    elif pen.chance(0.2):
        image = image + pen.between(0.3, 1.2) * (image - blurred(image, 1))
    if pen.chance(0.8):
        image = cv2.transform(image, _colour_matrix(pen, mean=float(cv2.mean(image)[1])))
    if pen.chance(0.25):
        image = image + (pen.log_between(0.01, 0.06) * cv2.mean(image)[1] * pen.noise(0))[..., None]
    picture = cv2.convertScaleAbs(np.maximum(image, 0))
    if pen.chance(0.3):
        curve = 255 * np.linspace(0, 1, 256) ** pen.log_between(0.7, 1.4)
        picture = cv2.LUT(picture, curve.round().astype(np.uint8))
    if pen.chance(0.25):
        _, encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, round(pen.between(40, 92))])
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture


def _colour_matrix(pen: Pen, mean: float) -> np.ndarray:
    """Saturation, contrast, white balance and exposure as one affine map."""
    saturation = 0 if pen.chance(0.12) else pen.between(0.4, 1.4)
    contrast = pen.log_between(0.65, 1.35)
    exposure = pen.log_between(0.25, 0.7) if pen.chance(0.15) else pen.log_between(0.7, 1.3)
    exposure = max(exposure, _DARKEST_MEAN / (mean + 1))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = pen.colour(exposure, exposure, cast=0.05 if saturation else 0)
    return gains[:, None] * np.column_stack([contrast * mixing, np.full(3, (1 - contrast) * mean)])
