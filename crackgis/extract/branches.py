"""The crack extractors. Each tile is thinned, and the pixels of all tiles are traced as one graph."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray

from crackgis.extract.centreline import Centreline, skeleton_centreline
from crackgis.extract.extractor import Arrays, Extraction, TileMaps, Tiles
from crackgis.extract.masks import mask_centreline
from crackgis.extract.widths import Widths, branch_widths, mask_widths
from crackgis.graph.cleaning import clean
from crackgis.graph.skeleton_graph import SkeletonGraph
from crackgis.graph.smoothing import smooth_lines
from crackgis.graph.thinning import thin
from crackgis.graph.tracing import trace

WidthRule = Callable[[NDArray[np.float16], NDArray[np.intp], int, float], Widths]


@dataclass(frozen=True)
class SkeletonExtractor:
    """Cracks from a model's skeleton map: lines above `low` that somewhere reach `high` (hysteresis)."""

    low: float
    high: float
    gsd_mm: float
    name = "centreline"

    def from_tile(self, maps: TileMaps) -> Arrays:
        return vars(skeleton_centreline(maps, level(self.low), level(self.high), self.gsd_mm))

    def merge(self, tiles: Tiles, into: Extraction) -> None:
        _add_branches(Centreline.of_tiles(tiles), self.high, branch_widths, into)


class MaskExtractor:
    """Cracks from anyone's mask, as wide as the mask draws them."""

    name = "centreline"

    def from_tile(self, maps: TileMaps) -> Arrays:
        return vars(mask_centreline(maps))

    def merge(self, tiles: Tiles, into: Extraction) -> None:
        _add_branches(Centreline.of_tiles(tiles), 0.5, mask_widths, into)


def _add_branches(centreline: Centreline, high: float, width_rule: WidthRule, into: Extraction) -> None:
    into.graph = graph = build_graph(centreline, into.grid.gsd_mm, high)

    def measure() -> Widths:
        paths = graph.paths
        profiled = np.flatnonzero(centreline.profiled[paths.values])
        profile_row = np.cumsum(centreline.profiled, dtype=np.int32).take(paths.values[profiled]) - 1
        branch = np.searchsorted(paths.offsets, profiled, "right") - 1
        return width_rule(centreline.profiles.take(profile_row, 0), branch, len(paths), into.source_gsd_mm)

    with ThreadPoolExecutor(1) as beside:
        widths = beside.submit(measure)
        lines = smooth_lines(graph, into.grid.transform @ Affine.translation(0.5, 0.5))
    fields = {f"width_{name}": values for name, values in widths.result()._asdict().items()}
    fields["confidence"] = graph.means(graph.strength) / 255
    into.layers["branches"] = gpd.GeoDataFrame(fields, geometry=lines, crs=into.projection.crs)


def level(probability: float) -> int:
    """The lowest value of an 8-bit map that reaches this probability."""
    return int(np.ceil(probability * 255))


def build_graph(centreline: Centreline, gsd_mm: float, high: float) -> SkeletonGraph:
    paths = trace(centreline.rows, centreline.columns)
    traced = SkeletonGraph(centreline.points(), centreline.strength, centreline.stroke(), paths)
    return clean(traced, gsd_mm, level(high))


def centreline_pixels(
    skeleton: NDArray[np.uint8], low: float, high: float, gsd_mm: float
) -> NDArray[np.bool_]:
    """The branches that `process` would find in one skeleton map, drawn one pixel wide."""
    rows, columns = np.nonzero(thin(skeleton >= level(low)))
    graph = build_graph(Centreline.unmeasured(rows, columns, skeleton[rows, columns]), gsd_mm, high)
    return draw_lines(smooth_lines(graph), skeleton.shape)


def draw_lines(lines: NDArray[np.object_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Lines in pixel coordinates, with centres at whole numbers, as an 8-connected image."""
    image = np.zeros(shape, np.uint8)
    vertices = [np.rint(shapely.get_coordinates(line)).astype(np.int32) for line in lines]
    return thin(cv2.polylines(image, vertices, isClosed=False, color=1).view(bool))
