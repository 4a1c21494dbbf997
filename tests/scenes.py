"""Drawn crack masks, for tests with exact answers."""

from pathlib import Path

import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.features import rasterize

SAMPLES = Path(__file__).parents[1] / "sample_surveys"
CRS = "EPSG:32633"
# 180 km from the central meridian, where a UTM metre is a ground metre.
ORIGIN = (680_000.0, 5_000_000.0)
GSD_M = 0.003


def grid(gsd_m=GSD_M):
    return Affine(gsd_m, 0, ORIGIN[0], 0, -gsd_m, ORIGIN[1])


def drawn(lines, shape, width=3):
    """A mask of the pixels whose centres lie within half of `width` of the lines, given in pixels."""
    strokes = [shapely.buffer(line, width / 2) for line in lines]
    return rasterize(strokes, shape, dtype="uint8") if strokes else np.zeros(shape, np.uint8)


def write_raster(path, pixels, *, gsd_m=GSD_M, **profile):
    bands = pixels[None] if pixels.ndim == 2 else np.moveaxis(pixels, -1, 0)
    profile = {"crs": CRS, "transform": grid(gsd_m)} | profile
    count, height, width = bands.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile) as raster:
        raster.write(bands)
    return path


def ray(centre, degrees, start, stop):
    heading = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    return shapely.LineString([np.add(centre, heading * start), np.add(centre, heading * stop)])


def ring(centre, radius):
    return shapely.Point(centre).buffer(radius, quad_segs=64).exterior
