"""Synthetic sealant: black and glossy when new, grey and worn when old."""

import cv2
import numpy as np

from crackgis.training.augment.pen import Pen, blurred, inside
from crackgis.training.crops import Crop
from crackgis.training.targets import distance_to


def seal(crop: Crop, pen: Pen) -> None:
    """Lay a band over the crop's cracks, or some of them, or else along a drawn line."""
    width = pen.log_between(9, 48)
    route = blurred(crop.skeleton * crop.labelled, 1) > 0.55
    if pen.chance(0.5) or crop.mask.mean() > 0.06:
        route &= pen.region() > 0.5
    if route.sum() < 100 or pen.chance(0.25):
        paths = [pen.path(pen.log_between(0.02, 0.15), 0.1) for _ in range(pen.random.choice([1, 1, 2]))]
        route = pen.stroke(paths) > 0.5

    # A wand or a squeegee cannot follow every turn of the crack.
    depth = blurred(width / 2 + 2 - distance_to(route), width / 5)
    depth += pen.between(0.01, 0.08) * width * pen.noise(8) + pen.between(0.1, 0.7) * pen.noise(1)
    band = inside(depth)
    if band.mean() > 0.5:
        return
    is_new = pen.chance(0.55)
    grey = cv2.cvtColor(crop.image, cv2.COLOR_RGB2GRAY)
    relief = np.clip(grey / (grey.mean() + 1) - 1, -0.5, 0.5) * (1 - np.minimum(2 * blurred(crop.mask, 2), 1))
    texture = 1 + pen.between(0, 0.5 if is_new else 0.9) * relief + pen.between(0.02, 0.12) * pen.noise(4)
    if is_new and pen.chance(0.4):
        texture += pen.between(0.3, 1.5) * np.maximum(pen.noise(2) - 0.7, 0) * inside(depth - 2)  # Gloss.
    tone = pen.between(0.12, 0.42) if is_new else pen.between(0.4, 0.75)
    colour = pen.colour(tone, tone, cast=0.03) * float(grey.mean())
    crop.cover(blurred(band, pen.between(0.4, 1.2)), texture[..., None] * colour)
    crop.label_area("sealed", band)
