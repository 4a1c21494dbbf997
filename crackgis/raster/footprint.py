"""The ground that was observed, as polygons."""

from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np
import shapely

from crackgis.geometry import transformed
from crackgis.raster.grid import Grid, Tile

_TOLERANCE_PX = 1.0  # takes the stairs out of a slanting edge


def footprint_piece(valid_core: np.ndarray, tile: Tile) -> shapely.Geometry:
    """The valid pixels of one tile, exactly, in the grid's pixel-corner coordinates (column, row)."""
    if valid_core.all():
        return shapely.box(tile.col, tile.row, tile.col + tile.width, tile.row + tile.height)
    # OpenCV's outlines run through pixels' centres. At twice the size, each of those has one nearest corner.
    doubled = cv2.resize(valid_core.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    outlines, relations = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = defaultdict(list)
    for index, outline in enumerate(outlines):
        parent = relations[0, index, 3]
        rings[index if parent < 0 else parent].append((outline[:, 0] + 1) // 2 + (tile.col, tile.row))
    areas = shapely.MultiPolygon([(shell, holes) for shell, *holes in rings.values()])
    return shapely.make_valid(areas, method="structure", keep_collapsed=False)


def join_footprint(pieces: Iterable[shapely.Geometry], grid: Grid) -> shapely.MultiPolygon:
    """All the pieces as one shape in the CRS, within a pixel of the exact outline."""
    joined = shapely.union_all(list(pieces))
    joined = transformed(shapely.simplify(joined, _TOLERANCE_PX), grid.transform)
    joined = shapely.make_valid(joined, method="structure", keep_collapsed=False)
    return shapely.MultiPolygon([part for part in shapely.get_parts(joined) if part.area])
