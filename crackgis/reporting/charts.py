"""The report's plots, as SVG images."""

import datetime
import functools
import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crackgis.reporting.atlas import INK
from crackgis.reporting.plates import data_uri
from crackgis.store.units import Units

_P = ParamSpec("_P")
_HALF_PAGE, _PAGE = (3.5, 2.1), (7.1, 1.7)  # inches
_GREY, _BLUE = "#5c6875", "#35587a"
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": "#aab2bb",
    "axes.labelcolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e4e7eb",
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "svg.hashsalt": "crackgis",
}


def _chart(plot: Callable[_P, Figure | None]) -> Callable[_P, str | None]:
    @functools.wraps(plot)
    def as_image(*arguments: _P.args, **options: _P.kwargs) -> str | None:
        image = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            if not (figure := plot(*arguments, **options)):
                return None
            figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
        return data_uri(image, "image/svg+xml")

    return as_image


@_chart
def widths(
    lines: pd.DataFrame, field: str, kind: str, colours: Mapping[str, str], units: Units
) -> Figure | None:
    """Length of crack by mean width, coloured by kind. The last bar also holds everything wider."""
    if lines.empty:
        return None
    width = lines[field] * units["mm"].per_metric
    length = lines["length_m"] * units["m"].per_metric
    widest = np.quantile(width, 0.995, weights=length, method="inverted_cdf")
    edges = np.asarray(MaxNLocator(30, steps=[1, 2, 5, 10]).tick_values(0, widest))
    groups = [lines[kind] == value for value in colours]
    figure = Figure(_HALF_PAGE)
    axes = figure.add_subplot(
        xlabel=f"Mean width ({units['mm'].symbol})",
        ylabel=f"Length ({units['m'].symbol})",
        xlim=(0, edges[-1]),
    )
    axes.hist(
        [width[group].clip(upper=edges[-1]) for group in groups],
        list(edges),
        weights=[length[group] for group in groups],
        color=list(colours.values()),
        stacked=True,
        rwidth=0.85,
    )
    return figure


@_chart
def directions(azimuth_deg: np.ndarray, length_m: np.ndarray) -> Figure | None:
    """A rose whose petals' areas are the length of crack in each direction."""
    if not len(length_m):
        return None
    sector = 10
    totals = np.bincount(np.rint(azimuth_deg / sector).astype(int) % (180 // sector), length_m, 180 // sector)
    figure = Figure(_HALF_PAGE)
    axes = figure.add_subplot(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    bearings = np.radians(np.arange(0, 360, sector))
    axes.bar(
        bearings, np.sqrt(np.tile(totals, 2)), np.radians(sector), color=_BLUE, edgecolor="white", lw=0.4
    )
    axes.set_xticks(np.radians(np.arange(0, 360, 45)), ["N", "", "E", "", "S", "", "W", ""])
    axes.set_yticks([])
    axes.tick_params(pad=-1)
    axes.grid(axis="x")
    return figure


@_chart
def profile(sections: pd.DataFrame, units: Units) -> Figure:
    """Crack density along one route. A gap is a section that was not observed."""
    per_m = units["m"].per_metric
    figure = Figure(_PAGE)
    axes = figure.add_subplot(
        xlabel=f"Chainage ({units['m'].symbol})", ylabel=f"Density ({units['m_m2'].symbol})", xmargin=0
    )
    density = sections["crack_density_m_m2"] * units["m_m2"].per_metric
    edges = sections[["from_m", "to_m"]].to_numpy().ravel() * per_m
    axes.fill_between(edges, np.repeat(density, 2), color=_BLUE, linewidth=0)
    axes.set_ylim(bottom=0)
    return figure


@_chart
def growth(dates: Sequence[str], gained_m: Sequence[float], units: Units) -> Figure:
    """New and grown length, added up from the first survey."""
    days: Any = [datetime.date.fromisoformat(date) for date in dates]
    figure = Figure(_HALF_PAGE)
    axes = figure.add_subplot(ylabel=f"Length gained ({units['m'].symbol})", xmargin=0.14)
    axes.plot(days, np.cumsum([0, *gained_m]) * units["m"].per_metric, "o-", color=_BLUE, ms=4, clip_on=False)
    axes.set_xticks(days, dates, rotation=45 if len(dates) > 3 else 0)
    axes.set_ylim(bottom=0)
    return figure


@_chart
def changes(intervals: pd.DataFrame, colours: Mapping[str, str], units: Units) -> Figure:
    """The length of each kind of change, side by side for each interval."""
    figure = Figure(_HALF_PAGE)
    axes = figure.add_subplot(ylabel=f"Length ({units['m'].symbol})")
    places, bar = np.arange(len(intervals)), 0.8 / len(colours)
    for number, (status, colour) in enumerate(colours.items()):
        lengths = intervals[f"{status}_m"] * units["m"].per_metric
        axes.bar(places - 0.4 + bar * (number + 0.5), lengths, bar * 0.9, color=colour)
    axes.set_xticks(places, "to " + intervals["to_date"], rotation=45 if len(intervals) > 3 else 0)
    axes.set_ylim(bottom=0)
    return figure
