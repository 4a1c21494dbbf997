"""Reading an orthomosaic and its label raster as samples."""

from pathlib import Path

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.raster import open_imagery, open_mask
from crackgis.raster.source import describe
from crackgis.training.metrics import HALF
from crackgis.training.samples import UNLABELLED, Sample

_SAMPLE_PX = 1024


def read_labelled_raster(image: Path, labels: Path, gsd_range_mm: tuple[float, float]) -> list[Sample]:
    """One sample for each tile that holds labels, read as `process` and `vectorize` would read them."""
    if not describe(image).transform:
        raise CrackgisError(
            f"{image} has no georeferencing. Put photographs in a folder of images/ and masks/."
        )
    samples = []
    with open_imagery(image) as imagery, open_mask(labels) as mask:
        corners = np.array([[0, mask.width, 0], [0, 0, mask.height], [1, 1, 1]])
        from_image, from_mask = (np.reshape(each.transform[:], (3, 3)) for each in (imagery, mask))
        offsets = np.linalg.solve(from_image, from_mask @ corners) - corners
        if mask.crs != imagery.crs or np.abs(offsets).max() > 0.5:
            raise CrackgisError(
                f"{labels} is not on the grid of {image}. Give it the same CRS, origin and pixels."
            )
        grid = imagery.grid(gsd_range_mm)
        for tile in imagery.tiles(grid, _SAMPLE_PX):
            drawn = mask.read(grid, tile, halo=0)
            seen = drawn and imagery.read(grid, tile, halo=0)
            if drawn and seen:
                values = np.where(drawn.valid & seen.valid, drawn.pixels >= HALF, np.uint8(UNLABELLED))
                samples.append(
                    Sample(f"{image.stem}_{tile.row}_{tile.col}", seen.pixels, values, grid.gsd_mm)
                )
    if not samples:
        raise CrackgisError(
            f"{labels} labels none of {image}. Use 0 for background and nodata for unlabelled."
        )
    return samples
