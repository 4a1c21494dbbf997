"""The engine's standards, models, devices, units and formats.

They are kept in the QGIS profile, because the panel and the toolbox are built before the engine can answer.
"""

from __future__ import annotations

import json
from typing import Any

from .locations import in_profile, write_whole


def labels(option: str) -> dict[str, str]:
    """The option's values and their labels, the default first. Empty until an engine has been found."""
    return options().get(option, {})


def options() -> dict[str, dict[str, str]]:
    return _kept().get("options", {})


def are_from(installation: str) -> bool:
    return _kept().get("installation") == installation


def keep(installation: str, options: dict[str, dict[str, str]]) -> None:
    write_whole(in_profile("choices.json"), json.dumps({"installation": installation, "options": options}))


def _kept() -> dict[str, Any]:
    try:
        return json.loads(in_profile("choices.json").read_bytes())
    except (OSError, ValueError):
        return {}
