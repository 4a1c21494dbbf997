"""Sections' quantities as a list, one to a row, which is how asset-management systems take them in."""

import pandas as pd

from crackgis.condition.assessment import is_covered
from crackgis.standards.catalogue import quantities, quantity_fields
from crackgis.store import Survey
from crackgis.store.trend import Trend
from crackgis.store.units import Units


def inspections(result: Survey | Trend) -> pd.DataFrame:
    """Each section at each date, with a survey's fields. One that `is_rated` is observed pavement."""
    sections, fields = pd.DataFrame(result.sections.drop(columns="geometry")), quantity_fields()
    if isinstance(result, Survey):
        date = result.run.date and result.run.date.isoformat()
        sections = sections.assign(date=date, is_rated=sections["crack_density_m_m2"].notna())
    else:
        is_rated = sections["is_pavement"].eq(True) & is_covered(sections["compared_m2"], sections["area_m2"])
        sections = sections.assign(observed_m2=sections["compared_m2"], is_rated=is_rated)
        ends = [
            sections.rename(columns={f"{end}_{field}": field for field in ["date", *fields]})
            for end in ("to", "from")
        ]
        sections = pd.concat(ends).drop_duplicates(["section_id", "date"]).sort_values("date", kind="stable")
    # A file has no fields for a distress that was catalogued after it was made.
    return sections.assign(**{field: 0.0 for field in fields if field not in sections})


def quantity_list(result: Survey | Trend, units: Units) -> pd.DataFrame:
    """Only the quantities above zero."""
    catalogued = quantities()
    rows = []
    for section in inspections(result).to_dict("records"):
        for field, distress, severity in catalogued:
            if section[field] > 0:
                unit, place = units[distress.unit], (section["section_id"], section["date"])
                rows.append((*place, distress.name, severity, unit.of(section[field]), unit.suffix))
    table = pd.DataFrame(rows, columns=["section_id", "date", "distress", "severity", "quantity", "unit"])
    return table.astype(dict.fromkeys(table, "string") | {"quantity": float})
