"""The rectangles of ground that a report shows. All geometry is in a `LocalProjection`'s metres."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from affine import Affine

from crackgis.geometry import transformed

_MARGIN = 1.03
_FLATTEST, _TALLEST = 0.16, 0.6  # a map's height over its width
_WORTH_TURNING = 1.2  # how much larger a turned map must draw the ground than a north-up one

# Across a page, 40 m is about 1:220, where the pieces of alligator cracking can still be told apart.
_LONGEST_SHEET_M = 40.0
_ALWAYS_LEGIBLE_M = 20.0
_THINNEST_SHEET = 0.2


@dataclass(frozen=True)
class View:
    centre: tuple[float, float]
    width: float
    height: float
    angle: float = 0.0
    """Of the view's rightward direction, in degrees anticlockwise from east."""

    @classmethod
    def around(cls, area: shapely.Geometry) -> Self:
        """North up, unless turning it lets the ground be drawn much larger or in much less page."""
        upright, turned = cls.bounding(area, 0), cls.bounding(area, _long_axis(area))
        upright, turned = upright.on_page(), turned.on_page()
        gain = upright.width * upright.height / (turned.width * turned.height)
        return turned if gain > _WORTH_TURNING**2 else upright

    @classmethod
    def bounding(cls, area: shapely.Geometry, angle: float) -> Self:
        left, bottom, right, top = transformed(area, Affine.rotation(-angle)).bounds
        centre = Affine.rotation(angle) @ ((left + right) / 2, (bottom + top) / 2)
        return cls(centre, right - left, top - bottom, angle)

    def on_page(self) -> Self:
        """Grown to proportions that print well."""
        width = max(self.width, self.height / _TALLEST, 0.1) * _MARGIN
        return replace(self, width=width, height=max(self.height + width * (_MARGIN - 1), width * _FLATTEST))

    @property
    def to_ground(self) -> Affine:
        """From fractions of the view, across and down from its top left corner."""
        return (
            Affine.translation(*self.centre)
            @ Affine.rotation(self.angle)
            @ Affine.scale(self.width, -self.height)
            @ Affine.translation(-0.5, -0.5)
        )

    @property
    def outline(self) -> shapely.Polygon:
        return transformed(shapely.box(0, 0, 1, 1), self.to_ground)


def split_into_sheets(area: shapely.Geometry) -> Iterator[shapely.Geometry]:
    """The ground, halved across its length until each part shows its cracks on one sheet.

    Each half finds its own direction, so the sheets follow a road round its bends and into its side streets.
    """
    if area.area == 0:
        return
    view = View.bounding(area, _long_axis(area))
    if view.width <= _ALWAYS_LEGIBLE_M or (
        view.width <= _LONGEST_SHEET_M and view.height >= _THINNEST_SHEET * view.width
    ):
        yield area
        return
    for half in (shapely.box(-1, -1, 0.5, 2), shapely.box(0.5, -1, 2, 2)):
        yield from split_into_sheets(area & transformed(half, view.to_ground))


def _long_axis(area: shapely.Geometry) -> float:
    """Within 90° of east, so that north is never at the bottom."""
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(area)), axis=0)
    east, north = max(sides.tolist(), key=lambda side: math.hypot(*side))
    return (math.degrees(math.atan2(north, east)) + 90) % 180 - 90
