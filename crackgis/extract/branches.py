"""From the centreline pixels of every tile to measured branches."""

from collections.abc import Callable

import cv2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.extract.centreline import Centreline
from crackgis.extract.widths import Widths
from crackgis.graph.cleaning import clean
from crackgis.graph.skeleton_graph import SkeletonGraph
from crackgis.graph.smoothing import smooth_lines
from crackgis.graph.thinning import thin
from crackgis.graph.tracing import trace

WidthRule = Callable[[NDArray[np.float16], NDArray[np.intp], int, float], Widths]


def level(probability: float) -> int:
    """The lowest value of an 8-bit map that reaches this probability."""
    return int(np.ceil(probability * 255))


def traced_network(centreline: Centreline) -> SkeletonGraph:
    paths = trace(centreline.rows, centreline.columns)
    return SkeletonGraph(centreline.points(), centreline.strength, centreline.stroke(), paths)


def build_network(centreline: Centreline, gsd_mm: float, high: float) -> SkeletonGraph:
    return clean(traced_network(centreline), gsd_mm, level(high))


def measure_branches(
    network: SkeletonGraph, centreline: Centreline, width_rule: WidthRule, source_gsd_mm: float
) -> pd.DataFrame:
    """What only the pixels can tell about each branch: its width, and how sure the model is."""
    paths = network.paths
    profiled = np.flatnonzero(centreline.profiled[paths.values])
    profile_row = np.cumsum(centreline.profiled, dtype=np.int32).take(paths.values[profiled]) - 1
    profiles = centreline.profiles.take(profile_row, axis=0)
    widths = width_rule(
        profiles, np.searchsorted(paths.offsets, profiled, "right") - 1, len(paths), source_gsd_mm
    )
    return pd.DataFrame(
        {
            "width_mean_mm": widths.mean_mm,
            "width_max_mm": widths.max_mm,
            "width_error_mm": widths.error_mm,
            "width_resolved": widths.resolved,
            "confidence": network.means(network.strength) / 255,
        }
    )


def mask_widths(strokes: NDArray[np.float16], branch: NDArray[np.intp], count: int, gsd_mm: float) -> Widths:
    """Widths where there is only a mask. It cannot show anything narrower than one pixel."""
    by_branch = pd.Series(strokes[:, 0], dtype=float).groupby(branch)
    mean = by_branch.mean().reindex(range(count)).to_numpy()
    widest = np.fmax(by_branch.quantile(0.95).reindex(range(count)).to_numpy(), mean)
    return Widths(mean * gsd_mm, widest * gsd_mm, np.where(np.isnan(mean), np.nan, gsd_mm / 2), mean >= 1.5)


def centreline_pixels(
    skeleton: NDArray[np.uint8], low: float, high: float, gsd_mm: float
) -> NDArray[np.bool_]:
    """The branches that `process` would find in one skeleton map, drawn one pixel wide."""
    rows, columns = np.nonzero(thin(skeleton >= level(low)))
    network = build_network(Centreline.unmeasured(rows, columns, skeleton[rows, columns]), gsd_mm, high)
    return draw_lines(smooth_lines(network), skeleton.shape)


def draw_lines(lines: NDArray[np.object_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Lines in pixel coordinates, with centres at whole numbers, as an 8-connected image."""
    image = np.zeros(shape, np.uint8)
    vertices = [np.rint(shapely.get_coordinates(line)).astype(np.int32) for line in lines]
    return thin(cv2.polylines(image, vertices, isClosed=False, color=1).view(bool))
