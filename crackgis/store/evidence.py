"""Coarse probability and colour rasters, kept in a survey so that later work needs no orthomosaic."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from affine import Affine
from numpy.typing import NDArray

from crackgis.store.geopackage import add_table

FAINT_CELL_PX = 4
APPEARANCE_CELL_PX = 16
FAINTEST = 5
"""Out of 255: a probability of 0.02. Anything fainter is stored as zero."""

_TABLE = """
    CREATE TABLE evidence (
        fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, min_x REAL, min_y REAL, max_x REAL, max_y REAL,
        transform TEXT, faint BLOB, appearance BLOB
    )
"""


@dataclass(frozen=True)
class EvidenceTile:
    """One tile's evidence, as PNG images. All of a survey's tiles lie on one grid, and none overlap."""

    transform: Affine
    """From the corner of a working pixel of this tile to the survey's CRS."""
    bounds: tuple[float, float, float, float]
    faint_png: bytes
    appearance_png: bytes | None

    @classmethod
    def of_tile(
        cls, transform: Affine, width: int, height: int, faint: bytes, appearance: bytes | None
    ) -> Self:
        xs, ys = zip(*(transform @ (x, y) for x in (0, width) for y in (0, height)), strict=True)
        return cls(transform, (min(xs), min(ys), max(xs), max(ys)), faint, appearance)

    def faint(self) -> NDArray[np.uint8]:
        """The highest centreline probability, out of 255, in each cell of `FAINT_CELL_PX`."""
        return _decode(self.faint_png)

    def appearance(self) -> NDArray[np.uint8] | None:
        """Mean red, green, blue and texture in each cell of `APPEARANCE_CELL_PX`. None for a mask's survey.

        Texture is four times the mean difference in green between pixels two apart.
        """
        return _decode(self.appearance_png) if self.appearance_png else None


def encode_faint(pooled_skeleton: NDArray[np.uint8]) -> bytes:
    return _encode(pooled_skeleton * (pooled_skeleton >= FAINTEST))


def encode_appearance(pixels: NDArray[np.uint8]) -> bytes:
    """From a tile's RGB, without its margin. Every fourth row is enough for a cell's mean."""
    step, size = 4, APPEARANCE_CELL_PX
    rows: NDArray = np.ascontiguousarray(pixels[::step])
    rows = cv2.copyMakeBorder(
        rows, 0, -len(rows) % (size // step), 0, -rows.shape[1] % size, cv2.BORDER_REFLECT
    )
    green = cv2.extractChannel(rows, 1)
    texture = cv2.copyMakeBorder(cv2.absdiff(green[:, 2:], green[:, :-2]), 0, 0, 1, 1, cv2.BORDER_REPLICATE)
    cells = (rows.shape[1] // size, len(rows) * step // size)
    planes = (rows, cv2.convertScaleAbs(texture, alpha=4))
    means = np.dstack([cv2.resize(plane, cells, interpolation=cv2.INTER_AREA) for plane in planes])
    return _encode(means)


def write_evidence(database: sqlite3.Connection, tiles: Iterable[EvidenceTile]) -> None:
    add_table(database, "evidence", _TABLE)
    database.executemany(
        "INSERT INTO evidence VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (
            (*tile.bounds, json.dumps(tuple(tile.transform)[:6]), tile.faint_png, tile.appearance_png)
            for tile in tiles
        ),
    )


def read_evidence(
    database: sqlite3.Connection, bounds: tuple[float, float, float, float] | None
) -> Iterator[EvidenceTile]:
    query = "SELECT * FROM evidence WHERE max_x >= ? AND max_y >= ? AND min_x <= ? AND min_y <= ?"
    for row in database.execute(query, bounds or (-np.inf, -np.inf, np.inf, np.inf)):
        extent = (row["min_x"], row["min_y"], row["max_x"], row["max_y"])
        yield EvidenceTile(Affine(*json.loads(row["transform"])), extent, row["faint"], row["appearance"])


def _encode(image: NDArray) -> bytes:
    return cv2.imencode(".png", _swap_red_and_blue(image))[1].tobytes()


def _decode(png: bytes) -> NDArray[np.uint8]:
    return _swap_red_and_blue(np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)))


def _swap_red_and_blue(image: NDArray) -> NDArray:
    """OpenCV holds colour as BGRA."""
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGBA2BGRA)
