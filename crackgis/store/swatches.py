"""Checking that a raster is a survey's own, by comparing sample squares with the stored mean colours."""

import json
import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
import pyproj
import shapely
from affine import Affine

from crackgis.files.seal import has_table
from crackgis.raster import Mosaic, Tile
from crackgis.store.evidence import APPEARANCE_CELL_PX
from crackgis.store.geopackage import connect
from crackgis.store.survey import Survey

_SIDE, _FEWEST_CELLS = 16, 16
_LARGEST_DIFFERENCE = 2.0  # RMS grey levels, after matching brightness and contrast
_TREND_SWATCHES = 16
_TREND_TABLE = "crackgis_swatches"


@dataclass(frozen=True)
class Swatch:
    """A small square of ground, as the mean green of each cell. NaN is outside the footprint."""

    crs: pyproj.CRS
    transform: Affine  # from a cell's corner to the CRS
    green: np.ndarray


def swatches_of(survey: Survey, most: int = 200) -> list[Swatch]:
    """Spread over the whole survey, so that one replaced file of many shows. A mask's survey has none."""
    observed, crs = survey.footprint.union_all(), survey.footprint.crs
    shapely.prepare(observed)
    with connect(survey.path) as database:
        (count,) = database.execute("SELECT count(*) FROM evidence").fetchone()
    every, each = max(1, math.ceil(count / most)), max(1, most // max(count, 1))
    swatches = []
    for number, tile in enumerate(survey.evidence()):
        if number % every or (cells := tile.appearance()) is None:
            continue
        transform = tile.transform @ Affine.scale(APPEARANCE_CELL_PX)
        rows, columns = np.indices(cells.shape[:2]) + 0.5
        inside = shapely.contains_xy(observed, *(transform @ (columns, rows)))
        green = np.where(_inner(inside), cells[..., 1], np.nan)
        squares = [
            Swatch(crs, transform @ Affine.translation(left, top), green[top:, left:][:_SIDE, :_SIDE])
            for top in range(0, green.shape[0], _SIDE)
            for left in range(0, green.shape[1], _SIDE)
        ]
        swatches += sorted(squares, key=lambda square: -np.isfinite(square.green).sum())[:each]
    return [swatch for swatch in swatches if np.isfinite(swatch.green).sum() >= _FEWEST_CELLS]


def differs(mosaic: Mosaic, swatches: Iterable[Swatch]) -> bool:
    """Whether the mosaic shows other pixels than the swatches anywhere, or none of their ground at all."""
    differences = [_rms_difference(mosaic, swatch) for swatch in swatches]
    compared = [levels for levels in differences if levels is not None]
    return bool(differences) and (not compared or max(compared) > _LARGEST_DIFFERENCE)


def _rms_difference(mosaic: Mosaic, swatch: Swatch) -> float | None:
    rows, columns = swatch.green.shape
    height, width = rows * APPEARANCE_CELL_PX, columns * APPEARANCE_CELL_PX
    x, y = np.transpose([swatch.transform @ corner for corner in [(0, 0), (columns, 0), (0, rows)]])
    if swatch.crs != mosaic.crs and swatch.crs.geodetic_crs and mosaic.crs.geodetic_crs:
        x, y = pyproj.Transformer.from_crs(swatch.crs, mosaic.crs, always_xy=True).transform(x, y)
    metres = mosaic.projection.to_metres(np.column_stack([x, y]))
    pixel_mm = max(1000 * math.dist(metres[0], metres[1]) / width, mosaic.gsd_mm)
    grid = mosaic.grid((pixel_mm, pixel_mm))
    # Over one swatch, any two coordinate systems differ by an affine transform.
    origin, right, down = np.column_stack(~grid.transform @ (x, y))
    across, downward = (right - origin) / width, (down - origin) / height
    to_grid = Affine(across[0], downward[0], origin[0], across[1], downward[1], origin[1])
    corners = np.array([origin, right, down, right + down - origin])
    (left, top), (east, bottom) = (
        np.floor(corners.min(axis=0)).astype(int),
        np.ceil(corners.max(axis=0)).astype(int),
    )
    patch = mosaic.read(grid, Tile(int(top), int(left), int(bottom - top), int(east - left)), 0)
    if patch is None:
        return None
    # OpenCV counts from pixel centres.
    matrix = Affine.translation(-left - 0.5, -top - 0.5) @ to_grid @ Affine.translation(0.5, 0.5)
    pixels = np.dstack([patch.pixels, patch.valid * np.uint8(255)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(pixels, np.reshape(matrix[:6], (2, 3)), (width, height), flags=flags)
    # Every fourth row, as the evidence takes them.
    cells = cv2.resize(pixels[::4], swatch.green.shape[::-1], interpolation=cv2.INTER_AREA)
    both = (cells[..., 3] == 255) & np.isfinite(swatch.green)
    if both.sum() < _FEWEST_CELLS:
        return None
    then, now = swatch.green[both], cells[..., 1][both].astype(float)
    contrast = np.clip(then.std() / max(now.std(), 1e-6), 0.5, 2)
    return float((then - contrast * now).std())


def _inner(inside: np.ndarray) -> np.ndarray:
    """Cells at the edge are partly painted over."""
    return cv2.erode(inside.view(np.uint8), np.ones((3, 3), np.uint8)) > 0


def write_trend_swatches(database: sqlite3.Connection, surveys: Iterable[Survey]) -> None:
    """A trend is reported without its surveys, so it keeps a few swatches of each."""
    database.execute(f"CREATE TABLE {_TREND_TABLE} (date TEXT, crs TEXT, transform TEXT, green TEXT)")
    database.executemany(
        f"INSERT INTO {_TREND_TABLE} VALUES (?, ?, ?, ?)",
        (
            (
                str(survey.run.date),
                each.crs.to_wkt(),
                json.dumps(each.transform[:6]),
                json.dumps(each.green.tolist()),
            )
            for survey in surveys
            for each in swatches_of(survey, _TREND_SWATCHES)
        ),
    )


def read_trend_swatches(database: sqlite3.Connection, date: str) -> list[Swatch]:
    """A trend from release 0.1 has none."""
    if not has_table(database, _TREND_TABLE):
        return []
    rows = database.execute(f"SELECT crs, transform, green FROM {_TREND_TABLE} WHERE date = ?", [date])
    return [
        Swatch(pyproj.CRS(crs), Affine(*json.loads(transform)), np.array(json.loads(green)))
        for crs, transform, green in rows
    ]
