"""The engine's words, as the panel shows them."""

from __future__ import annotations

import re
from html import escape
from itertools import groupby

# The engine's messages name its options. A user of the panel knows them by their labels.
_PANEL_NAMES = {
    r"(, or)? pass --overwrite": "",
    r"Install crackgis with its torch extra": "Add GPU and training support on the Set-up tab",
    r"Run `crackgis update`( on it)?( first)?\.": "Press “Update the totals” on the Review tab.",
    r"Run `crackgis update` with --date \S+": "Use “Set date…” on the Compare tab.",
    r"`crackgis update[^`]* --date[^`]*`": "“Set date…”",
    r"pass --ortho for each survey, in date order": "open its surveys and their orthomosaics in this project",
    r"(Pass|Name it with) --ortho\.": "Add it to this project, under the name that it had.",
    r"For another, pass --layer": "For another, use the command line's --layer",
    r"--aoi": "“Pavement polygons”",
    r"--bounds": "“The map view”",
    r"--roads": "“Roads”",
    r"--road-width": "“Road width”",
    r"--sections": "“Sections”",
    r"--date( YYYY-MM-DD)?": "“Flown on”",
    r"--crs( EPSG:\w+)?": "a CRS in the layer's properties",
    r"\bPass (?=“|a CRS)": "Set ",
    r"\bpass (?=“|a CRS)": "set ",
}


def in_panel_terms(message: str) -> str:
    for option, label in _PANEL_NAMES.items():
        message = re.sub(option, label, message)
    return message


def summary_html(summary: str) -> str:
    """A command's closing summary. Its indented lines are a name and a value, two spaces apart."""
    parts = []
    lines = escape(in_panel_terms(summary), quote=False).splitlines()
    for indented, run in groupby(lines, lambda line: line.startswith(" ")):
        if indented:
            cells = (line.strip().partition("  ") for line in run)
            rows = (
                f"<tr><td><b>{name}</b>&nbsp;&nbsp;</td><td>{value}</td></tr>" for name, _, value in cells
            )
            parts.append(f"<table>{''.join(rows)}</table>")
        else:
            parts += [f"<p style='margin: 4px 0'>{line}</p>" for line in run]
    return "".join(parts)


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(seconds, 1):.0f} s left"
    if seconds < 90 * 60:
        return f"about {seconds / 60:.0f} min left"
    return f"about {seconds / 3600:.1f} h left"
