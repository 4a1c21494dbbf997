"""Sections' quantities as a list, one to a row, which is how asset-management systems take them in."""

import pandas as pd

from crackgis.condition.assessment import is_seen_enough
from crackgis.store import Survey
from crackgis.store.survey_schema import QUANTITIES
from crackgis.store.trend import Trend
from crackgis.store.units import Units

_FIELDS = [quantity.field for quantity in QUANTITIES]


def inspections(result: Survey | Trend) -> pd.DataFrame:
    """Each section at each date, with a survey's fields. One that `is_rated` is observed pavement."""
    sections = pd.DataFrame(result.sections.drop(columns="geometry"))
    if isinstance(result, Survey):
        return sections.assign(date=result.summary().date, is_rated=sections["crack_density_m_m2"].notna())
    sections = sections.assign(
        observed_m2=sections["compared_m2"],
        is_rated=sections["is_pavement"].eq(True)
        & is_seen_enough(sections["compared_m2"], sections["area_m2"]),
    )
    ends = [
        sections.rename(columns={f"{end}_{field}": field for field in ["date", *_FIELDS]})
        for end in ("to", "from")
    ]
    return pd.concat(ends).drop_duplicates(["section_id", "date"]).sort_values("date", kind="stable")


def quantities(result: Survey | Trend, units: Units) -> pd.DataFrame:
    """Only the quantities above zero."""
    rows = inspections(result).set_index(["section_id", "date"])[_FIELDS]
    rows = rows.rename_axis(columns="field").stack().rename("quantity").reset_index()
    rows = rows[rows["quantity"] > 0].merge(pd.DataFrame(QUANTITIES), on="field")
    rows["quantity"] *= [units[unit].per_metric for unit in rows["unit"]]
    rows["unit"] = [units[unit].suffix for unit in rows["unit"]]
    text = dict.fromkeys(["section_id", "date", "distress", "severity", "unit"], "string")
    return rows.astype(text)[["section_id", "date", "distress", "severity", "quantity", "unit"]]
