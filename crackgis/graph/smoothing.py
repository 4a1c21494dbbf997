"""Pixel paths to lines whose length is the crack's. Summed pixel steps would overstate it by up to 8%."""

import numpy as np
import shapely
from numpy.typing import NDArray

from crackgis.graph.network import Network

_ROUNDS = 8
_PIXEL_ERROR = 0.5
_SIMPLIFY_PX = 0.25


def smooth_lines(network: Network) -> NDArray[np.object_]:
    """A LineString for each branch, in pixel coordinates with centres at whole numbers. Nodes stay put."""
    paths = network.paths
    if not len(paths):
        return np.empty(0, object)
    points = network.points[paths.values]
    # Working on each point's small displacement keeps single precision exact enough, anywhere in a mosaic.
    bend = np.zeros(len(points), np.complex64)
    bend[1:-1] = np.diff(points, 2)
    nodes = np.append(paths.offsets[:-1], paths.offsets[1:] - 1)
    moved = np.zeros_like(bend)
    for _ in range(_ROUNDS):
        moved[1:-1] = (moved[:-2] + moved[1:-1] + moved[2:] + bend[1:-1]) * np.float32(1 / 3)
        moved[nodes] = 0
    # Staircases lie within half a pixel of the true line. Anything further is a real corner, and stays.
    moved *= _PIXEL_ERROR / np.maximum(np.abs(moved), _PIXEL_ERROR)
    coordinates = (points + moved).view(float).reshape(-1, 2)
    lines = shapely.from_ragged_array(shapely.GeometryType.LINESTRING, coordinates, (paths.offsets,))
    return shapely.simplify(lines, _SIMPLIFY_PX, preserve_topology=False)
