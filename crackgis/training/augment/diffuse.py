"""Synthetic diffuse light. In shade or under cloud a crack casts no shadow, and is a faint, soft line."""

import cv2
import numpy as np

from crackgis.training.augment.pen import Pen, blurred
from crackgis.training.crops import Crop

_LEAST_DEPTH = 0.03


def flatten(crop: Crop, pen: Pen) -> None:
    """Soften the sun's shadows, in the cracks and the texture alike, and bring out the stones' own colour."""
    local = _local_mean(crop.image)
    relief = blurred(crop.image, pen.between(0.6, 1.6)) - local
    strength = pen.between(0.35, 0.9)
    near_crack = np.minimum(2 * blurred(crop.mask, 1.5), 1)
    relief *= (strength * (1 - pen.between(0, 0.35) * near_crack))[..., None]
    crop.image = local + relief
    contrast = float(cv2.meanStdDev(relief)[1][1, 0]) / (cv2.mean(local)[1] + 1)
    crop.image *= (1 + pen.between(0.4, 1.3) * min(contrast, 0.08) * _aggregate(pen))[..., None]
    _skylight(crop, pen)
    crop.widen_skeleton(1.2)


def transplant(crop: Crop, donor: Crop, pen: Pen) -> None:
    """Draw another crop's labelled cracks faintly on this one: real shapes on real texture."""
    brush = np.minimum(1.5 * blurred(donor.mask * donor.labelled, 1), 1)
    grey = donor.image[..., 1] + 1
    shadow = np.maximum(1 - blurred(grey, 0.7) / _local_mean(grey), 0) * brush
    on_line = donor.skeleton * donor.labelled > 0.7
    if not on_line.any() or shadow[on_line].mean() < _LEAST_DEPTH:
        return
    # Part is the opening, and part the dirt and damp along its edges.
    halo = pen.between(0, 0.7)
    line = (1 - halo) * blurred(shadow, pen.between(0.4, 1)) + 2 * halo * blurred(
        shadow, pen.between(1.5, 3.5)
    )
    ground = crop.image[..., 1] + 1
    texture = float(np.median(abs(blurred(ground, 1) / _local_mean(ground) - 1)[::4, ::4]))
    depth = max(pen.log_between(2.5, 6.5) * texture, _LEAST_DEPTH) * (
        -1.3 if pen.chance(0.1) else 1
    )  # Or dust.
    crop.image *= 1 - np.clip(line * (depth / line[on_line].mean()), -0.8, 0.8)[..., None]
    donor.widen_skeleton(1.2)
    crop.mask = np.maximum(crop.mask, donor.mask * donor.labelled)
    crop.skeleton = np.maximum(crop.skeleton, donor.skeleton * donor.labelled)
    _skylight(crop, pen)


def _aggregate(pen: Pen) -> np.ndarray:
    """Pale stones and dark voids, of unit deviation."""
    grain = int(pen.random.choice([1, 1, 2]))
    voids = np.minimum(pen.noise(grain) + pen.between(0.8, 2), 0)
    texture = pen.between(0.2, 0.8) * pen.noise(0) + pen.between(0.3, 1) * pen.noise(grain) + 2.5 * voids
    return (texture - texture.mean()) / texture.std()


def _skylight(crop: Crop, pen: Pen) -> None:
    if pen.chance(0.5):
        crop.image *= pen.between(0.55, 1) ** np.array([1, pen.between(0.45, 0.7), 0.15], np.float32)


def _local_mean(image: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.blur(image, (21, 21)), (21, 21))
