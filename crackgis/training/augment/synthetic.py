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


def open_wide(crop: Crop, pen: Pen) -> None:
    """Turn the labelled cracks one flat, dark tone, as deep cracks and clipped shadows are."""
    crop.tint(crop.mask * (crop.skeleton > pen.between(-0.5, 0.6)), crop.image.mean() * pen.colour(0, 0.4))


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

    typical_width = pen.log_between(0.7, 4) if pen.chance(0.8) else pen.log_between(4, 20)
    unevenness = pen.between(0.05, 0.3) * pen.noise(8) + pen.between(0, 0.2) * pen.noise(1)
    width = typical_width * np.exp(min(1, 3 * jitter) * unevenness)
    opening = np.maximum(inside(width / 2 - distance), line * 0.8) * np.minimum(width, 1)
    darkness = pen.between(0.3, 0.85) * (1 + pen.between(0, 0.25) * pen.noise(2))
    if pen.chance(0.2):  # Dust or damp along the edges.
        crop.image *= (1 + pen.between(-0.2, 0.3) * ridge(distance / (1 + typical_width)))[..., None]
    opening = blurred(opening, pen.between(0.3, 0.8))
    if pen.chance(0.25):
        crop.tint(opening, crop.image.mean() * pen.colour(0, 0.45))
    else:
        crop.image *= 1 - np.clip(opening * darkness, 0, 0.95)[..., None]
    depth = width / 2 + 0.8 - distance
    crop.mask = np.maximum(crop.mask, inside(depth))
    crop.skeleton = np.maximum.reduce([crop.skeleton, ridge(distance), broad_ridge(distance, depth)])
