"""Metric or US customary units. A field's name ends in its unit, so converting one renames it."""

import re
from typing import Any, Literal, NamedTuple

import pandas as pd

from crackgis.errors import CrackgisError

System = Literal["metric", "us"]

_FOOT_M = 0.3048
_UNIT_IN_NAME = re.compile(r"_(m_m2|m2|mm|m)(?=(_per_year)?$)")


class Unit(NamedTuple):
    suffix: str
    symbol: str
    decimals: int
    per_metric: float = 1.0

    def of(self, metric: Any) -> Any:
        """A metric value, or an array of them, in this unit."""
        return metric * self.per_metric

    def label(self, name: str) -> str:
        return f"{name} ({self.symbol})"


_US_BY_METRIC = {
    Unit("m", "m", 1): Unit("ft", "ft", 1, 1 / _FOOT_M),
    Unit("m2", "m²", 1): Unit("ft2", "ft²", 0, 1 / _FOOT_M**2),
    Unit("mm", "mm", 1): Unit("in", "in", 2, 1 / 25.4),
    Unit("m_m2", "m/m²", 2): Unit("ft_ft2", "ft/ft²", 3, _FOOT_M),
    Unit("count", "no.", 0): Unit("count", "no.", 0),
}


class Units(dict[str, Unit]):
    """By the metric suffix: `units["m2"]` is the unit of area."""

    def __init__(self, system: System) -> None:
        if system not in ("metric", "us"):
            raise CrackgisError(f"{system!r} is not a system of units. Choose metric or us.")
        super().__init__({si.suffix: us if system == "us" else si for si, us in _US_BY_METRIC.items()})
        self.system = system

    def convert(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table with every measure in these units, and named for them."""
        table, names = table.copy(), {}
        for name in table.select_dtypes("number"):
            if match := _UNIT_IN_NAME.search(name):
                unit = self[match[1]]
                renamed = _UNIT_IN_NAME.sub(f"_{unit.suffix}", name)
                # A user's own table may already hold the field in both units.
                if renamed not in table:
                    table[name], names[name] = unit.of(table[name]), renamed
        return table.rename(columns=names)

    def number(self, value: Any, metric: str) -> str:
        """A metric value as text in these units, without the symbol."""
        if pd.isna(value):
            return "—"
        converted = self[metric].of(value)
        return f"{converted:z,.{0 if abs(converted) >= 1000 else self[metric].decimals}f}"

    def text(self, value: Any, metric: str) -> str:
        symbol = "" if pd.isna(value) else f"\N{NO-BREAK SPACE}{self[metric].symbol}"
        return self.number(value, metric) + symbol
