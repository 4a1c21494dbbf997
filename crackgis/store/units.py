"""Metric or US customary units. A field's name ends in its unit, so converting one renames it."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from crackgis.errors import CrackgisError

System = Literal["metric", "us"]

_FOOT_M = 0.3048
_UNIT_IN_NAME = re.compile(r"_(m_m2|m2|mm|m)(?=(_per_year)?$)")


@dataclass(frozen=True)
class Unit:
    suffix: str
    symbol: str
    decimals: int
    per_metric: float = 1.0


_SYSTEMS = {
    "metric": {
        "m": Unit("m", "m", 1),
        "m2": Unit("m2", "m²", 1),
        "mm": Unit("mm", "mm", 1),
        "m_m2": Unit("m_m2", "m/m²", 2),
        "count": Unit("count", "no.", 0),
    },
    "us": {
        "m": Unit("ft", "ft", 1, 1 / _FOOT_M),
        "m2": Unit("ft2", "ft²", 0, 1 / _FOOT_M**2),
        "mm": Unit("in", "in", 2, 1 / 25.4),
        "m_m2": Unit("ft_ft2", "ft/ft²", 3, _FOOT_M),
        "count": Unit("count", "no.", 0),
    },
}


class Units:
    """Indexed by the metric suffix: `units["m2"]` is the unit of area."""

    def __init__(self, system: System) -> None:
        if system not in _SYSTEMS:
            raise CrackgisError(f"{system!r} is not a system of units. Choose metric or us.")
        self.system = system

    def __getitem__(self, metric: str) -> Unit:
        return _SYSTEMS[self.system][metric]

    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with every measure in these units, and named for them."""
        table, names = table.copy(), {}
        for name in table.select_dtypes("number"):
            if match := _UNIT_IN_NAME.search(name):
                unit = self[match[1]]
                renamed = _UNIT_IN_NAME.sub(f"_{unit.suffix}", name)
                # A user's own table may already hold the field in both units.
                if renamed not in table:
                    table[name], names[name] = table[name] * unit.per_metric, renamed
        return table.rename(columns=names)

    def number(self, value: Any, metric: str) -> str:
        """A metric value as text in these units, without the symbol."""
        if pd.isna(value):
            return "—"
        converted = value * self[metric].per_metric
        return f"{converted:z,.{0 if abs(converted) >= 1000 else self[metric].decimals}f}"

    def text(self, value: Any, metric: str) -> str:
        return (
            "—" if pd.isna(value) else f"{self.number(value, metric)}\N{NO-BREAK SPACE}{self[metric].symbol}"
        )
