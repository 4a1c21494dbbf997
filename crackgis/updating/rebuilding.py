"""A survey's branches, rebuilt from what its file holds after an inspector's work."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackgis.geometry import AffineApproximation, Shapes, as_points, without
from crackgis.store import survey_schema as schema
from crackgis.store.evidence import read_evidence
from crackgis.updating.decisions import is_confirmed, with_acceptances, with_rejections
from crackgis.updating.faint import faint_lines
from crackgis.updating.joining import joined
from crackgis.updating.noding import noded
from crackgis.updating.stretches import shapes_of, with_parts
from crackgis.updating.transaction import Transaction
from crackgis.updating.verdicts import decided

_LEAST_REACH_M, _REACH_PX = 0.03, 10


class Rebuilt(NamedTuple):
    branches: pd.DataFrame
    edits: pd.DataFrame


def rebuild(
    file: Transaction,
    stretches: pd.DataFrame,
    own_columns: list[str],
    approximation: AffineApproximation,
    gsd_mm: float,
) -> Rebuilt:
    reach_m = max(_LEAST_REACH_M, _REACH_PX * gsd_mm / 1000)
    review = file.read(schema.REVIEW)
    accepted, rejected = (
        _projected(decided(review, status), approximation) for status in ("accepted", "rejected")
    )
    accepted["review_id"] = _number_places(file, review["review_id"], stretches["review_id"])[accepted.index]
    original = shapely.get_coordinates(shapes_of(stretches))
    table = _projected(stretches, approximation)
    deleted, table = table[table["state"] == "deleted"], table[table["state"] != "deleted"]

    # What was reshaped or drawn again has not been called false.
    redrawn = shapely.buffer(shapes_of(table[table["is_new"]]), reach_m)
    deleted = with_parts(deleted, without(shapes_of(deleted), redrawn))

    def trace(place: shapely.Geometry, known: Shapes) -> Shapes:
        place = approximation.unproject(place)
        return approximation.project(
            faint_lines(
                place, read_evidence(file.database, place.bounds), approximation.unproject(known), gsd_mm
            )
        )

    table = with_rejections(table, shapes_of(rejected))
    table = noded(with_acceptances(table, accepted, shapes_of(deleted), trace, reach_m), reach_m)
    is_kept = table["state"] == "kept"
    branches, ids = joined(table[is_kept], own_columns, int(np.nanmax([0, table["source_id"].max()])))
    confirmed = (branches["origin"] == "detected") & is_confirmed(shapes_of(branches), shapes_of(accepted))
    branches["origin"] = branches["origin"].mask(confirmed, "confirmed")
    table["branch_id"] = pd.Series(ids, table.index[is_kept], float)

    # A branch that is still one whole detected line needs no record.
    is_changed = (table["origin"] != "detected") | (table["branch_id"] != table["source_id"])
    is_changed |= table["branch_id"].isin(table.loc[is_changed, "branch_id"].dropna())
    edits = pd.concat(
        [table[table["source_id"].isin(table.loc[is_changed, "source_id"])], deleted], ignore_index=True
    )
    return Rebuilt(*(_restored(part, original, approximation) for part in (branches, edits)))


def _number_places(file: Transaction, ids: pd.Series, traced: pd.Series) -> pd.Series:
    """Places that the inspector added or copied get the next ids, past any that a faint line still has."""
    is_added = ids.isna() | ids.duplicated()
    ids = ids.mask(is_added, np.nanmax([0, ids.max(), traced.max()]) + is_added.cumsum())
    rows = file.fids(schema.REVIEW)
    file.database.executemany(
        "UPDATE review SET review_id = ?1, priority = coalesce(priority, ?1) WHERE rowid = ?2",
        [(int(ids[place]), rows[place]) for place in np.flatnonzero(is_added)],
    )
    return ids


def _projected(table: pd.DataFrame, approximation: AffineApproximation) -> pd.DataFrame:
    return table.assign(geometry=approximation.project(shapes_of(table)))


def _restored(table: pd.DataFrame, original: np.ndarray, approximation: AffineApproximation) -> pd.DataFrame:
    """Back in the CRS, where each vertex that was read has exactly the coordinates that it had."""
    known = pd.Index(approximation.points(original))
    is_first = ~known.duplicated()

    def coordinates(xy: np.ndarray) -> np.ndarray:
        found = known[is_first].get_indexer(as_points(xy))
        result = approximation.coordinates(as_points(xy))
        result[found >= 0] = original[is_first][found[found >= 0]]
        return result

    return table.assign(geometry=shapely.transform(shapes_of(table), coordinates))
