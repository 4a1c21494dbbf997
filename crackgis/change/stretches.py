"""From verdicts on pieces to the rows of `changes` and `intervals`. Geometry is in the frame's metres."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackgis.change.alignment import Pair
from crackgis.change.comparison import GROWN, NEW, UNCHANGED, WIDENED, Verdict
from crackgis.change.cycle import Cycle
from crackgis.change.doubts import Reason
from crackgis.change.pieces import Floats, Indices, Mask
from crackgis.geometry import polygons_of
from crackgis.store.trend_schema import STATUSES

_REASONS = np.array([reason.name.lower() if reason else None for reason in Reason], object)


def change_rows(
    pair: Pair, verdicts: tuple[Verdict, Verdict], tracks: tuple[Indices, Indices], first_new_track: int
) -> pd.DataFrame:
    """What both surveys drew comes once, as the later drew it."""
    before, after = verdicts
    status = np.where((after.status == NEW) & (tracks[1] < first_new_track), GROWN, after.status)
    earlier = _stretches(pair.earlier, before, before.status, tracks[0], ~before.in_both)
    later = _stretches(pair.later, after, status, tracks[1], np.ones(len(status), bool))
    rows = pd.concat(
        [
            later.rename(columns={"width": "to_width_mm", "other": "from_width_mm"}).assign(seen="later"),
            earlier.rename(columns={"width": "from_width_mm", "other": "to_width_mm"}).assign(seen="earlier"),
        ],
        ignore_index=True,
    )
    return rows.assign(
        seen=rows["seen"].mask(rows["status"].isin([UNCHANGED, WIDENED]), "both"),
        status=np.array(STATUSES, object)[rows["status"]],
        **dates_of(pair),
    )


def dates_of(pair: Pair) -> dict[str, Any]:
    return {"from_date": pair.earlier.date.isoformat(), "to_date": pair.later.date.isoformat()}


def _stretches(cycle: Cycle, verdict: Verdict, status: Indices, track: Indices, kept: Mask) -> pd.DataFrame:
    """A row for each run of one status along a branch."""
    starts = np.logical_or.reduce(np.diff([cycle.pieces.line, status, kept], prepend=-1))[kept]
    pieces, run, count = cycle.pieces[kept], np.cumsum(starts) - 1, int(starts.sum())

    def mean(values: Floats) -> Floats:
        weight = pieces.length * np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return np.bincount(run, weight * np.nan_to_num(values), count) / np.bincount(run, weight, count)

    by_reason = np.bincount(run * len(Reason) + verdict.reason[kept], pieces.length, count * len(Reason))
    return pd.DataFrame(
        {
            "track_id": track[kept][starts],
            "length_m": np.bincount(run, pieces.length, count).astype(float),
            "status": status[kept][starts],
            "reason": _REASONS[by_reason.reshape(count, len(Reason)).argmax(axis=1)],
            "width": cycle.along("width_mean_mm")[kept][starts],
            "other": mean(verdict.other_width_mm[kept]),
            "geometry": pieces.drawn(run),
        }
    )


def interval_row(pair: Pair, changes: pd.DataFrame) -> dict[str, Any]:
    compared = shapely.MultiPolygon()
    if pair.is_aligned:
        compared = shapely.MultiPolygon(list(polygons_of(pair.earlier.footprint & pair.later.footprint)))
    lengths = changes.groupby("status")["length_m"].sum().reindex(STATUSES, fill_value=0.0)
    is_measured = compared.area > 0 and pair.has_one_model
    return {
        **dates_of(pair),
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
