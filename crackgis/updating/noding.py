"""Noding and snapping of newly drawn lines: crossings become junctions, and near misses are joined."""

from collections import defaultdict

import numpy as np
import pandas as pd
import shapely

from crackgis.geometry import Lines, Points, as_xy
from crackgis.graph.skeleton_graph import components
from crackgis.updating.segments import (
    SLIVER_M,
    concat_in_order,
    cut,
    exploded,
    intersection_points,
    shapes_of,
)

_RETRACED_SNAPS = 4
"""A new line that follows an old one for this many snapping distances is the same crack."""


def node_new_lines(table: pd.DataFrame, snap_m: float) -> pd.DataFrame:
    if not table["is_new"].any():
        return table
    table = _without_retracing(table, snap_m)
    table = _cut_at_crossings(table, snap_m)
    table = _with_links(_without_overshoots(table, snap_m), snap_m)
    # Snapping bends lines a little, and so can make crossings of its own.
    return _without_slivers(_cut_at_crossings(table, 0))


def _without_retracing(table: pd.DataFrame, snap_m: float) -> pd.DataFrame:
    """Also splits a new line where it crosses itself."""
    shapes, is_new = shapes_of(table).copy(), table["is_new"].to_numpy(bool)
    is_kept = (table["state"] == "kept").to_numpy()
    tree, tolerance = shapely.STRtree(shapes_of(table)), snap_m / 3
    for row in np.flatnonzero(is_new):
        line = shapes[row]
        near = tree.query(line, predicate="dwithin", distance=tolerance)
        near = near[is_kept[near] & (~is_new[near] | (near < row))]
        beside = shapely.get_parts(
            shapely.line_merge(line & shapely.union_all(shapely.buffer(shapes[near], tolerance)))
        )
        again = beside[shapely.length(beside) > _RETRACED_SNAPS * snap_m]
        if len(again):
            line -= shapely.multilinestrings(again).buffer(SLIVER_M)
        shapes[row] = line if line.is_simple else shapely.node(line)
    return exploded(table, shapes)


def _cut_at_crossings(table: pd.DataFrame, snap_m: float) -> pd.DataFrame:
    """Rejected segments are cut too, so that they fit the graph if they come back."""
    shapes, new = shapes_of(table), np.flatnonzero(table["is_new"])
    ends, is_new = Lines.of(shapes).ends.reshape(-1, 2), set(new)
    cuts = defaultdict(list)
    for number, other in shapely.STRtree(shapes).query(shapes[new], predicate="intersects").T:
        row = new[number]
        if other in is_new and other >= row:
            continue
        for point in intersection_points(shapes[row], shapes[other]):
            # A crossing beside a node goes through it, and leaves no sliver of a branch.
            own = _nearest(ends[row], point, SLIVER_M)
            point = own if own in ends[row] else _nearest(ends[other], point, snap_m / 3)
            cuts[row].append(point)
            cuts[other].append(point)
    return cut(table, cuts)


def _without_overshoots(table: pd.DataFrame, snap_m: float) -> pd.DataFrame:
    lines = Lines.of(shapes_of(table))
    has_one_tip = _is_tip(table, lines.ends).reshape(-1, 2).sum(axis=1) == 1
    was_cut = table["source_id"].duplicated(keep=False)
    is_overshoot = table["is_new"] & was_cut & has_one_tip & (lines.lengths < snap_m)
    return table[~is_overshoot].reset_index(drop=True)


def _with_links(table: pd.DataFrame, snap_m: float) -> pd.DataFrame:
    """Add a short link from each new tip to a line nearby, and from each old tip to a new line nearby."""
    shapes, is_new = shapes_of(table), table["is_new"].to_numpy(bool)
    lines, is_kept = Lines.of(shapes), (table["state"] == "kept").to_numpy()
    ends, lengths = lines.ends.reshape(-1, 2), lines.lengths
    tips = np.flatnonzero(_is_tip(table, ends.ravel()))
    tips = tips[np.argsort(~is_new[tips // 2], kind="stable")]
    places = shapely.points(as_xy(ends.ravel()[tips]))
    nearby = pd.DataFrame(shapely.STRtree(shapes).query(places, predicate="dwithin", distance=snap_m).T)
    nearby = nearby[is_kept[nearby[1]] & (is_new[nearby[1]] | is_new[tips[nearby[0]] // 2])]
    cuts, links, link_rows, joined = defaultdict(list), [], [], set()
    for number, found in nearby.groupby(0)[1]:
        row, side = divmod(tips[number], 2)
        tip, root, others = ends[row, side], ends[row, 1 - side], found[found != row].to_numpy()
        is_short = lengths[row] < _RETRACED_SNAPS * snap_m
        if is_short:  # it must not curl back to where it starts
            others = others[(ends[others] != root).all(axis=1)]
        if tip in joined:
            continue
        if len(others):
            other = others[shapely.distance(shapes[others], places[number]).argmin()]
            way = shapely.shortest_line(shapes[other], places[number])
            foot = complex(*way.coords[0]) if way.length > SLIVER_M else tip
            target = _nearest(ends[other], foot, snap_m / 3)
            cuts[other].append(target)
        elif is_new[row] and not is_short and abs(root - tip) <= snap_m:
            other, target = row, root  # it closes a ring
        else:
            continue
        joined.add(target)
        if target != tip:
            links.append(shapely.LineString(as_xy(np.array([tip, target]))))
            link_rows.append(row if is_new[row] else other)
    added = table.iloc[link_rows].assign(geometry=np.array(links, object))
    return concat_in_order([cut(table, cuts), added])


def _without_slivers(table: pd.DataFrame) -> pd.DataFrame:
    """Cuts that nearly coincide become one node, and a segment that snapping has doubled counts once."""
    lines = Lines.of(shapes_of(table))
    node, places = pd.factorize(lines.ends)
    is_sliver = lines.lengths < SLIVER_M / 2
    group = components(np.vstack([node.reshape(-1, 2)[is_sliver], [[len(places) - 1] * 2]]))
    ends = places[np.unique(group, return_index=True)[1]][group[node]]
    vertices = lines.vertices.copy()
    vertices[lines.rows.first], vertices[lines.rows.last] = ends[::2], ends[1::2]
    shapes = shapely.set_coordinates(shapes_of(table).copy(), as_xy(vertices))
    wkb = pd.Series(shapely.to_wkb(shapely.normalize(shapes)))
    is_double = wkb.iloc[np.argsort(table["is_new"].to_numpy(bool), kind="stable")].duplicated().sort_index()
    return table.assign(geometry=shapes)[~is_sliver & ~is_double].reset_index(drop=True)


def _is_tip(table: pd.DataFrame, ends: Points) -> np.ndarray:
    is_kept = np.repeat((table["state"] == "kept").to_numpy(), 2)
    node = pd.factorize(ends)[0]
    return is_kept & (np.bincount(node, is_kept)[node] == 1)


def _nearest(candidates: Points, point: complex, snap_m: float) -> complex:
    """The nearest candidate within `snap_m`, or else the point itself."""
    distances = np.abs(candidates - point)
    return candidates[distances.argmin()] if distances.min(initial=np.inf) <= snap_m else point
