"""Reading imagery and masks block by block, in true ground units."""

from crackgis.raster.footprint import footprint_piece, join_footprint
from crackgis.raster.grid import Block, Grid
from crackgis.raster.ground import Ground
from crackgis.raster.mosaic import Mosaic, Patch
from crackgis.raster.opening import open_imagery, open_mask

__all__ = [
    "Block",
    "Grid",
    "Ground",
    "Mosaic",
    "Patch",
    "footprint_piece",
    "join_footprint",
    "open_imagery",
    "open_mask",
]
