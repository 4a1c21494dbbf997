"""Synthetic things that lie on or over a road and are not cracks. The labelled sets have few of them."""

import math
from string import ascii_uppercase, digits

import cv2
import numpy as np

from crackgis.training.augment.pen import Pen, band, blurred, inside, repeating
from crackgis.training.crops import Crop


def paint(crop: Crop, pen: Pen) -> None:
    """Single, double or broken markings, which wear away and let cracks show through."""
    along, across = pen.axes()
    width = pen.log_between(8, 90)
    across = across + pen.between(0, 0.7) * pen.noise(1)
    if pen.chance(0.35):
        across = np.abs(across) - (width + pen.log_between(2, 30)) / 2
    alpha = band(across, width) * pen.between(0.6, 1)
    if pen.chance(0.3):
        alpha *= inside(along)
    if pen.chance(0.5):
        alpha *= inside(pen.noise(1) + pen.noise(4) + pen.between(0.5, 3))
    colour = pen.colour(170, 250, 0.02)
    if pen.chance(0.35):
        colour *= np.array([1, pen.between(0.7, 0.9), pen.between(0.15, 0.55)], np.float32)
    grey = cv2.cvtColor(crop.image, cv2.COLOR_RGB2GRAY)
    relief = np.minimum(grey / (grey.mean() + 1), 1.1) - 1
    show_through = np.maximum(blurred(crop.mask, 1.5), pen.between(0.15, 0.8))
    if pen.chance(0.3):  # Thick paint splits from side to side over sound pavement.
        splits = band(
            repeating(along + pen.between(1, 4) * pen.noise(4), pen.between(40, 150)), pen.between(1, 2.5)
        )
        colour = colour * (1 - pen.between(0.2, 0.6) * splits)[..., None]
    crop.tint(alpha, (1 + relief * show_through)[..., None] * colour)


def sawn_joint(crop: Crop, pen: Pen) -> None:
    along, across = pen.axes()
    width = pen.log_between(0.8, 7)
    if pen.chance(0.4):  # Chipped edges, on a line that is still dead straight.
        across = np.abs(across) - pen.between(0.1, 0.3) * width * np.maximum(pen.noise(2), 0) ** 2
        across = np.maximum(across, 0)
    alpha = band(across, width)
    if pen.chance(0.25):  # Spalls: short bites out of one side.
        bite = np.maximum(pen.noise(4) + 0.3 * pen.noise(1) - pen.between(0.5, 1.3), 0) * pen.between(2, 8)
        alpha = np.maximum(alpha, pen.between(0.5, 1) * band(across - bite / 2, bite) * (bite > 0))
    if pen.chance(0.35):
        alpha = np.maximum(alpha, band(along, width))
    if pen.chance(0.4):  # The slabs on either side have weathered differently.
        crop.image *= (1 + pen.between(-0.2, 0.2) * inside(across))[..., None]
    darkness = pen.between(0.25, 0.85) * (1 + pen.between(0, 0.15) * pen.noise(2))
    crop.tint(alpha * np.clip(darkness, 0, 1), pen.colour(5, 35))


def seam(crop: Crop, pen: Pen) -> None:
    """A straight line that fades in and out: a cold joint, a scrape or a run of damp."""
    across = pen.axes()[1] + pen.between(0, 0.6) * pen.noise(2)
    line = blurred(band(across, pen.log_between(1, 5)), pen.log_between(0.4, 2))
    strength = 1 + pen.between(0.2, 0.8) * pen.noise(8) + pen.between(0, 0.5) * pen.noise(1)
    crop.image *= (1 + pen.between(-0.12, 0.12) * inside(across))[..., None]
    crop.image *= 1 - (line * np.clip(pen.between(0.12, 0.5) * strength, 0, 0.85))[..., None]


def lettering(crop: Crop, pen: Pen) -> None:
    """Stencilled bay numbers and the like, light or dark."""
    canvas = np.zeros((pen.size, pen.size), np.uint8)
    text = "".join(pen.random.choice(list(ascii_uppercase + digits), 6))
    place = (round(pen.between(-0.3, 0.5) * pen.size), round(pen.between(0.3, 0.9) * pen.size))
    scale = pen.log_between(0.5, 4)
    thickness = math.ceil(scale * pen.between(1.5, 4))
    cv2.putText(canvas, text, place, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,), thickness, cv2.LINE_AA)
    alpha = np.rot90(canvas, int(pen.random.integers(4))).astype(np.float32) / 255
    crop.cover(alpha * pen.between(0.7, 1), pen.colour(5, 50) if pen.chance(0.6) else pen.colour(190, 250))


def grooves(crop: Crop, pen: Pen) -> None:
    """Parallel lines, clean or broken: tining, milling, or the seams that formwork leaves."""
    across = pen.axes()[1] + pen.between(0, 0.7) * pen.noise(2)
    period = pen.log_between(6, 90)
    width = min(pen.log_between(1, 4), period / 4)
    darkness = np.clip(pen.between(0.15, 0.65) * (1 + pen.between(0, 0.7) * pen.noise(2)), 0, 0.9)
    crop.tint(band(repeating(across, period), width) * darkness, pen.colour(5, 35))
    crop.tint(
        band(repeating(across + width, period), width) * darkness * pen.between(0, 0.6), pen.colour(200, 250)
    )


def block_paving(crop: Crop, pen: Pen) -> None:
    along, across = pen.axes()
    course, gap = pen.log_between(16, 80), pen.between(1, 3)
    bond = along + course * np.floor(across / course)
    joints = np.maximum(band(repeating(across, course), gap), band(repeating(bond, 2 * course), gap))
    crop.cover(pen.region(), _surface(pen, pen.colour(90, 190, 0.12), joints))


def kerb(crop: Crop, pen: Pen) -> None:
    along, across = pen.axes()
    width = pen.log_between(20, 90)
    joints = band(repeating(along, pen.between(90, 300)), pen.between(1, 4))
    crop.cover(band(across, width), _surface(pen, pen.colour(120, 220), joints))
    gutter = band(across - width / 2 + pen.between(0, 0.5) * pen.noise(2), pen.log_between(1.5, 12))
    crop.cover(gutter * pen.between(0.3, 0.9), pen.colour(10, 60))


def ironwork(crop: Crop, pen: Pen) -> None:
    """A round or square cover, or a grate."""
    along, across = pen.axes()
    radius = pen.log_between(25, 170)
    along = along - pen.between(0, radius)
    depth = radius - (np.hypot(along, across) if pen.chance(0.65) else np.maximum(abs(along), abs(across)))
    pitch = pen.log_between(5, 22)
    recesses = band(repeating(depth if pen.chance(0.3) else along, pitch), pitch * pen.between(0.15, 0.5))
    if pen.chance(0.5):
        recesses = np.maximum(recesses, band(repeating(across, pitch), pitch * 0.25))
    frame = pen.between(4, 18)
    recesses = np.maximum(recesses * inside(depth - frame - 3), band(depth - frame, pen.between(1, 4)))
    crop.cover(inside(depth), _surface(pen, pen.colour(45, 140, 0.08), recesses))
    crop.cover(band(depth, pen.between(1, 4)) * pen.between(0, 0.8), pen.colour(5, 40))


def wire(crop: Crop, pen: Pen) -> None:
    """A cable or a hose, sometimes with its shadow."""
    along, across = pen.axes()
    across = across + pen.between(-1, 1) ** 3 * 0.004 * along**2
    width = pen.log_between(1, 7)
    if pen.chance(0.6):
        shadow = blurred(band(across - pen.between(2, 40), width), pen.between(0.7, 3))
        crop.tint(shadow * pen.between(0.2, 0.6), pen.colour(0, 15))
    crop.cover(band(across, width), pen.colour(5, 70) if pen.chance(0.7) else pen.colour(120, 240, 0.15))


def vehicle(crop: Crop, pen: Pen) -> None:
    """Part of a car: smooth panels with seams, glass, and a shadow beside it."""
    along, across = pen.axes()
    corner = pen.between(10, 60)
    along = along + pen.between(0, 100) - 0.002 * across**2
    depth = corner - np.hypot(np.maximum(corner - along, 0), np.maximum(corner - across - 30, 0))
    depth = np.maximum(depth, np.minimum(along, across + 30) * (depth >= corner))
    crop.tint(blurred(inside(depth + pen.between(2, 25)), 2) * pen.between(0.4, 0.85), pen.colour(0, 20))
    seams = np.maximum(band(depth - pen.between(8, 40), pen.between(1, 3)), band(along - 70, 2))
    panels = (1 + 0.07 * pen.noise(16)) * (1 - pen.between(0.3, 0.9) * seams)
    crop.cover(inside(depth), panels[..., None] * pen.colour(30, 240, 0.3 if pen.chance(0.5) else 0.02))
    crop.cover(inside(depth - pen.between(30, 80)), pen.colour(10, 70, 0.1))


def missing_data(crop: Crop, pen: Pen) -> None:
    """The edge of a mosaic."""
    fill = (0, 255, crop.image.mean())[pen.random.integers(3)]
    crop.cover(pen.region().round(), np.full(3, fill, np.float32))


def cast_shadow(crop: Crop, pen: Pen) -> None:
    """The shadow of a building, a tree, a pole or bare branches. It is lit by the sky, so it is bluer."""
    kind = pen.random.random()
    if kind < 0.4:
        alpha = pen.region()
    elif kind < 0.7:
        alpha = inside(3 * (pen.noise(16) + pen.between(0.2, 1) * pen.noise(4) + pen.between(-0.7, 0.7)))
    elif kind < 0.85:
        alpha = band(pen.axes()[1], pen.log_between(4, 60))
    else:
        branches = [pen.path(wander=0.06, jitter=0.05) for _ in range(pen.random.integers(1, 5))]
        width = pen.log_between(3, 14)
        alpha = pen.stroke(branches, round(width))
        for _ in range(pen.random.integers(6)):  # Twigs fork off smoothly, and cross one another.
            parent = branches[pen.random.integers(len(branches))]
            twig = pen.path(wander=0.04, jitter=0.02, start=parent[pen.random.integers(len(parent))])
            alpha = np.maximum(alpha, 0.7 * pen.stroke([twig], math.ceil(width / 2)))
        alpha = blurred(alpha, pen.between(0.7, 1.5))
        alpha *= pen.between(0.3, 0.6)  # A twig hides only part of the sun.
    light = pen.log_between(0.15, 0.75) ** np.array([1, 0.95, pen.between(0.72, 1)], np.float32)
    crop.image *= 1 - blurred(alpha, pen.log_between(0.6, 4))[..., None] * (1 - light)


def _surface(pen: Pen, colour: np.ndarray, recesses: np.ndarray) -> np.ndarray:
    texture = 1 + pen.between(0.01, 0.07) * pen.noise(0) + pen.between(0.01, 0.06) * pen.noise(4)
    return (texture * (1 - pen.between(0.3, 0.85) * recesses))[..., None] * colour


OBJECT_SHARES = {
    paint: 0.2,
    grooves: 0.09,
    sawn_joint: 0.19,
    seam: 0.15,
    wire: 0.08,
    kerb: 0.07,
    ironwork: 0.07,
    vehicle: 0.05,
    lettering: 0.03,
    block_paving: 0.03,
    missing_data: 0.04,
}
