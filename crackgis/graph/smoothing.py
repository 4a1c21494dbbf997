"""Pixel paths to lines whose length is the crack's. Summed pixel steps would overstate it by up to 8%."""

import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from crackgis.geometry import Points, Ragged, Shapes, as_points, as_xy, cross, ranges, unit
from crackgis.graph.skeleton_graph import SkeletonGraph

_BATCH = 1000  # Branches at a time: unsimplified lines take far more memory than the pixels do.
_PIXELS = Affine.identity()
_ROUNDS = 5
_PIXEL_ERROR = 0.5
_SIMPLIFY_PX = 0.45
_STRAIGHT_PX = 30
_LEAST_CORNER = np.sin(np.radians(30))


def smooth_lines(graph: SkeletonGraph, transform: Affine = _PIXELS) -> Shapes:
    """A LineString for each branch. `transform` is from pixels, centred at whole numbers. Nodes stay put."""
    across, down, origin = (complex(*vector) for vector in transform.column_vectors)
    batches = [np.empty(0, object)]
    for first in range(0, len(graph.paths), _BATCH):
        offsets = graph.paths.offsets[first : first + _BATCH + 1]
        paths = Ragged(graph.paths.values[offsets[0] : offsets[-1]], offsets - offsets[0])
        vertices, rows = _simplified(_smoothed(graph.points.take(paths.values), paths), paths)
        vertices, offsets = _with_corners(vertices, rows, graph.end_strokes[first : first + _BATCH])
        placed = vertices.real * across + vertices.imag * down + origin
        batches.append(_lines(placed, offsets))
    return np.concatenate(batches)


def _simplified(points: Points, paths: Ragged) -> tuple[Points, Ragged]:
    lines = shapely.simplify(_lines(points, paths.offsets), _SIMPLIFY_PX, preserve_topology=False)
    vertices = as_points(shapely.get_coordinates(lines))
    return vertices, Ragged.of_sizes(np.arange(len(vertices)), shapely.get_num_coordinates(lines))


def _smoothed(points: Points, paths: Ragged) -> Points:
    """A moving average that leaves nodes in place, and moves no point more than half a pixel."""
    # Working on each point's small displacement keeps single precision exact enough, anywhere in a mosaic.
    bend = np.zeros(len(points), np.complex64)
    bend[1:-1] = np.diff(points, 2)
    nodes = np.append(paths.offsets[:-1], paths.offsets[1:] - 1)
    moved = np.zeros_like(bend)
    for _ in range(_ROUNDS):
        moved[1:-1] = (moved[:-2] + moved[1:-1] + moved[2:] + bend[1:-1]) * np.float32(1 / 3)
        moved[nodes] = 0
    # Staircases lie within half a pixel of the true line. Anything further is a real bend, and stays.
    return points + moved * (_PIXEL_ERROR / np.maximum(np.abs(moved), _PIXEL_ERROR))


def _with_corners(vertices: Points, rows: Ragged, stroke: NDArray) -> tuple[NDArray, NDArray]:
    """Thinning and smoothing both cut corners. Where two long, straight segments nearly meet, join them."""
    steps, row = np.diff(vertices), rows.rows()
    straight = np.flatnonzero((np.abs(steps) >= _STRAIGHT_PX) & (np.diff(row) == 0))
    before, after = straight[:-1], straight[1:]
    gap = vertices[after] - vertices[before + 1]
    incoming, outgoing = unit(steps[before]), unit(steps[after])
    turn = cross(incoming, outgoing)
    is_corner = (row[before] == row[after]) & (after > before + 1) & (np.abs(turn) >= _LEAST_CORNER)
    is_corner &= (np.abs(gap) <= 2 * stroke[row[before]] + 8) & (after <= before + 6)
    before, after = before[is_corner], after[is_corner]
    vertices[before + 1] += incoming[is_corner] * cross(gap, outgoing)[is_corner] / turn[is_corner]
    cut = ranges(before + 2, after - before - 1)
    return np.delete(vertices, cut), rows.offsets - np.searchsorted(cut, rows.offsets)


def _lines(points: NDArray, offsets: NDArray[np.intp]) -> Shapes:
    return shapely.from_ragged_array(shapely.GeometryType.LINESTRING, as_xy(points), (offsets,))
