"""Painting over what was not observed, so that a model sees no edge there."""

import cv2
import numpy as np

from crackgis.raster.grid import Box

_CELL = 4  # the fill is smooth, so it is worked out for cells of this many pixels
_MARGIN = 32  # how far from the holes the pavement still colours them
_BAND = 16  # rows of cells enlarged at a time, and only as far as they have holes


def fill(pixels: np.ndarray, keep: np.ndarray) -> None:
    """Replaces the RGB pixels where `keep` (0 or 255) is 0 by a blend of the nearest of the rest."""
    left, top, width, height = cv2.boundingRect(~keep)
    holes = Box(top // _CELL * _CELL, left // _CELL * _CELL, top + height, left + width)
    extent = Box(0, 0, *keep.shape)
    near_holes = holes.grown(_MARGIN).clipped(extent).within(extent)
    _fill_all(pixels[near_holes], keep[near_holes])


def _fill_all(pixels: np.ndarray, keep: np.ndarray) -> None:
    whole = _shrunk(keep) == 255
    cells = cv2.cvtColor(_shrunk(pixels), cv2.COLOR_RGB2RGBA)  # alpha is the weight
    if whole.any():
        spread = _spread(cv2.copyTo(cells, whole.view(np.uint8)).astype(np.float32))
        colours = cv2.cvtColor(cv2.convertScaleAbs(spread), cv2.COLOR_RGBA2RGB)
    else:
        colours = np.full((*whole.shape, 3), cv2.mean(pixels, keep)[:3], np.uint8)

    extent = Box(0, 0, *keep.shape)
    for top in range(0, len(whole), _BAND):
        columns = np.flatnonzero(~whole[top : top + _BAND].all(axis=0))
        if not columns.size:
            continue
        holes = Box(top, int(columns[0]), top + _BAND, int(columns[-1]) + 1)
        around = holes.grown(1).clipped(Box(0, 0, *whole.shape))
        smooth = cv2.resize(colours[around.within(extent)], None, fx=_CELL, fy=_CELL)
        target = _in_pixels(holes).clipped(extent)
        place = target.within(extent)
        cv2.copyTo(smooth[target.within(_in_pixels(around))], ~keep[place], pixels[place])


def _in_pixels(cells: Box) -> Box:
    return Box(*(edge * _CELL for edge in cells))


def _shrunk(image: np.ndarray) -> np.ndarray:
    down, across = -image.shape[0] % _CELL, -image.shape[1] % _CELL
    if down or across:
        image = cv2.copyMakeBorder(image, 0, down, 0, across, cv2.BORDER_REPLICATE)
    for _ in range(2):  # halving has a fast path
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image


def _spread(weighted: np.ndarray) -> np.ndarray:
    """Push-pull: each level of a pyramid takes from the level above whatever weight it lacks."""
    height, width = weighted.shape[:2]
    if height == width == 1:
        return weighted * (255 / weighted[0, 0, 3])
    # Doubling what little weight there is keeps the fill true to the pixels just beside it.
    smaller = cv2.pyrDown(weighted)
    smaller *= np.minimum(2, 255 / np.maximum(smaller[..., 3:], 1e-9))
    above = cv2.pyrUp(_spread(smaller), dstsize=(width, height))
    return weighted + cv2.multiply(above, cv2.merge([1 - weighted[..., 3] / 255] * 4))
