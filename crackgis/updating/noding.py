"""Join newly drawn lines to the graph. A hand is not exact, so lines that nearly touch do."""

from collections import defaultdict

import numpy as np
import pandas as pd
import shapely

from crackgis.geometry import Lines, Points, as_xy
from crackgis.graph.skeleton_graph import components
from crackgis.updating.stretches import (
    SLIVER_M,
    cut,
    in_order,
    meeting_points,
    shapes_of,
    with_parts,
)

_RETRACED_REACHES = 4
"""A new line that keeps to an old one for this many times the reach is the same crack again."""


def noded(table: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    if not table["is_new"].any():
        return table
    table = _without_retracing(table, reach_m)
    table = _cut_at_crossings(table, reach_m)
    table = _linked(_without_overshoots(table, reach_m), reach_m)
    # Snapping bends lines a little, and so can make crossings of its own.
    return _without_slivers(_cut_at_crossings(table, 0))


def _without_retracing(table: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    """Also splits a new line where it crosses itself."""
    shapes, is_new = shapes_of(table).copy(), table["is_new"].to_numpy(bool)
    is_kept, tree, slack = (
        (table["state"] == "kept").to_numpy(),
        shapely.STRtree(shapes_of(table)),
        reach_m / 3,
    )
    for row in np.flatnonzero(is_new):
        line = shapes[row]
        near = tree.query(line, predicate="dwithin", distance=slack)
        near = near[is_kept[near] & (~is_new[near] | (near < row))]
        beside = shapely.get_parts(
            shapely.line_merge(line & shapely.union_all(shapely.buffer(shapes[near], slack)))
        )
        again = beside[shapely.length(beside) > _RETRACED_REACHES * reach_m]
        if len(again):
            line -= shapely.multilinestrings(again).buffer(SLIVER_M)
        shapes[row] = line if line.is_simple else shapely.node(line)
    return with_parts(table, shapes)


def _cut_at_crossings(table: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    """Rejected stretches are cut too, so that they fit the graph if they come back."""
    shapes, new = shapes_of(table), np.flatnonzero(table["is_new"])
    ends, is_new = Lines.of(shapes).ends.reshape(-1, 2), set(new)
    cuts = defaultdict(list)
    for number, other in shapely.STRtree(shapes).query(shapes[new], predicate="intersects").T:
        row = new[number]
        if other in is_new and other >= row:
            continue
        for point in meeting_points(shapes[row], shapes[other]):
            # A crossing beside a node goes through it, and leaves no sliver of a branch.
            own = _nearest(ends[row], point, SLIVER_M)
            point = own if own in ends[row] else _nearest(ends[other], point, reach_m / 3)
            cuts[row].append(point)
            cuts[other].append(point)
    return cut(table, cuts)


def _without_overshoots(table: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    lines = Lines.of(shapes_of(table))
    has_one_tip = _is_tip(table, lines.ends).reshape(-1, 2).sum(axis=1) == 1
    was_cut = table["source_id"].duplicated(keep=False)
    return table[~(table["is_new"] & was_cut & has_one_tip & (lines.lengths < reach_m))].reset_index(
        drop=True
    )


def _linked(table: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    """Add a short link from each new tip to a line in reach, and from each old tip to a new line in reach."""
    shapes, is_new = shapes_of(table), table["is_new"].to_numpy(bool)
    lines, is_kept = Lines.of(shapes), (table["state"] == "kept").to_numpy()
    ends, lengths = lines.ends.reshape(-1, 2), lines.lengths
    tips = np.flatnonzero(_is_tip(table, ends.ravel()))
    tips = tips[np.argsort(~is_new[tips // 2], kind="stable")]
    places = shapely.points(as_xy(ends.ravel()[tips]))
    in_reach = pd.DataFrame(shapely.STRtree(shapes).query(places, predicate="dwithin", distance=reach_m).T)
    in_reach = in_reach[is_kept[in_reach[1]] & (is_new[in_reach[1]] | is_new[tips[in_reach[0]] // 2])]
    cuts, links, joined = defaultdict(list), [], set()
    for number, found in in_reach.groupby(0)[1]:
        row, side = divmod(tips[number], 2)
        tip, root, others = ends[row, side], ends[row, 1 - side], found[found != row].to_numpy()
        is_short = lengths[row] < _RETRACED_REACHES * reach_m
        if is_short:  # it must not curl back to where it starts
            others = others[(ends[others] != root).all(axis=1)]
        if tip in joined:
            continue
        if len(others):
            other = others[shapely.distance(shapes[others], places[number]).argmin()]
            way = shapely.shortest_line(shapes[other], places[number])
            foot = complex(*way.coords[0]) if way.length > SLIVER_M else tip
            target = _nearest(ends[other], foot, reach_m / 3)
            cuts[other].append(target)
        elif is_new[row] and not is_short and abs(root - tip) <= reach_m:
            other, target = row, root  # it closes a ring
        else:
            continue
        joined.add(target)
        if target != tip:
            links.append((row if is_new[row] else other, shapely.LineString(as_xy(np.array([tip, target])))))
    added = table.iloc[[row for row, _ in links]].assign(
        geometry=np.array([link for _, link in links], object)
    )
    return in_order([cut(table, cuts), added])


def _without_slivers(table: pd.DataFrame) -> pd.DataFrame:
    """Cuts that nearly coincide become one node, and a stretch that snapping has doubled counts once."""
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


def _nearest(candidates: Points, point: complex, reach_m: float) -> complex:
    """The nearest candidate in reach, or else the point itself."""
    distances = np.abs(candidates - point)
    return candidates[distances.argmin()] if distances.min(initial=np.inf) <= reach_m else point
