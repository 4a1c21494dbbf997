"""The pixels that the work is done in, and the tiles it is cut into."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from affine import Affine

LARGEST_READ = 4096  # source pixels along a tile's side
_TOLERANCE = 1.03  # closer than this, resampling would only blur


class Box(NamedTuple):
    """A rectangle of pixels. The bottom and right are exclusive."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def is_empty(self) -> bool:
        return min(self.shape) <= 0

    def grown(self, by: int) -> "Box":
        return Box(self.top - by, self.left - by, self.bottom + by, self.right + by)

    def moved(self, down: int, across: int) -> "Box":
        return Box(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def clipped(self, other: "Box") -> "Box":
        top, left, bottom, right = other
        return Box(max(self.top, top), max(self.left, left), min(self.bottom, bottom), min(self.right, right))

    def cells(self, shape: tuple[int, int]) -> Iterator[tuple[tuple[int, int], "Box"]]:
        """The cells that this touches, on a lattice of cells of that shape, each with its row and column."""
        rows, columns = shape
        for row in range(self.top // rows, math.ceil(self.bottom / rows)):
            for column in range(self.left // columns, math.ceil(self.right / columns)):
                yield (row, column), Box(0, 0, rows, columns).moved(row * rows, column * columns)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Where this lies in an array that covers `outer`."""
        top, left = outer.top, outer.left
        return slice(self.top - top, self.bottom - top), slice(self.left - left, self.right - left)


def mapped_boxes(boxes: np.ndarray, transform: Affine) -> np.ndarray:
    """The whole-pixel boxes that hold N x 4 boxes once they are transformed."""
    boxes = np.asarray(boxes, float).reshape(-1, 4)
    across, down = boxes[:, [1, 3, 1, 3]], boxes[:, [0, 0, 2, 2]]
    x = transform.a * across + transform.b * down + transform.c
    y = transform.d * across + transform.e * down + transform.f
    slack = 1e-3  # for rounding in coordinates
    starts = np.floor(np.column_stack([y.min(axis=1), x.min(axis=1)]) + slack)
    ends = np.ceil(np.column_stack([y.max(axis=1), x.max(axis=1)]) - slack)
    return np.hstack([starts, ends]).astype(np.int64)


@dataclass(frozen=True)
class Tile:
    """The core of one piece of work, in grid pixels."""

    row: int
    col: int
    height: int
    width: int

    @property
    def box(self) -> Box:
        return Box(self.row, self.col, self.row + self.height, self.col + self.width)


@dataclass(frozen=True)
class Grid:
    """Pixels that are square on the ground, along the mosaic's axes."""

    transform: Affine  # pixel corner to CRS
    width: int
    height: int
    gsd_mm: float
    scale: tuple[float, float] = (1.0, 1.0)  # source pixels in one of these: across, down
    origin: tuple[int, int] = (0, 0)  # the mosaic's row and column at this grid's first corner

    @property
    def to_mosaic(self) -> Affine:
        return Affine.translation(*self.origin[::-1]) @ Affine.scale(*self.scale)

    def tile_side(self, wanted: int) -> int:
        """Under `wanted` for very fine imagery, and still a multiple of 16."""
        while wanted * max(self.scale) > LARGEST_READ and wanted > 64:
            wanted = wanted // 32 * 16
        return wanted

    @classmethod
    def over(
        cls,
        transform: Affine,
        box: Box,
        pixel_mm: tuple[float, float],
        gsd_range_mm: tuple[float, float] | None,
    ) -> Self:
        finest, coarsest = gsd_range_mm or (0, math.inf)
        # Leave an axis as it is if either will do, and the finer if both will.
        usable = [size for size in pixel_mm if finest / _TOLERANCE <= size <= coarsest * _TOLERANCE]
        target = min(usable) if usable else float(np.clip(min(pixel_mm), finest, coarsest))
        across, down = (_exact_scale(target / size) for size in pixel_mm)
        return cls(
            transform=transform @ Affine.translation(box.left, box.top) @ Affine.scale(across, down),
            width=max(1, round(box.shape[1] / across)),
            height=max(1, round(box.shape[0] / down)),
            gsd_mm=math.sqrt(pixel_mm[0] * across * pixel_mm[1] * down),
            scale=(across, down),
            origin=(box.top, box.left),
        )


def _exact_scale(scale: float) -> float:
    """A short binary fraction near `scale`, so that both grids meet exactly every few dozen pixels."""
    if 1 / _TOLERANCE <= scale <= _TOLERANCE:
        return 1.0
    steps = 2 ** max(0, 5 - math.floor(math.log2(scale)))
    return round(scale * steps) / steps
