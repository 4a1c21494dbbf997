"""Synthetic surveys of long roads, written straight from lines, with a known georeferencing error."""

import datetime
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from crackgis.condition.assessment import assess
from crackgis.geometry import LocalProjection
from crackgis.graph import graph_tables
from crackgis.store import Run, SurveyLayers, write_survey
from crackgis.store.evidence import FAINT_CELL_PX, EvidenceTile, encode_appearance, encode_faint
from crackgis.zones.layout import Layout

CRS = "EPSG:32633"
# 180 km from the central meridian, where a UTM metre is a ground metre.
ORIGIN = 680_000 + 5_000_000j
ROAD_WIDTH_M = 7.0
BRANCHES_A_CRACK = 7

_GSD_M, _TILE_PX = 0.003, 1024
_STEP_M, _STEPS = 0.025, 10

Move = Callable[[np.ndarray], np.ndarray]


def cracks(seed: int, length_m: float, count: int) -> np.ndarray:
    """Cracks by branches by vertices, as metres along + across * 1j. Each is a trunk with three twigs."""
    rng = np.random.default_rng(seed)

    def walks(start: np.ndarray, heading: np.ndarray) -> np.ndarray:
        steps = _STEP_M * np.exp(1j * (heading[:, None] + rng.normal(0, 0.45, (count, _STEPS))))
        return np.column_stack([start, start[:, None] + steps.cumsum(axis=1)])

    start = rng.uniform(1, length_m - 1, count) + 1j * rng.uniform(1, ROAD_WIDTH_M - 1, count)
    heading = rng.uniform(0, 2 * np.pi, count)
    branches = []
    for number in range(4):
        if number:
            branches.append(walks(start, heading + (-1) ** number * 1.3))
        branches.append(walks(start, heading))
        start = branches[-1][:, -1]
    return np.stack(branches, axis=1)


def georeferencing_error(length_m: float, shift: complex, degrees: float, drift_m: float) -> Move:
    """A drift that swings through `drift_m` every 100 m, a turn about the road's middle, and a shift."""
    middle = complex(length_m, ROAD_WIDTH_M) / 2

    def move(places: np.ndarray) -> np.ndarray:
        drift = drift_m / 2 * np.exp(1j * np.pi * places.real / 100)
        return (places + drift - middle) * np.exp(1j * np.radians(degrees)) + middle + shift

    return move


def write_road(path: Path, branches: np.ndarray, length_m: float, year: int, move: Move = np.asarray) -> Path:
    """A survey of these branches, each vertex off by about a millimetre as a model would draw it."""
    places = move(branches.reshape(-1, branches.shape[-1])) + ORIGIN
    places[:, 1:-1] += np.random.default_rng(year).normal(0, 0.001, (len(places), _STEPS - 1, 2)) @ [1, 1j]
    lines = shapely.linestrings(places.real, places.imag)
    outline = shapely.get_coordinates(shapely.box(0, 0, length_m, ROAD_WIDTH_M).segmentize(1))
    outline = move(outline @ [1, 1j]) + ORIGIN
    footprint = shapely.MultiPolygon([shapely.Polygon(np.column_stack([outline.real, outline.imag]))])
    observed = gpd.GeoDataFrame({"area_m2": [footprint.area]}, geometry=[footprint], crs=CRS)
    measures = {"width_mean_mm": 8.0, "width_max_mm": 9.0, "width_error_mm": 2.0, "width_resolved": True}
    table = gpd.GeoDataFrame(pd.DataFrame(measures, range(len(lines))), geometry=lines, crs=CRS)
    graph = graph_tables(
        table.assign(confidence=0.9), footprint, LocalProjection.around(observed), 1000 * _GSD_M
    )
    run = Run(datetime.date(year, 5, 1), 1000 * _GSD_M, path.name, "synthetic", "synthetic", {})
    layers = assess(SurveyLayers(run, graph._asdict()).with_frames(footprint=observed), Layout())
    write_survey(path, layers, _evidence(places, lines, footprint))
    return path


def _evidence(places: np.ndarray, lines: np.ndarray, footprint: shapely.Geometry) -> Iterator[EvidenceTile]:
    side, cell = _TILE_PX * _GSD_M, FAINT_CELL_PX * _GSD_M
    left, bottom, right, top = footprint.bounds
    xs, ys = (
        grid.ravel() for grid in np.meshgrid(np.arange(left, right, side), np.arange(top, bottom, -side))
    )
    boxes, tree = shapely.box(xs, ys - side, xs + side, ys), shapely.STRtree(lines)
    pavement = encode_appearance(
        np.random.default_rng(0).integers(100, 140, (_TILE_PX, _TILE_PX, 3), np.uint8)
    )
    shapely.prepare(footprint)
    for tile in np.flatnonzero(shapely.intersects(footprint, boxes)):
        cells = (places[tree.query(boxes[tile])] - complex(xs[tile], ys[tile])) / cell
        faint = np.zeros((_TILE_PX // FAINT_CELL_PX,) * 2, np.uint8)
        cv2.polylines(
            faint, list(np.floor(np.dstack([cells.real, -cells.imag])).astype(np.int32)), False, 230
        )
        transform = Affine(_GSD_M, 0, xs[tile], 0, -_GSD_M, ys[tile])
        yield EvidenceTile.of_tile(transform, _TILE_PX, _TILE_PX, encode_faint(faint), pavement)
