"""Large JPEG GeoTIFFs for timing, laid out from real flights."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

PIECE_ROWS, PIECE_COLUMNS = 1280, 2560
PIECE_MEGAPIXELS = PIECE_ROWS * PIECE_COLUMNS / 1e6


def cracked_pieces(surveys: Path) -> list[np.ndarray]:
    """Most of each real flight, in each of four mirrorings."""
    pieces = []
    for path in sorted(surveys.glob("*/flight_3mm.tif")):
        with rasterio.open(path) as raster:
            piece = raster.read(window=Window(0, 0, PIECE_COLUMNS, PIECE_ROWS))
        pieces += [piece, piece[:, :, ::-1], piece[:, ::-1], piece[:, ::-1, ::-1]]
    return pieces


def sound_piece(surveys: Path) -> np.ndarray:
    """The least cracked square of the labelled pavement, mirrored out to the size of a piece."""
    side, squares = 256, []
    for path in sorted(surveys.glob("*/labels_3mm.tif")):
        with rasterio.open(path) as labels, rasterio.open(path.with_name("flight_3mm.tif")) as flight:
            marked, pixels = labels.read(1) > 0, flight.read()
        for row, column in itertools.product(range(0, PIECE_ROWS, side), range(0, PIECE_COLUMNS, side)):
            square = np.s_[row : row + side, column : column + side]
            squares.append((marked[square].sum(), pixels[:, *square].std(), pixels[:, *square]))
    square = min(squares, key=lambda entry: entry[:2])[2]
    return np.pad(square, ((0, 0), (0, PIECE_ROWS - side), (0, PIECE_COLUMNS - side)), mode="symmetric")


def write_mosaic(path: Path, placed: Iterable[tuple[int, int, np.ndarray]]) -> float:
    """Write pieces at (row, column) of a grid of pieces, and return the megapixels written."""
    placed = list(placed)
    height = (max(row for row, _, _ in placed) + 1) * PIECE_ROWS
    width = (max(column for _, column, _ in placed) + 1) * PIECE_COLUMNS
    transform = Affine(0.003, 0, 500_000, 0, -0.003, 2_500_000)
    layout = {
        "tiled": True,
        "compress": "jpeg",
        "photometric": "ycbcr",
        "jpeg_quality": 90,
        "sparse_ok": True,
    }
    profile = {"crs": "EPSG:32649", "transform": transform, "dtype": "uint8", "bigtiff": True}
    with (
        rasterio.Env(GDAL_CACHEMAX=64 << 20),
        rasterio.open(path, "w", "GTiff", width, height, 3, **profile, **layout) as raster,
    ):
        for row, column, piece in placed:
            raster.write(
                piece, window=Window(column * PIECE_COLUMNS, row * PIECE_ROWS, PIECE_COLUMNS, PIECE_ROWS)
            )
    return len(placed) * PIECE_MEGAPIXELS


def road_pieces(surveys: Path, cracked_every: int) -> Iterator[np.ndarray]:
    """An endless road on which one piece in `cracked_every` is densely cracked."""
    cracked, sound = itertools.cycle(cracked_pieces(surveys)), sound_piece(surveys)
    return (sound if number % cracked_every else next(cracked) for number in itertools.count())


def write_road(path: Path, surveys: Path, megapixels: float, cracked_every: int = 1) -> float:
    """A straight road, two pieces wide."""
    count = 2 * int(np.ceil(megapixels / PIECE_MEGAPIXELS / 2))
    pieces = itertools.islice(road_pieces(surveys, cracked_every), count)
    return write_mosaic(path, ((*divmod(number, 2), piece) for number, piece in enumerate(pieces)))
