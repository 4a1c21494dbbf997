"""The engine's results and messages, in the panel's terms."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from pathlib import Path

from ..core.engine import Json
from ..core.errors import Message

CONTROLS = {
    "aoi": "Polygons",
    "bounds": "Area",
    "roads": "Roads",
    "road-width": "Road width",
    "sections": "Sections",
    "standard": "Standard",
    "model": "Model",
    "device": "Device",
    "date": "Flown on",
    "minutes": "Train for",
}
"""The label of the control that sets each of the engine's options."""

_ADVICE = {
    "exists": "Choose another name.",
    "needs_update": "Press “Update the totals” on the Review tab.",
    "needs_torch": "Add GPU and training support on the Set-up tab.",
    "no_pavement": "On the Process tab, set “Sections”, “Polygons”, or “Roads” with “Road width”.",
    "no_date": "Use “Set date…” on the Compare tab.",
    "no_crs": "Set the right CRS in the layer's properties.",
    "no_imagery": "Add the survey's orthomosaic to this project, under the name that it had.",
    "no_trend_imagery": "For those, open the surveys and their orthomosaics in this project.",
    "one_layer": "For another, export a format that holds several.",
}


def in_panel_terms(message: Message, controls: Mapping[str, str] = CONTROLS) -> str:
    return message.reworded(_ADVICE, controls)


def summary_html(result: Json, path: Path) -> str:
    """A command's closing summary, with `path` shortened to its name."""
    parts = []
    for table in result["summary"]:
        rows = "".join(
            f"<tr><td><b>{escape(row['label'])}</b>&nbsp;&nbsp;</td><td>{escape(row['value'])}</td></tr>"
            for row in table["rows"]
        )
        parts.append(_paragraph(path.name if table["title"] == str(path) else table["title"]))
        parts.append(rows and f"<table>{rows}</table>")
        parts += [_paragraph(in_panel_terms(Message.from_json(note))) for note in table["notes"]]
    return "".join(parts)


def _paragraph(text: str) -> str:
    return f"<p style='margin: 4px 0'>{escape(text)}</p>"


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(seconds, 1):.0f} s left"
    if seconds < 90 * 60:
        return f"about {seconds / 60:.0f} min left"
    return f"about {seconds / 3600:.1f} h left"
