"""The report's plots, as SVG images."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from crackgis.reporting.figures import INK, data_uri
from crackgis.store.units import Units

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
    "svg.hashsalt": "crackgis",
}


@matplotlib.rc_context(_STYLE)
def widths(
    lines: pd.DataFrame, field: str, kind: str, colours: Mapping[str, str], units: Units
) -> str | None:
    """A histogram of length by mean width, coloured by kind. The last bar also holds everything wider."""
    if lines.empty:
        return None
    width, length = units["mm"].of(lines[field]), units["m"].of(lines["length_m"])
    widest = np.quantile(width, 0.995, weights=length, method="inverted_cdf")
    edges = list(MaxNLocator(30, steps=[1, 2, 5, 10]).tick_values(0, widest))
    axes = _axes(
        xlabel=units["mm"].label("Mean width"), ylabel=units["m"].label("Length"), xlim=(0, edges[-1])
    )
    stacks = [width.clip(upper=edges[-1])] * len(colours)
    weights = [length.where(lines[kind] == value, 0) for value in colours]
    axes.hist(stacks, edges, weights=weights, color=list(colours.values()), stacked=True, rwidth=0.85)
    return _svg(axes)


@matplotlib.rc_context(_STYLE)
def directions(azimuth_deg: np.ndarray, length_m: np.ndarray) -> str | None:
    """A rose diagram, whose petals' areas are the length of crack in each direction."""
    if not len(length_m):
        return None
    sector = 10
    totals = np.bincount(np.rint(azimuth_deg / sector).astype(int) % (180 // sector), length_m, 180 // sector)
    axes = _axes(projection="polar", theta_offset=np.pi / 2, theta_direction=-1)
    bearings, radii = np.radians(np.arange(0, 360, sector)), np.sqrt(np.tile(totals, 2))
    axes.bar(bearings, radii, np.radians(sector), color=_BLUE, edgecolor="white", lw=0.4)
    axes.set_xticks(np.radians(np.arange(0, 360, 45)), ["N", "", "E", "", "S", "", "W", ""])
    axes.set_yticks([])
    axes.tick_params(pad=-1)
    axes.grid(axis="x")
    return _svg(axes)


@matplotlib.rc_context(_STYLE)
def profile(sections: pd.DataFrame, units: Units) -> str:
    """Crack density along one route. A gap is a section that was not observed."""
    axes = _axes(_PAGE, xlabel=units["m"].label("Chainage"), ylabel=units["m_m2"].label("Density"), xmargin=0)
    edges = units["m"].of(sections[["from_m", "to_m"]].to_numpy().ravel())
    axes.fill_between(
        edges, np.repeat(units["m_m2"].of(sections["crack_density_m_m2"]), 2), color=_BLUE, lw=0
    )
    return _svg(axes)


@matplotlib.rc_context(_STYLE)
def growth(dates: Sequence[str], gained_m: Sequence[float], units: Units) -> str:
    """New and grown length, added up from the first survey."""
    days = [datetime.date.fromisoformat(date) for date in dates]
    axes = _axes(ylabel=units["m"].label("Length gained"), xmargin=0.14)
    axes.plot(days, units["m"].of(np.cumsum([0, *gained_m])), "o-", color=_BLUE, ms=4, clip_on=False)
    axes.set_xticks(days, dates, rotation=45 if len(dates) > 3 else 0)
    return _svg(axes)


@matplotlib.rc_context(_STYLE)
def changes(intervals: pd.DataFrame, colours: Mapping[str, str], units: Units) -> str:
    """The length of each kind of change, side by side for each interval."""
    axes = _axes(ylabel=units["m"].label("Length"))
    places, bar = np.arange(len(intervals)), 0.8 / len(colours)
    for number, (status, colour) in enumerate(colours.items()):
        lengths = units["m"].of(intervals[f"{status}_m"])
        axes.bar(places - 0.4 + bar * (number + 0.5), lengths, bar * 0.9, color=colour)
    axes.set_xticks(places, "to " + intervals["to_date"], rotation=45 if len(intervals) > 3 else 0)
    return _svg(axes)


def _axes(size: tuple[float, float] = _HALF_PAGE, **options: Any) -> Any:
    return Figure(size, layout="constrained").add_subplot(**options)


def _svg(axes: Any) -> str:
    axes.set_ylim(bottom=0)
    return data_uri(axes.figure, "svg", metadata={"Date": None, "Creator": None})
