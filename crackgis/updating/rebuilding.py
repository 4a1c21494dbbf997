"""A survey's branches, rebuilt from its segments and its review decisions."""

import numpy as np
import pandas as pd
import shapely

from crackgis.geometry import AffineApproximation, Shapes, as_points, subtract
from crackgis.store.evidence import read_evidence
from crackgis.store.survey_schema import REVIEW
from crackgis.store.transaction import Transaction
from crackgis.updating.decisions import is_confirmed, with_acceptances, with_rejections
from crackgis.updating.faint import faint_lines
from crackgis.updating.labels import decided_areas
from crackgis.updating.merging import merge_segments
from crackgis.updating.noding import node_new_lines
from crackgis.updating.segments import exploded, last_id, shapes_of

_LEAST_SNAP_M, _SNAP_PX = 0.03, 10


def rebuild(
    file: Transaction, segments: pd.DataFrame, approximation: AffineApproximation, gsd_mm: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The branches, and the rows of `edits`."""
    snap_m = max(_LEAST_SNAP_M, _SNAP_PX * gsd_mm / 1000)
    accepted, rejected, table = (
        rows.assign(geometry=approximation.project(shapes_of(rows)))
        for rows in (*decided_areas(file.read(REVIEW)), segments)
    )
    accepted["review_id"] = _number_review(file, segments["review_id"])[accepted.index]
    deleted, table = table[table["state"] == "deleted"], table[table["state"] != "deleted"]

    # A line that was reshaped or drawn again does not count as deleted.
    redrawn = shapely.buffer(shapes_of(table[table["is_new"]]), snap_m)
    deleted = exploded(deleted, subtract(shapes_of(deleted), redrawn))

    def trace(place: shapely.Geometry, known: Shapes) -> Shapes:
        place = approximation.unproject(place)
        tiles = read_evidence(file.database, place.bounds)
        return approximation.project(faint_lines(place, tiles, approximation.unproject(known), gsd_mm))

    table = with_rejections(table, shapes_of(rejected))
    table = node_new_lines(with_acceptances(table, accepted, shapes_of(deleted), trace, snap_m), snap_m)
    is_kept = table["state"] == "kept"
    branches, ids = merge_segments(table[is_kept], last_id(table["source_id"]))
    confirmed = (branches["origin"] == "detected") & is_confirmed(shapes_of(branches), shapes_of(accepted))
    branches["origin"] = branches["origin"].mask(confirmed, "confirmed")
    table["branch_id"] = pd.Series(ids, table.index[is_kept], float)

    # A branch that is still one whole detected line needs no record.
    is_changed = (table["origin"] != "detected") | (table["branch_id"] != table["source_id"])
    is_changed |= table["branch_id"].isin(table.loc[is_changed, "branch_id"].dropna())
    changed = table[table["source_id"].isin(table.loc[is_changed, "source_id"])]
    edits = pd.concat([changed, deleted], ignore_index=True)
    stored = shapely.get_coordinates(shapes_of(segments))
    return _unprojected(branches, stored, approximation), _unprojected(edits, stored, approximation)


def _number_review(file: Transaction, traced: pd.Series) -> pd.Series:
    """Review rows that the inspector added or copied get the next ids, past any that a faint line has."""
    ids = file.read(REVIEW)["review_id"]
    is_added = ids.isna() | ids.duplicated()
    ids = ids.mask(is_added, last_id(ids, traced) + is_added.cumsum())
    file.database.executemany(
        "UPDATE review SET review_id = ?2, priority = coalesce(priority, ?2) WHERE rowid = ?1",
        ids[is_added].items(),
    )
    return ids


def _unprojected(table: pd.DataFrame, stored: np.ndarray, approximation: AffineApproximation) -> pd.DataFrame:
    """Back in the CRS, where each vertex that was read has exactly the coordinates that it had."""
    known = pd.Index(approximation.points(stored))
    is_first = ~known.duplicated()

    def coordinates(xy: np.ndarray) -> np.ndarray:
        found = known[is_first].get_indexer(as_points(xy))
        result = approximation.coordinates(as_points(xy))
        result[found >= 0] = stored[is_first][found[found >= 0]]
        return result

    return table.assign(geometry=shapely.transform(shapes_of(table), coordinates))
