"""The area of interest, in a grid's pixels."""

from collections.abc import Sequence

import cv2
import numpy as np
import pyproj
import shapely
from affine import Affine
from rasterio.features import rasterize

from crackgis.errors import CrackgisError, at_fault
from crackgis.files import StrPath
from crackgis.geometry import transformed
from crackgis.raster.datasets import quietly
from crackgis.raster.grid import Box, Grid
from crackgis.vectors.features import read_features
from crackgis.vectors.shapes import repaired

_DETAILED_VERTICES = 1000  # a simpler outline keeps its corners exactly
_SMOOTHING_PX = 9


def area_of_interest(
    aoi: StrPath | None,
    bounds: Sequence[float] | None,
    crs: pyproj.CRS,
    transform: Affine,
    covered: np.ndarray,
) -> shapely.Geometry | None:
    """What lies in both `aoi` and `bounds`, in the mosaic's pixels. It must meet a `covered` box."""
    extent = shapely.box(*covered[:, 1::-1].min(axis=0), *covered[:, :1:-1].max(axis=0))
    shapes = {}
    if aoi is not None:
        with at_fault("aoi"):
            features = read_features(
                aoi, crs, "polygon", usual_layer="aoi", extent=transformed(extent, transform)
            )
        shapes["aoi"] = features.geometry.to_numpy()
    if bounds is not None:
        if len(bounds) != 4 or not (
            np.isfinite(bounds).all() and bounds[0] < bounds[2] and bounds[1] < bounds[3]
        ):
            raise CrackgisError(
                "--bounds is not a rectangle; give left, bottom, right and top in the raster's CRS",
                option="bounds",
            )
        shapes["bounds"] = np.array([shapely.box(*bounds)])
    if not shapes:
        return None
    area = extent
    left, bottom, right, top = transformed(extent, transform).bounds
    for option, polygons in shapes.items():
        polygons = transformed(polygons, ~transform)
        polygons = polygons[shapely.intersects(shapely.envelope(polygons), extent)]
        if len(polygons) == 1 and area.covers(polygons[0].envelope):
            area = polygons[0]  # An overlay takes time in the square of a ragged outline's teeth.
        else:
            area &= shapely.union_all(repaired(polygons))
        if not area.area or not meets(area, covered).any():
            name = f"The area in {aoi}" if option == "aoi" else "The box to survey"
            raise CrackgisError(
                f"{name} misses the raster, which spans {left:.10g} {bottom:.10g} {right:.10g} {top:.10g} "
                f"in {crs.name}.",
                f"Check the place and CRS of --{option}.",
                option=option,
            )
    return shapely.multipolygons([part for part in shapely.get_parts(area) if part.area])


def meets(area: shapely.Geometry, boxes: np.ndarray) -> np.ndarray:
    """Which of N x 4 boxes have a pixel's centre that may be in the area."""
    top, left, bottom, right = boxes.T
    tree = shapely.STRtree(shapely.box(left + 0.5, top + 0.5, right - 0.49, bottom - 0.49))
    return np.isin(np.arange(len(boxes)), tree.query(area, predicate="intersects"))


def inside(area: shapely.Geometry, grid: Grid, box: Box) -> np.ndarray | None:
    """Which pixels of a box of the grid have their centres in the area. None: all."""
    margin = _SMOOTHING_PX // 2 if shapely.get_num_coordinates(area) > _DETAILED_VERTICES else 0
    wider = box.grown(margin)
    to_mosaic = grid.to_mosaic @ Affine.translation(wider.left, wider.top)
    frame = shapely.box(*(to_mosaic @ (-1, -1)), *(to_mosaic @ (wider.shape[1] + 1, wider.shape[0] + 1)))
    part = shapely.clip_by_rect(area, *frame.bounds)
    if part.area >= frame.area * (1 - 1e-9):
        return None
    if not part.area:
        return np.zeros(box.shape, bool)
    with quietly():
        mask = rasterize([part], wider.shape, transform=to_mosaic, dtype="uint8")
    if margin:
        # Teeth finer than a pixel would shatter the footprint into specks, so the majority decides.
        mask = cv2.blur(mask * np.uint8(255), (_SMOOTHING_PX, _SMOOTHING_PX))[box.within(wider)] >> 7
    return mask.view(bool)
