"""The cracks, branches and nodes that follow from a set of lines."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.geometry import LocalProjection, Ragged, as_points, as_xy, weighted_means
from crackgis.graph.skeleton_graph import components

_BOUNDARY_PX = 4
# The model sees filled-in pixels beyond the edge of the imagery, and loses a crack a little before it.
_FADING_PX = 8


class GraphTables(NamedTuple):
    cracks: gpd.GeoDataFrame
    branches: gpd.GeoDataFrame
    nodes: gpd.GeoDataFrame


def graph_tables(
    branches: gpd.GeoDataFrame, footprint: shapely.Geometry, projection: LocalProjection, gsd_mm: float
) -> GraphTables:
    """Number and measure LineStrings that meet exactly at their ends.

    They bring `width_mean_mm`, `width_max_mm` and `confidence`; any other columns are kept. Cracks are
    numbered from the longest.
    """
    lines = branches.geometry.to_numpy()
    vertices = shapely.get_coordinates(lines)
    paths = Ragged.of_sizes(np.arange(len(vertices)), shapely.get_num_coordinates(lines))
    metres = as_points(projection.to_metres(vertices))
    ends = paths.ends

    end_nodes, node_points = pd.factorize(as_points(vertices[ends]))
    pairs = end_nodes.reshape(-1, 2)
    node_vertex = np.empty(len(node_points), np.intp)
    node_vertex[end_nodes] = ends
    lengths = paths.lengths(metres)
    component = components(pairs)
    longest_first = np.argsort(-np.bincount(component[pairs[:, 0]], lengths).round(6), kind="stable")
    crack_of_node = np.argsort(longest_first)[component] + 1

    chord = metres[paths.last] - metres[paths.first]
    branches = branches.reset_index(drop=True).assign(
        branch_id=np.arange(len(branches)) + 1,
        crack_id=crack_of_node[pairs[:, 0]],
        from_node=pairs[:, 0] + 1,
        to_node=pairs[:, 1] + 1,
        length_m=lengths,
        azimuth_deg=np.where(chord == 0, np.nan, (90 - np.angle(chord, deg=True)) % 180),
    )
    degree = np.bincount(end_nodes)
    kind = np.select([degree == 1, degree == 2], ["tip", "loop"], "junction").astype(object)
    tips = np.flatnonzero(degree == 1)
    edge = shapely.boundary(projection.project(footprint))
    shapely.prepare(edge)
    # Thinning stops half a width short of the edge that cuts a wide crack.
    tip_widths = np.bincount(end_nodes, np.repeat(branches["width_mean_mm"].fillna(0), 2))[tips]
    reach_m = np.maximum(_BOUNDARY_PX * gsd_mm + tip_widths / 2, _FADING_PX * gsd_mm) / 1000
    kind[tips[shapely.dwithin(edge, shapely.points(as_xy(metres[node_vertex[tips]])), reach_m)]] = "boundary"
    nodes = gpd.GeoDataFrame(
        {"node_id": np.arange(len(degree)) + 1, "crack_id": crack_of_node, "degree": degree, "kind": kind},
        geometry=shapely.points(vertices[node_vertex]),
        crs=branches.crs,
    )
    return GraphTables(_cracks(branches, nodes), branches, nodes)


def _cracks(branches: gpd.GeoDataFrame, nodes: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    crack, length = branches["crack_id"], branches["length_m"]

    def count_nodes(kind: str) -> pd.Series:
        return (nodes["kind"] == kind).groupby(nodes["crack_id"]).sum()

    branch_count = crack.groupby(crack).size()
    table = pd.DataFrame(
        {
            "length_m": length.groupby(crack).sum(),
            "branch_count": branch_count,
            "junction_count": count_nodes("junction"),
            "loop_count": branch_count - nodes.groupby("crack_id").size() + 1,
            "width_mean_mm": weighted_means(branches["width_mean_mm"], length, crack - 1),
            "width_max_mm": branches["width_max_mm"].groupby(crack).max(),
            "confidence": weighted_means(branches["confidence"], length, crack - 1),
            "truncated": count_nodes("boundary") > 0,
        }
    )
    order = np.argsort(crack.to_numpy(), kind="stable")
    geometry = np.empty(len(table), object)
    shapely.multilinestrings(
        branches.geometry.to_numpy()[order], indices=crack.to_numpy()[order] - 1, out=geometry
    )
    return gpd.GeoDataFrame(table.reset_index(names="crack_id"), geometry=geometry, crs=branches.crs)
