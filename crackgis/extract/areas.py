"""Areas, as polygons merged across tiles: the observed ground, and each distress that a model maps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.extract.extractor import Arrays, Extraction, TileMaps, Tiles
from crackgis.geometry import Shapes, transformed
from crackgis.raster import Grid, Tile
from crackgis.standards import catalogue

_TOLERANCE_PX = 1.0  # takes the stairs out of a slanting edge
_SPECK_PERIMETER_PX = 24  # simplifying so small a ring would lose much of its area
_LEAST_DEFECT_M2 = 0.005  # a circle 80 mm across; ASTM D6433's smallest pothole is 100 mm


class FootprintExtractor:
    name = "footprint"

    def from_tile(self, maps: TileMaps) -> Arrays:
        return _outlined(maps.valid, maps.tile)

    def merge(self, tiles: Tiles, into: Extraction) -> None:
        shapes = np.array([_merged(tiles, into.grid)])
        into.layers["footprint"] = gpd.GeoDataFrame(
            {"area_m2": into.projection.areas_m2(shapes)}, geometry=shapes, crs=into.projection.crs
        )


@dataclass(frozen=True)
class AreaExtractor:
    """A row of `defects` for each connected area in which an output's probability is over a half."""

    distress: str
    output: str

    @property
    def name(self) -> str:
        return f"{self.distress} from {self.output}"

    def from_tile(self, maps: TileMaps) -> Arrays:
        return _outlined(maps.observed(self.output) >= 128, maps.tile)

    def merge(self, tiles: Tiles, into: Extraction) -> None:
        parts = shapely.get_parts(_merged(tiles, into.grid))
        areas = into.projection.areas_m2(parts)
        largest_first = np.argsort(-areas, kind="stable")[: np.count_nonzero(areas >= _LEAST_DEFECT_M2)]
        shapes = [shapely.MultiPolygon([part]) for part in parts[largest_first]]
        found = gpd.GeoDataFrame(geometry=shapes, crs=into.projection.crs).assign(
            distress=self.distress, severity="unknown", origin="detected", status="open"
        )
        into.layers["defects"] = pd.concat([into.layers.get("defects"), found], ignore_index=True)


def area_extractors(outputs: Collection[str]) -> list[AreaExtractor]:
    """One for each distress in the catalogue that a model with these outputs maps."""
    rows = catalogue.DISTRESSES.values()
    return [AreaExtractor(row.name, row.output) for row in rows if row.output and row.output in outputs]


def _outlined(pixels: np.ndarray, tile: Tile) -> Arrays:
    return {"wkb": np.frombuffer(polygonize(pixels, tile).wkb, np.uint8)}


def _merged(tiles: Tiles, grid: Grid) -> shapely.MultiPolygon:
    return merge_polygons((shapely.from_wkb(arrays["wkb"].tobytes()) for _, arrays in tiles), grid)


def polygonize(pixels: np.ndarray, tile: Tile) -> shapely.Geometry:
    """The set pixels of one tile, exactly, in the grid's pixel-corner coordinates (column, row)."""
    if pixels.all():
        return shapely.box(tile.col, tile.row, tile.col + tile.width, tile.row + tile.height)
    if not pixels.any():
        return shapely.MultiPolygon()
    # OpenCV's outlines run through pixels' centres. At twice the size, each of those has one nearest corner.
    doubled = cv2.resize(pixels.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    outlines, relations = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    corners = (np.concatenate(outlines)[:, 0] + 1) // 2 + (tile.col, tile.row)
    numbers = np.arange(len(outlines))
    rings = shapely.linearrings(corners, indices=np.repeat(numbers, [len(line) for line in outlines]))
    shell = np.where(relations[0, :, 3] < 0, numbers, relations[0, :, 3])
    order = np.argsort(shell, kind="stable")
    return _multipolygon(rings[order], np.unique(shell, return_inverse=True)[1][order])


def merge_polygons(pieces: Iterable[shapely.Geometry], grid: Grid) -> shapely.MultiPolygon:
    """All the pieces as one shape in the CRS, within a pixel of the exact outline."""
    rings, polygon = shapely.get_rings(shapely.get_parts(shapely.union_all(list(pieces))), return_index=True)
    if not len(rings):
        return shapely.MultiPolygon()
    rings = shapely.simplify(rings, 0)  # without the vertices that seams leave on straight edges
    # Ring by ring: keeping all rings apart at once takes time that grows with the square of their number.
    is_speck = shapely.length(rings) <= _SPECK_PERIMETER_PX
    rings = np.where(is_speck, rings, shapely.simplify(rings, _TOLERANCE_PX))
    return _multipolygon(transformed(rings, grid.transform), polygon)


def _multipolygon(rings: Shapes, polygon: np.ndarray) -> shapely.MultiPolygon:
    """A valid shape from rings that may touch or cross. The first ring of each polygon is its shell."""
    shape = shapely.multipolygons(shapely.polygons(rings, indices=polygon))
    if shape.is_valid:
        return shapely.orient_polygons(shape, exterior_cw=True)
    parts = shapely.get_parts(shapely.make_valid(shape, method="structure", keep_collapsed=False))
    return shapely.MultiPolygon(list(parts))
