"""Merging segments into branches, at every node of degree two."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.geometry import Lines, Points, as_xy, ranges, weighted_means
from crackgis.graph.tracing import chain_edges
from crackgis.store.survey_schema import MEASURES
from crackgis.updating.segments import own_columns, shapes_of

_STRAIGHT_M = 1e-7


def merge_segments(kept: pd.DataFrame, last_id: int) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """Branches in order of `branch_id`, and the id of the branch that each segment went into.

    A branch takes its id and direction from its longest segment. Ids that clash go on from `last_id`.
    """
    lines = Lines.of(shapes_of(kept))
    chains = chain_edges(pd.factorize(lines.ends)[0])
    segment, backwards = np.divmod(chains.values, 2)
    chain = np.empty(len(kept), np.intp)
    chain[segment] = chains.rows()
    branches = branch_attributes(kept.assign(branch_id=chain)).reset_index(drop=True)

    shapes = shapes_of(kept)[chains.first // 2]
    for number in np.flatnonzero(chains.sizes > 1):
        steps = slice(*chains.offsets[number : number + 2])
        shapes[number] = shapely.LineString(as_xy(_path(lines, segment[steps], backwards[steps])))

    ranked = branches.sort_values(["source_id", "length_m"], ascending=[True, False], kind="stable")
    is_taken = ranked["source_id"].duplicated()
    ids = ranked["source_id"].where(~is_taken, last_id + is_taken.cumsum()).sort_index().to_numpy(np.intp)
    branches = branches.assign(branch_id=ids, geometry=shapes).drop(columns="source_id")
    return branches.sort_values("branch_id", ignore_index=True), ids[chain]


def branch_attributes(segments: pd.DataFrame) -> pd.DataFrame:
    """The attributes of each `branch_id`, from those of its segments.

    Measures are means by length. Other values are the longest segment's.
    """
    table = segments.assign(length_m=shapely.length(shapes_of(segments)).round(6))
    table = table.sort_values("length_m", ascending=False, kind="stable")
    groups = table.groupby("branch_id")
    length, total = table["length_m"], groups["length_m"].sum()
    result = groups[["source_id", "origin", *MEASURES, *own_columns(segments)]].first().assign(length_m=total)

    def weighted(values: pd.Series) -> pd.Series:
        """Null where most of the branch has no value."""
        mean, known = (weighted_means(each, length, groups.ngroup()) for each in (values, values.notna()))
        return pd.Series(mean, total.index).where(known >= 0.5).round(4)

    means = pd.DataFrame({name: weighted(table[name]) for name in MEASURES})
    means["width_resolved"] = (means["width_resolved"] >= 0.5).astype(float)
    means["width_max_mm"] = groups["width_max_mm"].max().where(means["width_mean_mm"].notna())
    has_one_source = groups["source_id"].nunique() == 1
    result[list(MEASURES)] = result[list(MEASURES)].where(has_one_source, means, axis=0)
    result["origin"] = result["origin"].where(groups["origin"].nunique() == 1, "mixed")
    return result


def _path(lines: Lines, segment: NDArray[np.intp], backwards: NDArray[np.intp]) -> Points:
    rows, step = lines.rows, 1 - 2 * backwards
    sizes = rows.sizes[segment] - 1
    starts = np.where(backwards, rows.last[segment], rows.first[segment])
    path = lines.vertices[np.append(starts[0], ranges(starts + step, sizes, step))]
    # Drop the vertex of an earlier cut, so that undoing a rejection gives back the same line.
    joints = np.cumsum(sizes)[:-1]
    before, after = path[joints] - path[joints - 1], path[joints + 1] - path[joints]
    turn = before.conj() * after
    path = np.delete(
        path, joints[(np.abs(turn.imag) < _STRAIGHT_M * np.abs(before + after)) & (turn.real > 0)]
    )
    lengths = (lines.chainage[rows.last[segment]] - lines.chainage[rows.first[segment]]).round(6)
    return path[::-1] if backwards[lengths.argmax()] else path
