"""The rows of `history`, `members`, `tracks` and `surveys`. Geometry is in the frame's metres."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackgis.change.epochs import Epoch, Pair
from crackgis.change.segments import Indices
from crackgis.geometry import weighted_means
from crackgis.store.versions import FORMATS


def branch_rows(epoch: Epoch, track: Indices) -> pd.DataFrame:
    """A survey's branches, with their tracks."""
    line, first, row = np.unique(epoch.segments.line, return_index=True, return_inverse=True)
    return pd.DataFrame(
        {
            "date": epoch.date.isoformat(),
            "track_id": track[first],
            "crack_id": epoch.crack[first],
            "length_m": np.bincount(row, epoch.segments.length, len(line)).astype(float),
            "width_mm": epoch.per_segment("width_mean_mm")[first],
            "geometry": epoch.segments.to_lines(row),
        }
    )


def member_rows(branches: pd.DataFrame) -> pd.DataFrame:
    return branches[["date", "crack_id", "track_id"]].drop_duplicates().sort_values(["date", "crack_id"])


def history_rows(branches: pd.DataFrame) -> pd.DataFrame:
    groups = branches.groupby(["track_id", "date"])
    history = groups["length_m"].agg(length_m="sum", branch_count="size").reset_index()
    return history.assign(
        width_mean_mm=weighted_means(branches["width_mm"], branches["length_m"], groups.ngroup())
    )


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
    length, status = compared["length_m"], compared["status"]
    gain = (compared["to_width_mm"] - compared["from_width_mm"]).where(status == "widened", 0.0)
    growth = length.where(status.isin(["new", "grown"]), 0.0)
    groups = growth.groupby([compared["track_id"], compared["to_date"]])
    widening = weighted_means(gain.where(compared["seen"] == "both"), length, groups.ngroup())
    steps = pd.DataFrame({"growth": groups.sum(), "widening": widening})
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


def survey_row(epoch: Epoch, pair: Pair | None) -> dict[str, Any]:
    """`pair` is the one that this survey ends. The first has none."""
    run, registration, warp = epoch.survey.run, epoch.registration, epoch.registration.warp
    overlap = shapely.intersection(pair.earlier.footprint, epoch.footprint) if pair else epoch.footprint
    middle = np.array([complex(*(overlap if overlap.area else epoch.footprint).centroid.coords[0])])
    shift = complex((middle - warp.inverse(middle))[0])
    return {
        "date": epoch.date.isoformat(),
        "source": run.source,
        "shift_east_m": shift.real,
        "shift_north_m": shift.imag,
        "rotation_deg": np.angle(warp.rigid.rotation, deg=True),
        "residual_mm": registration.residual_mm if pair else 0.0,
        "drift_mm": 1000 * np.abs(warp.drift).max(initial=0),
        "aligned": registration.is_constrained or not pair,
        "gsd_mm": run.gsd_mm,
        "model": run.model,
        "standard": run.settings["standard"]["name"],
        "survey_id": run.settings.get("survey_id"),
        "format_version": FORMATS["trend"],
    }
