"""The rows of `changes` and `intervals`. Geometry is in the frame's metres."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackgis.change.detection.reasons import Reason
from crackgis.change.detection.statuses import GROWN, NEW, UNCHANGED, WIDENED, Statuses
from crackgis.change.epochs import Epoch, Pair
from crackgis.change.segments import Indices, Mask
from crackgis.geometry import polygons_of, weighted_means
from crackgis.store.trend_schema import STATUSES

_REASONS = np.array([reason.name.lower() if reason else None for reason in Reason], object)


def change_rows(
    pair: Pair, statuses: tuple[Statuses, Statuses], tracks: tuple[Indices, Indices], first_new_track: int
) -> pd.DataFrame:
    """A crack that is in both surveys comes once, as the later has it."""
    before, after = statuses
    after.status[(after.status == NEW) & (tracks[1] < first_new_track)] = GROWN
    earlier = _rows(pair.earlier, before, tracks[0], ~before.in_both, "from_width_mm", "to_width_mm")
    later = _rows(pair.later, after, tracks[1], np.ones_like(after.in_both), "to_width_mm", "from_width_mm")
    rows = pd.concat([later.assign(seen="later"), earlier.assign(seen="earlier")], ignore_index=True)
    return rows.assign(
        seen=rows["seen"].mask(rows["status"].isin([UNCHANGED, WIDENED]), "both"),
        status=np.array(STATUSES, object)[rows["status"]],
        **pair.dates,
    )


def _rows(
    epoch: Epoch, statuses: Statuses, track: Indices, kept: Mask, own_width: str, other_width: str
) -> pd.DataFrame:
    """A row for each length of a branch that has one status."""
    starts = np.logical_or.reduce(np.diff([epoch.segments.line, statuses.status, kept], prepend=-1))[kept]
    segments, row, count = epoch.segments[kept], np.cumsum(starts) - 1, int(starts.sum())
    by_reason = np.bincount(row * len(Reason) + statuses.reason[kept], segments.length, count * len(Reason))
    return pd.DataFrame(
        {
            "track_id": track[kept][starts],
            "length_m": np.bincount(row, segments.length, count).astype(float),
            "status": statuses.status[kept][starts],
            "reason": _REASONS[by_reason.reshape(count, len(Reason)).argmax(axis=1)],
            own_width: epoch.per_segment("width_mean_mm")[kept][starts],
            other_width: weighted_means(statuses.other_width_mm[kept], segments.length, row, count),
            "geometry": segments.to_lines(row),
        }
    )


def interval_row(pair: Pair, changes: pd.DataFrame) -> dict[str, Any]:
    compared = shapely.MultiPolygon()
    if pair.is_aligned:
        compared = shapely.MultiPolygon(list(polygons_of(pair.earlier.footprint & pair.later.footprint)))
    lengths = changes.groupby("status")["length_m"].sum().reindex(STATUSES, fill_value=0.0)
    is_measured = compared.area > 0 and pair.has_one_model
    return {
        **pair.dates,
        "years": pair.years,
        "compared_m2": compared.area,
        **lengths.add_suffix("_m"),
        "growth_m_per_year": (lengths["new"] + lengths["grown"]) / pair.years if is_measured else np.nan,
        "note": _note(pair, compared.area),
        "geometry": compared,
    }


def _note(pair: Pair, compared_m2: float) -> str:
    if not pair.is_aligned:
        cause = (
            "too few cracks are in both"
            if pair.later.registration.residual_mm is None
            else "their cracks do not fix the position in every direction"
        )
        return f"These surveys could not be aligned: {cause}. No change is claimed."
    if not compared_m2:
        return "These surveys share no ground."
    if not pair.has_one_model:
        return (
            "These surveys were made with different models, so no crack is called new, grown or gone. "
            "Process both with one model."
        )
    return ""
