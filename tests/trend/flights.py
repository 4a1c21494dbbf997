"""Small drawn surveys. Places are metres east + north * 1j from the south-west corner of a 6 by 4 m scene."""

import numpy as np
import pytest
import shapely
from affine import Affine

import crackgis
from benchmarks.known_change import lengths_by_status
from crackgis.store.trend_schema import CHANGED
from tests.scenes import ORIGIN, drawn, write_raster

SCENE = (0, 0, 6, 4)


def crack(start, end, seed=0):
    """A crack that wanders a few centimetres each side of the line between two places."""
    count = round(abs(end - start) / 0.08) + 1
    wander = np.random.default_rng(seed).uniform(-0.025, 0.025, count)
    wander[[0, -1]] = 0
    return np.linspace(start, end, count) + wander * 1j * (end - start) / abs(end - start)


def length(*cracks):
    return sum(np.abs(np.diff(vertices)).sum() for vertices in cracks)


OLD = [crack(0.5 + 0.5j, 3 + 0.8j, 1), crack(0.6 + 1.4j, 0.9 + 3.5j, 2), crack(3.9 + 3.5j, 5.5 + 2.9j, 3)]


def flown(folder, year, cracks, *, widths_mm=(), shift=0j, degrees=0.0, gsd_m=0.003, box=SCENE):
    """A survey of a mask of these cracks, misplaced by a turn about the scene's middle and a shift."""
    left, bottom, right, top = box
    shape = (round((top - bottom) / gsd_m), round((right - left) / gsd_m))
    mask = np.zeros(shape, np.uint8)
    for number, vertices in enumerate(cracks):
        line = shapely.linestrings((vertices.real - left) / gsd_m, (top - vertices.imag) / gsd_m)
        mask |= drawn([line], shape, dict(widths_mm).get(number, 12) / 1000 / gsd_m)
    transform = (
        Affine.translation(ORIGIN[0] + shift.real, ORIGIN[1] + shift.imag)
        @ Affine.rotation(degrees, (3, 2))
        @ Affine(gsd_m, 0, left, 0, -gsd_m, top)
    )
    raster = write_raster(folder / f"{year}.tif", mask, transform=transform)
    return crackgis.vectorize(raster, folder / f"{year}.gpkg", date=f"{year}-05-01", overwrite=True).path


def trend_of(*surveys):
    return crackgis.trend(surveys, surveys[0].with_name("trend.gpkg"), overwrite=True)


def assert_change(trend, **expected_m):
    """These lengths of change, to 5 cm and 3%, and none of any other kind."""
    found = lengths_by_status(trend.changes)
    for status in {*CHANGED, *expected_m}:
        expected = expected_m.get(status, 0)
        assert found[status] == pytest.approx(expected, abs=expected and 0.05 + 0.03 * expected), found


def reasons(trend):
    """The reasons given for more than a trifle of length."""
    lengths = trend.changes.groupby("reason")["length_m"].sum()
    return set(lengths.index[lengths > 0.3])


def at(place):
    return shapely.Point(ORIGIN[0] + place.real, ORIGIN[1] + place.imag)
