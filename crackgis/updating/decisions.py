"""Review decisions, applied to segments. They are applied afresh each time, so each can be undone."""

import logging
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Lines, Shapes, shares_within
from crackgis.updating.segments import (
    SLIVER_M,
    concat_in_order,
    cut,
    intersection_points,
    intersects_any,
    last_id,
    midpoints_in,
    shapes_of,
)

logger = logging.getLogger(__name__)

Tracer = Callable[[shapely.Geometry, Shapes], Shapes]
"""The faint lines in a place, given the lines that are known near it."""


def with_rejections(table: pd.DataFrame, rejected: Shapes) -> pd.DataFrame:
    """The model's lines are rejected inside these polygons, and kept elsewhere. An inspector's own stay."""
    shapes, is_detected = shapes_of(table), (table["origin"] == "detected").to_numpy()
    edges = shapely.boundary(shapely.get_parts(shapely.disjoint_subset_union_all(rejected)))
    cuts: dict[int, list[complex]] = defaultdict(list)
    for edge, row in shapely.STRtree(shapes).query(edges, predicate="intersects").T:
        if is_detected[row]:
            points = np.unique(intersection_points(shapes[row], edges[edge]))
            # No cut beside an end, nor where the line only grazes a corner.
            apart = np.abs(points[:, None] - np.append(points, Lines.of(shapes[[row]]).ends))
            cuts[row] += list(points[(apart <= SLIVER_M).sum(axis=1) == 1])
    table = cut(table, cuts)
    is_inside = midpoints_in(table, shapely.buffer(rejected, SLIVER_M / 100))
    return table.assign(state=np.where(is_inside & (table["origin"] == "detected"), "rejected", "kept"))


def with_acceptances(
    table: pd.DataFrame, accepted: pd.DataFrame, deleted: Shapes, trace: Tracer, snap_m: float
) -> pd.DataFrame:
    """Add the faint line in each accepted place where the inspector has neither drawn nor deleted one."""
    is_faint = table["origin"] == "faint"
    drawn = shapes_of(table[table["is_new"]])
    is_redrawn = midpoints_in(table, shapely.buffer(drawn, snap_m))
    table = table[~is_faint | (table["review_id"].isin(accepted["review_id"]) & ~is_redrawn)]

    places = shapes_of(accepted)
    by_hand = np.append(shapes_of(table[table["origin"] == "drawn"]), deleted)
    is_settled = accepted["review_id"].isin(table["review_id"])
    is_settled |= intersects_any(shapely.buffer(places, -SLIVER_M), by_hand)
    known = shapes_of(table[table["origin"] != "faint"])
    holds_a_crack, tree = intersects_any(places, known), shapely.STRtree(known)
    is_settled |= holds_a_crack & (accepted["reason"] == "possibly false")
    found, blank = [], []
    for number in np.flatnonzero(~is_settled):
        place, review_id = places[number], accepted["review_id"].iloc[number]
        lines = trace(place, known[tree.query(place, predicate="dwithin", distance=3 * snap_m)])
        found += [(review_id, line) for line in lines]
        if not len(lines) and not holds_a_crack[number]:
            blank.append(f"{review_id:.0f}")
    if blank:
        logger.warning(
            "No faint line was found in accepted places %s. Draw the crack in `branches`.", ", ".join(blank)
        )
    added = pd.DataFrame(found, columns=["review_id", "geometry"]).astype({"review_id": float})
    ids = last_id(table["source_id"]) + 1 + np.arange(len(added))
    return concat_in_order(
        [table, added.assign(state="kept", origin="faint", source_id=ids, width_resolved=0.0, is_new=True)]
    )


def is_confirmed(lines: Shapes, accepted: Shapes) -> NDArray[np.bool_]:
    """Whether most of each line is in accepted places."""
    places = shapely.get_parts(shapely.disjoint_subset_union_all(accepted))
    _, line, share = shares_within(places, lines)
    return np.bincount(line, share, len(lines)) >= 0.5
