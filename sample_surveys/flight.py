"""One flight over the synthetic road: its light, its camera and its georeferencing error."""

from dataclasses import dataclass
from datetime import date

import cv2
import numpy as np
from cracking import Line
from pavement import ACROSS, ALONG, PIXEL_M, SHAPE, Surface, noise, ramp, tint
from rasterio import Affine

WIDTH, HEIGHT = 3800, 2360
# Map positions are complex too: easting and northing.
ROAD_CENTRE = 500_200 + 5_400_300j
ROAD_HEADING = np.exp(1j * np.radians(1.5))
_SUPERSAMPLING = 4
_CRACK_DEPTH = 0.56


@dataclass(frozen=True)
class Flight:
    """The map is wrong by a rotation about the road's centre, anticlockwise, and then a shift."""

    day: date
    shift_m: complex
    rotation_deg: float
    sun_azimuth_deg: float
    shadow_length: float  # of a thing 1 m tall
    light: tuple[float, float, float]
    blur_px: float

    def to_map(self, road: np.ndarray) -> np.ndarray:
        return ROAD_CENTRE + self.shift_m + road * ROAD_HEADING * np.exp(1j * np.radians(self.rotation_deg))

    @property
    def transform(self) -> Affine:
        corner = ROAD_CENTRE + self.shift_m + complex(-WIDTH, HEIGHT) * PIXEL_M / 2
        return Affine(PIXEL_M, 0, round(corner.real, 3), 0, -PIXEL_M, round(corner.imag, 3))

    def to_pixels(self, road: np.ndarray) -> np.ndarray:
        """Rows of (x, y), with pixel centres at integers."""
        on_map = self.to_map(road)
        return np.column_stack(~self.transform * (on_map.real, on_map.imag)) - 0.5

    @property
    def shadow_direction(self) -> complex:
        """In road coordinates."""
        return complex(-1j * np.exp(-1j * np.radians(self.sun_azimuth_deg)) / ROAD_HEADING)


def photograph(rng: np.random.Generator, flight: Flight, road: Surface, lines: list[Line]) -> np.ndarray:
    """The orthomosaic, as rows by columns by RGB."""
    colour, relief, shade = (_in_frame(flight, layer) for layer in (*road, _shadows(rng, flight)))
    gap = _ragged(_openings(flight, lines), relief)
    depth = _CRACK_DEPTH - 0.08 * np.tanh(cv2.GaussianBlur(relief, (0, 0), 1.5) * 2)  # grit lies in places
    # A crack's worn shoulders slope into it: one faces the sun and the other away.
    relief -= 6.0 * cv2.GaussianBlur(gap, (0, 0), 1.1)
    away = flight.shadow_direction
    slope_x, slope_y = _slopes(relief)
    facing_sun = 0.55 * np.tanh(0.42 * flight.shadow_length * (slope_x * away.real - slope_y * away.imag))
    sunlight = (1 - shade) * (1 + facing_sun * (1 - gap))
    light = tint(sunlight, 0.62, 0.56, 0.46) + np.array([0.38, 0.44, 0.54], np.float32)
    scene = colour * light * (1 - tint(gap * depth, 0.97, 1, 1.04))

    image = cv2.GaussianBlur(scene * np.array(flight.light, np.float32), (0, 0), flight.blur_px)
    image += 0.8 * (image - cv2.GaussianBlur(image, (0, 0), 1.2))  # the camera's own sharpening
    image += 1.5 * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    return np.clip(np.rint(image), 1, 255).astype(np.uint8)


def _in_frame(flight: Flight, layer: np.ndarray) -> np.ndarray:
    corners = np.array([[0, 0], [SHAPE[1] - 1, 0], [0, SHAPE[0] - 1]])
    seen_at = flight.to_pixels(ALONG[0, corners[:, 0]].astype(float) + 1j * ACROSS[corners[:, 1], 0])
    warp = cv2.getAffineTransform(corners.astype(np.float32), seen_at.astype(np.float32))
    return cv2.warpAffine(layer, warp, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def _openings(flight: Flight, lines: list[Line]) -> np.ndarray:
    """The share of each pixel that is open crack."""
    fine = np.zeros((HEIGHT * _SUPERSAMPLING, WIDTH * _SUPERSAMPLING), np.uint8)
    for line in lines:
        centres = (flight.to_pixels(line.points) + 0.5) * _SUPERSAMPLING - 0.5
        radii = line.widths_mm / 2000 / PIXEL_M * _SUPERSAMPLING
        for (x, y), radius in zip(centres, radii, strict=True):
            rows, columns = np.ogrid[
                int(y - radius) : int(y + radius) + 2, int(x - radius) : int(x + radius) + 2
            ]
            fine[rows, columns] |= np.hypot(columns - x, rows - y) <= radius
    return cv2.resize(fine * 255, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA).astype(np.float32) / 255


def _slopes(relief: np.ndarray) -> list[np.ndarray]:
    return [cv2.Sobel(relief, -1, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0)]


def _ragged(gap: np.ndarray, relief: np.ndarray) -> np.ndarray:
    """Let the stones push a crack's edges about, by up to a pixel."""
    rows, columns = np.indices(gap.shape, np.float32)
    push_x, push_y = (np.tanh(0.8 * slope) for slope in _slopes(relief))
    return cv2.remap(gap, columns + push_x, rows + push_y, cv2.INTER_LINEAR)


def _shadows(rng: np.random.Generator, flight: Flight) -> np.ndarray:
    """The shade of a lamp post and a tree that stand south of the road."""
    away = flight.shadow_direction
    ground = ALONG + 1j * ACROSS
    from_post = (ground - (0.9 - 3.9j)) / away
    beyond_top = from_post.real - 4.6 * flight.shadow_length
    post = ramp(np.minimum(0.055 - np.abs(from_post.imag), -beyond_top), 0.05)
    lamp = ramp(1 - np.hypot(beyond_top / 0.16, (from_post.imag - 0.2) / 0.32), 0.35)
    from_crown = np.abs(ground - (-0.6 - 7.1j) - 3.6 * flight.shadow_length * away)
    leaves = 0.22 * noise(rng, 0.16) + 0.16 * noise(rng, 0.035)
    tree = ramp(np.minimum(1.6 - from_crown, 0.4) + leaves, 0.35)
    return np.maximum(np.maximum(post, lamp), tree).astype(np.float32)
