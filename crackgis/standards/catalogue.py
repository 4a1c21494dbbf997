"""The catalogue of distresses and published standards, read from the data files beside this module.

A new distress is a new table in distresses.toml. Read `DISTRESSES` when it is needed, and keep no copy.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

from crackgis.errors import CrackgisError

SEVERITIES = ("low", "medium", "high", "unknown")
UNDIRECTED = "linear"
"""The distress of a single crack where the road's direction is not known."""
TOO_SHORT = "short"
"""Stands in place of a distress on a crack that is too short for the standard to record."""


@dataclass(frozen=True)
class Distress:
    name: str
    label: str
    unit: Literal["m", "m2", "count"]
    layer: Literal["branches", "patterns", "defects"] = "defects"
    """The layer of a survey that holds it."""
    output: str | None = None
    """The model output that maps it as an area."""
    severity_by: Literal["width", "pattern", "inspector"] = "inspector"
    colour: str = "#f472b6"
    """On imagery, in QGIS."""
    print_colour: str | None = None
    """On paper, where `colour` would not do."""
    curves: Mapping[str, str] = field(default_factory=dict)
    """The name of its deduct curve, by standard. Without one it does not lower that standard's PCI."""
    paver_codes: Mapping[str, int] = field(default_factory=dict)
    """By standard."""
    abbreviation: str | None = None
    """In a Shapefile's field names, if not its first two letters."""

    @property
    def fields(self) -> dict[str, str]:
        """The name of its quantity field, by severity."""
        return {severity: f"{self.name}_{severity}_{self.unit}" for severity in SEVERITIES}


class Quantity(NamedTuple):
    field: str
    distress: Distress
    severity: str


class PublishedStandard(NamedTuple):
    title: str
    pavement: str
    thresholds: Mapping[str, Any]
    curves: str | None = None
    """The data file of its deduct curves."""


@cache
def read_data(name: str) -> dict[str, Any]:
    return tomllib.loads(files("crackgis.standards").joinpath(name).read_text("utf-8"))


DISTRESSES = {name: Distress(name, **row) for name, row in read_data("distresses.toml").items()}
PUBLISHED = {name: PublishedStandard(**row) for name, row in read_data("standards.toml").items()}


def distress_named(name: str) -> Distress:
    if name not in DISTRESSES:
        raise CrackgisError(f"{name!r} is not a distress that crackgis knows. Use {', '.join(DISTRESSES)}.")
    return DISTRESSES[name]


def distresses_in(layer: str) -> list[Distress]:
    return [distress for distress in DISTRESSES.values() if distress.layer == layer]


def quantities() -> list[Quantity]:
    """Every distress at every severity."""
    return [
        Quantity(name, distress, severity)
        for distress in DISTRESSES.values()
        for severity, name in distress.fields.items()
    ]


def quantity_fields() -> list[str]:
    return [quantity.field for quantity in quantities()]


def standard_title(name: str) -> str:
    """An agency's own standard has only its name."""
    return PUBLISHED[name].title if name in PUBLISHED else name
