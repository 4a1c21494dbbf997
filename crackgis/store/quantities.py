"""Totals by distress and severity. Summaries, sections and trends are all added up here."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crackgis.errors import CrackgisError
from crackgis.standards.catalogue import DISTRESSES, SEVERITIES, TOO_SHORT, distress_named, quantity_fields

AMOUNT_FIELDS = {"branches": "length_m", "portions": "length_m", "patterns": "area_m2", "defects": "quantity"}
"""The layers that hold distress, and the field of each that says how much."""

Shares = tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]
"""Pairs of an area and a layer's row, and the share of the row that lies in the area."""


def total_quantities(
    layers: Mapping[str, pd.DataFrame], shares: Mapping[str, Shares] | None = None, area_count: int = 1
) -> pd.DataFrame:
    """The quantity fields, in one row for each area. Without `shares`, one row for the whole survey."""
    fields = quantity_fields()
    table = np.zeros((area_count, len(fields) + 1))  # The last column takes what is not counted.
    for name, layer in layers.items():
        rows = layer.reset_index(drop=True).fillna({"severity": "unknown", AMOUNT_FIELDS[name]: 0})
        column = np.full(len(rows), -1)
        counted = rows[_is_counted(name, rows, layers)]
        for (distress, severity), group in counted.groupby(["distress", "severity"]):
            if field := _field(name, distress, severity):
                column[group.index] = fields.index(field)
        area, row, share = shares[name] if shares else (np.zeros(len(rows), int), rows.index, 1.0)
        np.add.at(table, (area, column[row]), share * rows[AMOUNT_FIELDS[name]].to_numpy(float)[row])
    return pd.DataFrame(table[:, :-1], columns=fields)


def _is_counted(name: str, rows: pd.DataFrame, layers: Mapping[str, pd.DataFrame]) -> pd.Series:
    if name == "branches" and "portions" in layers:
        return ~rows["branch_id"].isin(layers["portions"]["branch_id"])
    return ~is_rejected(rows) if name == "defects" else pd.Series(True, rows.index)


def is_rejected(defects: pd.DataFrame) -> pd.Series:
    status = defects.reindex(columns=["status"])["status"].astype("string")
    return status.str.strip().str.lower().isin(["rejected"])


def _field(layer: str, name: str, severity: str) -> str | None:
    """None for a crack that is too short to record, or that counts as part of a pattern's area."""
    if name == TOO_SHORT:
        return None
    distress = distress_named(name)
    if severity not in SEVERITIES:
        raise CrackgisError(
            f"{severity!r} in the {layer} layer is not a severity. Use {', '.join(SEVERITIES)}."
        )
    return None if layer == "branches" and distress.layer == "patterns" else distress.fields[severity]


def distress_totals(table: pd.DataFrame) -> pd.DataFrame:
    """Each distress over all severities. A file has no fields for one that was catalogued after it."""
    return pd.DataFrame(
        {name: table.filter(row.fields.values()).sum(axis=1) for name, row in DISTRESSES.items()}
    )


class CatalogueFields(Mapping[str, str]):
    """A layer's fields, listed afresh at each use so that they follow the catalogue."""

    def __init__(self, listed: Callable[[], dict[str, str]]) -> None:
        self._listed = listed

    def __getitem__(self, name: str) -> str:
        return self._listed()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed())

    def __len__(self) -> int:
        return len(self._listed())
