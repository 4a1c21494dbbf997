"""Random shapes and textures, as float32 coverage from 0 to 1, for drawing over a crop."""

import math
from functools import cache

import cv2
import numpy as np

_SUBPIXEL_BITS = 4
_NOISE_SIZE = 1024


class Pen:
    def __init__(self, size: int, random: np.random.Generator) -> None:
        self.size = size
        self.random = random

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.random.random()

    def log_between(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random.random()

    def colour(self, low: float, high: float, cast: float = 0.04) -> np.ndarray:
        return (self.between(low, high) * self.random.normal(1, cast, 3)).astype(np.float32)

    def noise(self, grain: int) -> np.ndarray:
        """Noise of unit deviation, blurred over `grain` pixels."""
        field = _noise_field(grain, max(_NOISE_SIZE, 2 * self.size))
        row, column = self.random.integers(len(field) - self.size, size=2)
        return field[row : row + self.size, column : column + self.size]

    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's position along and across a random straight line."""
        angle = self.random.integers(4) * math.pi / 2 if self.chance(0.2) else self.between(0, 2 * math.pi)
        steps = np.arange(self.size, dtype=np.float32)
        x = steps[None, :] - self.between(0.1, 0.9) * self.size
        y = steps[:, None] - self.between(0.1, 0.9) * self.size
        return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)

    def path(self, wander: float, jitter: float, start: np.ndarray | None = None) -> np.ndarray:
        """Points of a line that meanders by `wander` and is jagged by `jitter`, in radians a step."""
        step = self.log_between(2, 6)
        count = int(self.size * self.between(0.4, 2.2) / step) + 2
        drift = np.cumsum(self.random.normal(0, wander, count))
        headings = self.between(0, 2 * math.pi) + drift + self.random.normal(0, jitter, count)
        points = np.cumsum(step * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        if start is not None:
            return points - points[0] + start
        return points - points[count // 2] + self.random.uniform(0.1, 0.9, 2) * self.size

    def stroke(self, paths: list[np.ndarray], width: int = 1) -> np.ndarray:
        canvas = np.zeros((self.size, self.size), np.uint8)
        points = [(path * 2**_SUBPIXEL_BITS).astype(np.int32) for path in paths]
        cv2.polylines(canvas, points, False, (255,), width, cv2.LINE_AA, _SUBPIXEL_BITS)
        return canvas.astype(np.float32) / 255

    def region(self) -> np.ndarray:
        """One side of a line, a corner, or a ragged patch."""
        along, across = self.axes()
        if self.chance(0.4):
            return inside(across + self.between(2, 15) * self.noise(8) + self.between(0, 3) * self.noise(2))
        return inside(np.minimum(along, across) if self.chance(0.4) else across)


def inside(depth: np.ndarray) -> np.ndarray:
    """The coverage of a shape, from how many pixels inside it each pixel lies."""
    return np.clip(depth + 0.5, 0, 1)


def band(across: np.ndarray, width: float) -> np.ndarray:
    return inside(width / 2 - np.abs(across))


def repeating(position: np.ndarray, period: float) -> np.ndarray:
    """The signed distance to the nearest multiple of `period`."""
    return position - period * np.rint(position / period)


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


@cache
def _noise_field(grain: int, size: int) -> np.ndarray:
    field = np.random.default_rng(grain).standard_normal((size, size), np.float32)
    field = blurred(field, grain) if grain else field
    return field / field.std()
