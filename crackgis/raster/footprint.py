"""The ground that was observed, as polygons."""

from collections.abc import Iterable

import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes

from crackgis.raster.area import transformed
from crackgis.raster.files import quietly
from crackgis.raster.grid import Block, Grid

_TOLERANCE_PX = 1.0  # takes the stairs out of a slanting edge


def footprint_piece(valid_core: np.ndarray, block: Block) -> shapely.Geometry:
    """The valid pixels of one block, exactly, in the grid's pixel-corner coordinates (column, row)."""
    if valid_core.all():
        return shapely.box(block.col, block.row, block.col + block.width, block.row + block.height)
    with quietly():
        outlines = list(
            shapes(
                valid_core.astype(np.uint8), valid_core, transform=Affine.translation(block.col, block.row)
            )
        )
    return shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in outlines])


def join_footprint(pieces: Iterable[shapely.Geometry], grid: Grid) -> shapely.MultiPolygon:
    """All the pieces as one shape in the CRS, within a pixel of the exact outline."""
    joined = shapely.union_all(list(pieces))
    joined = transformed(shapely.simplify(joined, _TOLERANCE_PX), grid.transform)
    joined = shapely.make_valid(joined, method="structure", keep_collapsed=False)
    return shapely.MultiPolygon([part for part in shapely.get_parts(joined) if part.area])
