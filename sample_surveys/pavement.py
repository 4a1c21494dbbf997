"""The surface of the synthetic road: what stays the same from one flight to the next."""

from typing import NamedTuple

import cv2
import numpy as np
from cracking import REPAIR

PIXEL_M = 0.003
SHAPE = (2640, 4000)
HALF_WIDTH_M = 3.0
JOINT_M = 4.75

# Road coordinates of the canvas's columns and rows.
ALONG = ((np.arange(SHAPE[1], dtype=np.float32) - SHAPE[1] / 2) * PIXEL_M)[None, :]
ACROSS = ((SHAPE[0] / 2 - np.arange(SHAPE[0], dtype=np.float32)) * PIXEL_M)[:, None]


class Surface(NamedTuple):
    """Colour in even light (RGB, 0 to 255), and the relief that the sun picks out."""

    colour: np.ndarray
    relief: np.ndarray


def noise(rng: np.random.Generator, size_m: float, stretch: float = 1.0) -> np.ndarray:
    """Smooth noise of unit deviation over the canvas, its blobs drawn out along the road by `stretch`."""
    sigma = size_m / PIXEL_M
    coarseness = max(sigma / 2, 1)
    shape = (int(SHAPE[0] / coarseness) + 4, int(SHAPE[1] / coarseness / stretch) + 4)
    field = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigma / coarseness)
    return cv2.resize((field - field.mean()) / field.std(), SHAPE[::-1], interpolation=cv2.INTER_CUBIC)


def ramp(values: np.ndarray, softness: float) -> np.ndarray:
    """0 well below zero and 1 well above it."""
    return np.clip(values / softness + 0.5, 0, 1)


def tint(shade: np.ndarray, *rgb: float) -> np.ndarray:
    return shade[..., None] * np.array(rgb, np.float32)


def _cover(below: Surface, above: Surface, share: np.ndarray) -> Surface:
    return Surface(
        below.colour + (above.colour - below.colour) * share[..., None],
        below.relief + (above.relief - below.relief) * share,
    )


def build_road(rng: np.random.Generator) -> Surface:
    return _add_verges(rng, _add_joint(_add_paint(rng, _add_stains(rng, _asphalt(rng)))))


def repaired(rng: np.random.Generator, road: Surface) -> Surface:
    """The road with a patch of newer, finer asphalt."""
    left, bottom, right, top = REPAIR.bounds
    inside = np.minimum(np.minimum(ALONG - left, right - ALONG), np.minimum(ACROSS - bottom, top - ACROSS))
    shade = 1 + 0.06 * noise(rng, 0.002) + 0.02 * noise(rng, 0.15) + 0.012 * noise(rng, 0.02, stretch=25)
    patch = Surface(tint(shade, 112, 109, 105), 0.8 * noise(rng, 0.0028))
    return _cover(road, patch, ramp(inside + 0.003 * noise(rng, 0.03) + 0.003 * noise(rng, 0.005), 0.012))


def _asphalt(rng: np.random.Generator) -> Surface:
    wheel_paths = sum(np.exp(-(((np.abs(ACROSS) - middle) / 0.33) ** 2)) for middle in (0.75, 2.2))
    tone = 1 - 0.06 * wheel_paths + 0.022 * noise(rng, 0.5, stretch=2) + 0.012 * noise(rng, 0.06)
    tone += 0.014 * noise(rng, 0.025, stretch=50) + 0.02 * np.tanh(ACROSS * 8)
    # Tyres polish the wheel paths; elsewhere the fines wash out and leave the stones proud.
    coarseness = np.exp(0.2 * noise(rng, 0.3, stretch=2) + 0.12 * noise(rng, 0.04) - 0.2 * wheel_paths)
    stones = ramp(noise(rng, 0.004) - 0.7, 0.8)
    pits = ramp(noise(rng, 0.004) - 2.6, 0.6)
    grain = 0.06 * noise(rng, 0.0018) + stones * (0.03 + 0.09 * noise(rng, 0.007)) - 0.25 * pits
    colour = tint(tone * (1 + coarseness * grain), 143, 137, 127)
    colour += tint(noise(rng, 0.7, stretch=2), 0.8, 0, -1.2)
    return Surface(colour, coarseness * (1.15 * noise(rng, 0.0032) + 1.2 * (stones - 0.25) - pits))


def _add_stains(rng: np.random.Generator, road: Surface) -> Surface:
    drips = np.zeros(SHAPE, np.float32)
    for _ in range(46):
        across = rng.choice([-1.5, 1.5]) + rng.normal(0, 0.35)
        centre = int(rng.integers(SHAPE[1])), int(SHAPE[0] / 2 - across / PIXEL_M)
        radius = 3 + rng.exponential(5)
        axes = int(radius * rng.uniform(1, 1.6)), int(radius)
        cv2.ellipse(drips, centre, axes, rng.normal(0, 15), 0, 360, rng.uniform(0.08, 0.3), -1)
    oil = cv2.GaussianBlur(drips, (0, 0), 2.5) * (1 + 0.25 * noise(rng, 0.008))
    damp = 0.09 * ramp(noise(rng, 0.22, stretch=1.8) + 0.25 * noise(rng, 0.03) - 2, 1.2)
    return Surface(road.colour * (1 - tint(oil + damp, 0.95, 1, 1.03)), road.relief)


def _add_paint(rng: np.random.Generator, road: Surface) -> Surface:
    edge_lines = 0.05 - np.abs(np.abs(ACROSS) - 2.8)
    dashes = np.minimum(0.06 - np.abs(ACROSS), 1.0 - np.abs((ALONG + 1.6) % 4 - 2))
    painted = ramp(np.maximum(edge_lines, dashes) + 0.0012 * noise(rng, 0.008), 0.005)
    wear = 0.6 * noise(rng, 0.2) + 0.35 * noise(rng, 0.02) + 0.35 * road.relief
    paint = Surface(tint(1 + 0.025 * noise(rng, 0.01), 212, 208, 196), 0.35 * road.relief)
    return _cover(road, paint, 0.9 * painted * ramp(1.1 - wear, 1.6))


def _add_joint(road: Surface) -> Surface:
    """A sawn joint across the road, with a slightly different mix beyond it."""
    cut = ramp(0.003 - np.abs(ALONG - JOINT_M), PIXEL_M)
    shade = (1 - 0.4 * cut) * (1 + 0.04 * ramp(ALONG - JOINT_M, PIXEL_M))
    return Surface(road.colour * shade[..., None], road.relief)


def _add_verges(rng: np.random.Generator, road: Surface) -> Surface:
    beyond = np.abs(ACROSS) - HALF_WIDTH_M + 0.015 * noise(rng, 0.12) + 0.006 * noise(rng, 0.012)
    dust = 0.5 * ramp(beyond + 0.04 + 0.04 * noise(rng, 0.15, stretch=3), 0.25)
    grit = 1 + 0.08 * noise(rng, 0.003) + 0.05 * noise(rng, 0.03)
    soil = Surface(tint(grit, 146, 134, 114), 0.8 * noise(rng, 0.005))
    ground = _cover(road, soil, np.maximum(dust, ramp(beyond, 0.02)))

    blades = _blades(rng)
    tufts = noise(rng, 0.025)
    dryness = ramp(noise(rng, 0.18) + 0.5 * noise(rng, 0.03) - 0.6, 3)
    light = 0.5 + 0.85 * blades + 0.07 * tufts
    grass = Surface(tint(light * (1 - dryness), 86, 106, 62) + tint(light * dryness, 132, 127, 88), blades)
    growth = beyond - 0.16 + 0.06 * noise(rng, 0.12) + 0.035 * tufts + 0.1 * (blades - 0.5)
    return _cover(ground, grass, ramp(growth, 0.05) * ramp(beyond + 0.02, 0.02))


def _blades(rng: np.random.Generator) -> np.ndarray:
    """Overlapping strokes on both verges, lighter towards the top of the sward."""
    sward = np.full(SHAPE, 50, np.uint8)
    count = 20_000
    for lightness in range(70, 255, 26):
        across = rng.choice([-1, 1], count) * rng.uniform(HALF_WIDTH_M - 0.05, ACROSS.max(), count)
        roots = np.column_stack([rng.uniform(0, SHAPE[1], count), SHAPE[0] / 2 - across / PIXEL_M])
        strokes = np.stack([roots, roots + rng.normal(0, 5, roots.shape)], axis=1).astype(np.int32)
        cv2.polylines(sward, list(strokes), False, lightness, 1, cv2.LINE_AA)
    return sward.astype(np.float32) / 255
