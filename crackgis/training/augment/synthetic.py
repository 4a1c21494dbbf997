"""Synthetic cracks and pavement. Their centrelines are exact, which no labeller's are."""

import numpy as np

from crackgis.training.augment.pen import Pen, blurred, inside
from crackgis.training.crops import Crop
from crackgis.training.targets import broad_ridge, distance_to, ridge


def pavement(pen: Pen) -> Crop:
    """Crack-free ground of a random grain and tone."""
    texture = 1 + sum(pen.log_between(0.005, 0.09) * pen.noise(grain) for grain in (0, 1, 2, 16))
    if pen.chance(0.5):
        texture += pen.between(-0.4, 0.6) * inside(3 * (pen.noise(1) - pen.between(1, 2.2)))
    nothing = np.zeros_like(texture)
    return Crop(np.atleast_3d(texture) * pen.colour(55, 200), nothing, nothing.copy(), nothing + 1)


def deepen(crop: Crop, pen: Pen) -> None:
    """Make a plain opening of the darkest part of the labelled cracks, and trim the mask to it.

    Labellers draw wider than the opening. This teaches a mask that follows it wherever it can be seen.
    """
    brush = crop.mask > 0.5
    if not brush.any():
        return
    grey = blurred(crop.image[..., 1], pen.between(0.6, 1.5))
    darkest = grey <= np.quantile(grey[brush], pen.between(0.2, 0.9))
    opening = blurred((brush & (darkest | (crop.skeleton > 0.9))).astype(np.float32), 0.6)
    _darken(crop, pen, blurred(opening, pen.log_between(0.3, 2)), pen.between(0.45, 0.9))
    crop.mask = inside(3 * (opening - 0.35))


def crack(crop: Crop, pen: Pen) -> None:
    """A jagged, branching crack. Some are nearly straight, so that a joint is known by its clean edge."""
    wander = pen.log_between(0.01, 0.2)
    jitter = pen.between(0.02 if wander > 0.06 else 0.12, 0.55)
    paths = [pen.path(wander, jitter)]
    for _ in range(pen.random.choice([0, 0, 0, 1, 1, 2, 4])):
        parent = paths[pen.random.integers(len(paths))]
        paths.append(pen.path(wander, jitter, start=parent[pen.random.integers(len(parent))]))
    line = pen.stroke(paths)
    distance = distance_to(line > 0.6)

    typical_width = pen.log_between(0.7, 4) if pen.chance(0.65) else pen.log_between(4, 36)
    unevenness = sum(pen.between(0.03, 0.3) * pen.noise(grain) for grain in (2, 8))
    width = typical_width * np.exp(min(1, 3 * jitter) * (unevenness + pen.between(0, 0.15) * pen.noise(1)))
    opening = np.maximum(inside(width / 2 - distance), line * 0.8) * np.minimum(width, 1)
    if pen.chance(0.2):  # Dust or damp along the edges.
        crop.image *= (1 + pen.between(-0.2, 0.3) * ridge(distance / (1 + typical_width)))[..., None]
    blur = pen.log_between(0.3, 0.8 + min(typical_width / 4, 2))
    _darken(crop, pen, blurred(opening, blur), pen.between(0.3 if typical_width < 4 else 0.45, 0.9))
    depth = np.maximum(width / 2 + 0.4, 1.3) - distance
    crop.mask = np.maximum(crop.mask, inside(depth))
    crop.skeleton = np.maximum.reduce([crop.skeleton, ridge(distance), broad_ridge(distance, depth)])


def _darken(crop: Crop, pen: Pen, opening: np.ndarray, darkness: float) -> None:
    if pen.chance(0.35):  # One flat tone, as deep cracks and clipped shadows are.
        crop.tint(opening, crop.image.mean() * pen.colour(0, 1 - darkness, cast=0.08))
    else:
        uneven = darkness * (1 + pen.between(0, 0.25) * pen.noise(2))
        crop.image *= 1 - np.clip(opening * uneven, 0, 0.95)[..., None]
