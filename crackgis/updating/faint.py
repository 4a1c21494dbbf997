"""Tracing a missed crack in an accepted review area, by a lower threshold on the stored probabilities."""

from collections.abc import Iterable

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from crackgis.extract.branches import build_graph
from crackgis.extract.centreline import Centreline
from crackgis.geometry import Shapes, transformed
from crackgis.graph.smoothing import smooth_lines
from crackgis.graph.thinning import thin
from crackgis.store.evidence import FAINT_CELL_PX, FAINTEST, EvidenceTile

_SHARE_OF_PEAK = 0.35
_GAP_CELLS = 5
_CLEAR_CELLS = 2
_MOST_CELLS = 1 << 20


def faint_lines(
    place: shapely.Geometry, tiles: Iterable[EvidenceTile], known: Shapes, gsd_mm: float
) -> Shapes:
    """Lines along the strongest evidence in `place` that `known` lines do not explain. All are in the CRS."""
    tiles = list(tiles)
    if not tiles:
        return np.empty(0, object)
    cells = tiles[0].transform @ Affine.scale(FAINT_CELL_PX)
    left, top, right, bottom = np.rint(transformed(place, ~cells).buffer(2 * _GAP_CELLS).bounds).astype(int)
    if (right - left) * (bottom - top) > _MOST_CELLS:
        return np.empty(0, object)
    cells @= Affine.translation(left, top)
    size = (right - left, bottom - top)
    evidence = np.zeros(size[::-1], np.uint8)
    for tile in tiles:
        shift = np.rint(np.reshape((~cells @ tile.transform @ Affine.scale(FAINT_CELL_PX))[:6], (2, 3)))
        evidence |= cv2.warpAffine(tile.faint(), shift, size, flags=cv2.INTER_NEAREST)

    area, drawn = transformed(place, ~cells), transformed(shapely.MultiLineString(list(known)), ~cells)
    # A review area stops short of the detected centreline, but its crack may carry on to it.
    area |= area.buffer(_GAP_CELLS) & drawn.buffer(_GAP_CELLS)
    unexplained = area - drawn.buffer(_CLEAR_CELLS)
    if unexplained.is_empty:
        return np.empty(0, object)
    peak = evidence[geometry_mask([unexplained], evidence.shape, Affine.identity(), invert=True)].max(
        initial=0
    )
    smooth = cv2.resize(evidence, None, fx=FAINT_CELL_PX, fy=FAINT_CELL_PX, interpolation=cv2.INTER_LINEAR)
    rows, columns = np.nonzero(thin(smooth >= max(_SHARE_OF_PEAK * peak, FAINTEST)))
    network = build_graph(Centreline.unmeasured(rows, columns, np.full(len(rows), 255, np.uint8)), gsd_mm, 0)
    lines = shapely.transform(smooth_lines(network), lambda xy: (xy + 0.5) / FAINT_CELL_PX)
    parts = shapely.get_parts(shapely.intersection(lines, unexplained))
    is_stub = (shapely.length(parts) < _CLEAR_CELLS) & shapely.dwithin(parts, unexplained.boundary, 1e-6)
    return np.array(
        [transformed(part, cells) for part in parts[~is_stub & (shapely.length(parts) > 0)]], object
    )
