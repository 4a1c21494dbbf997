"""The rows of `history`, `members`, `tracks` and `surveys`. Geometry is in the frame's metres."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackgis.change.alignment import Pair
from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Indices
from crackgis.store.trend_schema import FORMAT_VERSION


def branch_rows(cycle: Cycle, track: Indices) -> pd.DataFrame:
    """A survey's branches, with their tracks."""
    line, first, run = np.unique(cycle.pieces.line, return_index=True, return_inverse=True)
    return pd.DataFrame(
        {
            "date": cycle.date.isoformat(),
            "track_id": track[first],
            "crack_id": cycle.crack[first],
            "length_m": np.bincount(run, cycle.pieces.length, len(line)).astype(float),
            "width_mm": cycle.along("width_mean_mm")[first],
            "geometry": cycle.pieces.drawn(run),
        }
    )


def member_rows(branches: pd.DataFrame) -> pd.DataFrame:
    return branches[["date", "crack_id", "track_id"]].drop_duplicates().sort_values(["date", "crack_id"])


def history_rows(branches: pd.DataFrame) -> pd.DataFrame:
    keys = [branches["track_id"], branches["date"]]
    lengths = branches["length_m"].groupby(keys)
    width = _mean_along(branches["width_mm"], branches["length_m"], keys)
    return pd.DataFrame(
        {"length_m": lengths.sum(), "width_mean_mm": width, "branch_count": lengths.size()}
    ).reset_index()


def track_rows(
    branches: pd.DataFrame,
    history: pd.DataFrame,
    changes: pd.DataFrame,
    intervals: pd.DataFrame,
    merged_into: Indices,
) -> pd.DataFrame:
    """Each track as it was last seen. Rates are of confirmed change, while it was in view."""
    tracks = history.groupby("track_id").tail(1).set_index("track_id").rename(columns={"date": "last_seen"})
    last = branches[branches["date"] == branches["track_id"].map(tracks["last_seen"])].sort_values(
        "track_id", kind="stable"
    )
    geometry = np.empty(len(tracks), object)
    shapely.multilinestrings(
        last["geometry"].to_numpy(), indices=pd.factorize(last["track_id"])[0], out=geometry
    )

    years = intervals[intervals["growth_m_per_year"].notna()].set_index("to_date")["years"]
    compared = changes[changes["to_date"].isin(years.index) & (changes["status"] != "not_observed")]
    keys, length, status = (
        [compared["track_id"], compared["to_date"]],
        compared["length_m"],
        compared["status"],
    )
    gain = (compared["to_width_mm"] - compared["from_width_mm"]).where(status == "widened", 0.0)
    steps = pd.DataFrame(
        {
            "growth": length.where(status.isin(["new", "grown"]), 0.0).groupby(keys).sum(),
            "widening": _mean_along(gain.where(compared["seen"] == "both"), length, keys),
        }
    )
    spans = steps.notna().mul(years.reindex(steps.index.get_level_values("to_date")).to_numpy(), axis=0)
    rates = steps.groupby("track_id").sum() / spans.groupby("track_id").sum()
    return (
        tracks.drop(columns="branch_count")
        .assign(
            first_seen=history.groupby("track_id")["date"].first(),
            growth_m_per_year=rates["growth"],
            widening_mm_per_year=rates["widening"],
            merged_into=pd.Series(merged_into).where(merged_into > 0).reindex(tracks.index),
            geometry=geometry,
        )
        .reset_index()
    )


def _mean_along(values: pd.Series, length: pd.Series, keys: list[pd.Series]) -> pd.Series:
    return (values * length).groupby(keys).sum() / length.where(values.notna()).groupby(keys).sum()


def survey_row(cycle: Cycle, pair: Pair | None) -> dict[str, Any]:
    """`pair` is the one that this survey ends. The first has none."""
    run, registration, warp = cycle.survey.run, cycle.registration, cycle.registration.warp
    overlap = shapely.intersection(pair.earlier.footprint, cycle.footprint) if pair else cycle.footprint
    middle = np.array([complex(*(overlap if overlap.area else cycle.footprint).centroid.coords[0])])
    shift = complex((middle - warp.undo(middle))[0])
    return {
        "date": cycle.date.isoformat(),
        "source": run.source,
        "shift_east_m": shift.real,
        "shift_north_m": shift.imag,
        "rotation_deg": np.angle(warp.pose.turn, deg=True),
        "residual_mm": registration.residual_mm if pair else 0.0,
        "drift_mm": 1000 * np.abs(warp.drift).max(initial=0),
        "aligned": registration.is_firm or not pair,
        "gsd_mm": run.gsd_mm,
        "model": run.model,
        "standard": run.settings["standard"]["name"],
        "survey_id": run.settings.get("survey_id"),
        "format_version": FORMAT_VERSION,
    }
