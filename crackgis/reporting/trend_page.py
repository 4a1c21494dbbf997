"""What a trend's report shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackgis.files import StrPath
from crackgis.geometry import LocalProjection
from crackgis.reporting import charts
from crackgis.reporting.atlas import Atlas, Site, atlas, equal_classes
from crackgis.reporting.figures import Label, MapLayer
from crackgis.reporting.survey_page import WORST_SECTIONS
from crackgis.reporting.time_lapse import time_lapses
from crackgis.store.survey_schema import OUTSIDE
from crackgis.store.trend import Trend
from crackgis.store.trend_schema import CHANGED
from crackgis.store.units import Units

_STATUS_COLOURS = {
    "new": "#b3122e",
    "grown": "#ee7a0e",
    "widened": "#7a3ea1",
    "gone": "#13915a",
    "unchanged": "#6b7785",
    "unconfirmed": "#5aa9e6",
    "not_observed": "#c2b8a3",
}
_FASTEST_TRACKS = 8
_MOST_MAPS = 3


def trend_page(trend: Trend, units: Units, ortho: Sequence[StrPath]) -> dict[str, Any]:
    projection = LocalProjection.around(trend.changes if len(trend.changes) else trend.intervals)
    intervals = trend.intervals.sort_values("from_date")
    compared = intervals[intervals["compared_m2"] > 0]
    rated = intervals.dropna(subset="growth_m_per_year")
    latest = compared["to_date"].max() if len(compared) else None
    sections = trend.sections[(trend.sections["compared_m2"] > 0) & (trend.sections["section_id"] != OUTSIDE)]
    fastest = trend.tracks.query("growth_m_per_year > 0").nlargest(_FASTEST_TRACKS, "growth_m_per_year")
    places = shapely.point_on_surface(projection.project(fastest.geometry.to_numpy()))
    pins = [Label(at, str(number), "pin") for number, at in enumerate(places, 1) if at]

    maps: list[tuple[Any, Atlas]] = []
    for interval in compared[::-1].head(_MOST_MAPS).itertuples():
        site = _site(trend, projection, interval, sections[sections["to_date"] == interval.to_date], units)
        maps.append((interval, atlas(site, units, pins=[] if maps else pins)))
        if maps[-1][1].key_map:
            break  # A site of many sheets is mapped for its latest interval only.

    dates = [intervals["from_date"].iloc[0], *intervals["to_date"]]
    # NaN where nothing could be compared, so that the line stops and does not claim no growth.
    gained = (intervals["new_m"] + intervals["grown_m"]).where(intervals["growth_m_per_year"].notna())
    changed_colours = {status: _STATUS_COLOURS[status] for status in CHANGED}
    latest_sections = sections[sections["to_date"] == latest]
    return {
        "summary": trend.summary(),
        "surveys": trend.surveys.sort_values("date").to_dict("records"),
        "totals": rated[[f"{status}_m" for status in CHANGED]].sum(min_count=1),
        "status_colours": _STATUS_COLOURS,
        "changed_colours": changed_colours,
        "growth_chart": len(rated) and charts.growth(dates, gained, units),
        "changes_chart": len(rated) and charts.changes(rated, changed_colours, units),
        "maps": maps,
        **_gained_charts(trend.changes[trend.changes["to_date"].isin(rated["to_date"])], projection, units),
        "time_lapses": time_lapses(trend, projection, ortho, units) if ortho else [],
        "section_count": len(latest_sections),
        "worst_sections": latest_sections.nlargest(WORST_SECTIONS, "growth_m_per_year").to_dict("records"),
        "fastest_tracks": fastest.to_dict("records"),
    }


def _gained_charts(changes: pd.DataFrame, projection: LocalProjection, units: Units) -> dict[str, str | None]:
    colours = {status: _STATUS_COLOURS[status] for status in ("new", "grown")}
    gained = changes[changes["status"].isin(list(colours)) & (changes["length_m"] > 0)]
    measured = gained.dropna(subset="to_width_mm")
    starts, ends = (
        projection.to_metres(shapely.get_coordinates(shapely.get_point(gained.geometry, end)))
        for end in (0, -1)
    )
    azimuths = np.degrees(np.arctan2(*(ends - starts).T))
    return {
        "width_chart": charts.widths(measured, "to_width_mm", "status", colours, units),
        "direction_chart": charts.directions(azimuths, gained["length_m"]),
    }


def _site(
    trend: Trend, projection: LocalProjection, interval: Any, sections: pd.DataFrame, units: Units
) -> Site:
    changes = trend.changes[trend.changes["to_date"] == interval.to_date]
    lines = projection.project(changes.geometry.to_numpy())
    rates = sections["growth_m_per_year"].to_numpy(float)
    return Site(
        observed=shapely.make_valid(projection.project(interval.geometry)),
        layers=[
            MapLayer(lines[changes["status"] == status], colour, 1.1 if status in CHANGED else 0.5)
            for status, colour in reversed(_STATUS_COLOURS.items())
        ],
        sections=projection.project(sections.geometry.to_numpy()),
        section_ids=sections["section_id"].tolist(),
        shading=equal_classes("Growth per year", rates, units["m"]),
        lines=lines,
        weights=np.where(changes["status"].isin(CHANGED), changes["length_m"], 0),
    )
