"""Reading imagery and masks tile by tile, in true ground units."""

from crackgis.raster.grid import Grid, Tile
from crackgis.raster.mosaic import Mosaic, TileImage
from crackgis.raster.opening import open_imagery, open_mask

__all__ = ["Grid", "Mosaic", "Tile", "TileImage", "open_imagery", "open_mask"]
