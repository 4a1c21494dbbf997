"""What a survey's report shows."""

import datetime
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackgis.errors import CrackgisError
from crackgis.pipeline.dates import flight_date
from crackgis.reporting import charts
from crackgis.reporting.atlas import Shading, Site, atlas, equal_classes
from crackgis.reporting.crops import SHORTEST_M, Crop, photograph, widest
from crackgis.reporting.figures import Label, MapLayer
from crackgis.reporting.imagery import Imagery
from crackgis.standards.catalogue import DISTRESSES, UNDIRECTED, Distress, distresses_in, standard_title
from crackgis.store import Survey
from crackgis.store.quantities import distress_totals, is_rejected
from crackgis.store.survey_schema import OUTSIDE
from crackgis.store.units import Units

WORST_SECTIONS = 12

# Darker than the QGIS styles, which lie on asphalt and not on paper.
_SEVERITY_COLOURS = {"low": "#b98700", "medium": "#e4510e", "high": "#8f0b2e", "unknown": "#2f74b5"}
_SEVERITY_WIDTHS_PT = {"unknown": 0.6, "low": 0.6, "medium": 0.9, "high": 1.3}
_PCI_CLASSES = {"Over 85": 85, "70 to 85": 70, "55 to 70": 55, "40 to 55": 40, "40 or less": -1}
_WORST_FIRST = {"pci_upper_bound": True, "crack_density_m_m2": False, "length_m": False}
_MOST_PROFILES, _FEWEST_IN_PROFILE = 4, 5


def survey_page(survey: Survey, units: Units, imagery: Imagery | None) -> dict[str, Any]:
    branches = survey.branches[survey.branches.geometry.count_coordinates() > 0]
    branches = branches.fillna({"severity": "unknown", "width_resolved": False, "length_m": 0})
    resolved = branches[branches["width_resolved"].astype(bool) & (branches["length_m"] > 0)]
    directed = branches.dropna(subset="azimuth_deg")
    named = survey.sections[survey.sections["section_id"] != OUTSIDE]
    sections = named[named["observed_m2"] > 0]
    worst = sections.sort_values(list(_WORST_FIRST), ascending=list(_WORST_FIRST.values()))[:WORST_SECTIONS]

    summary = survey.summary()
    totals = distress_totals(pd.DataFrame([summary.quantities])).iloc[0]
    # What every survey looks for is listed even if there is none of it.
    listed = [
        row
        for row in DISTRESSES.values()
        if totals[row.name] or (row.layer != "defects" and row.name != UNDIRECTED)
    ]
    mapped = [row for row in listed if row.layer != "branches"]
    site = _site(survey, branches, sections, mapped, units)
    crops = widest(branches, site.lines)
    pins = [Label(crop.at, str(number), "pin") for number, crop in enumerate(crops, 1)]
    return {
        "run": survey.run,
        "summary": summary,
        "standard_name": standard_title(summary.standard),
        "totals": totals,
        "distresses": listed,
        "mapped": mapped,
        "undirected": UNDIRECTED,
        "pattern_m2": sum(totals[row.name] for row in distresses_in("patterns")),
        "outside_m": survey.sections["length_m"].sum() - named["length_m"].sum(),
        "overlap_m": survey.sections["length_m"].sum() - summary.length_m,
        "section_count": len(sections),
        "unobserved_count": len(named) - len(sections),
        "worst_sections": _with_totals(worst),
        "profiles": _profiles(named, units),
        "atlas": atlas(site, units, imagery, pins),
        "severity_colours": _SEVERITY_COLOURS,
        "width_chart": charts.widths(resolved, "width_mean_mm", "severity", _SEVERITY_COLOURS, units),
        "direction_chart": charts.directions(directed["azimuth_deg"], directed["length_m"]),
        "crops": [_described(survey, crop, sections) for crop in crops],
        "photographs": [photograph(crop, imagery, site.observed, units) for crop in crops] if imagery else [],
        "shortest_crop_m": SHORTEST_M,
        "photographed": imagery and (survey.run.date if survey.run.model else _tagged_date(imagery)),
    }


def _with_totals(sections: pd.DataFrame) -> list[dict[str, Any]]:
    totals = distress_totals(sections)
    single = totals[[row.name for row in distresses_in("branches")]].sum(axis=1)
    return sections.assign(totals=totals.to_dict("records"), single_m=single).to_dict("records")


def _profiles(sections: pd.DataFrame, units: Units) -> dict[str, str]:
    """For the routes with the most sections."""
    routes = sections.dropna(subset=["route", "from_m", "to_m"]).sort_values("from_m").groupby("route")
    counts = routes["crack_density_m_m2"].count().nlargest(_MOST_PROFILES)
    shown = counts[counts >= _FEWEST_IN_PROFILE].index
    return {route: charts.profile(routes.get_group(route), units) for route in shown}


def _site(
    survey: Survey, branches: pd.DataFrame, sections: pd.DataFrame, mapped: list[Distress], units: Units
) -> Site:
    project, layers = survey.projection.project, []
    areas = pd.concat([survey.patterns, survey.defects[~is_rejected(survey.defects)]])
    for distress in mapped:
        shapes = project(areas["geometry"][areas["distress"] == distress.name].to_numpy())
        colour = distress.print_colour or distress.colour
        layers.append(MapLayer(shapes, colour, 0.5, fill=f"{colour}1c"))
    lines = project(branches.geometry.to_numpy())
    for severity, width_pt in _SEVERITY_WIDTHS_PT.items():
        layers.append(
            MapLayer(lines[branches["severity"] == severity], _SEVERITY_COLOURS[severity], width_pt)
        )
    return Site(
        observed=shapely.make_valid(project(survey.footprint.union_all())),
        layers=layers,
        sections=project(sections.geometry.to_numpy()),
        section_ids=sections["section_id"].tolist(),
        shading=_shading(sections, units),
        lines=lines,
        weights=branches["length_m"].to_numpy(),
    )


def _shading(sections: pd.DataFrame, units: Units) -> Shading | None:
    """By PCI, or else by crack density, or else by crack length."""
    score, density, length = sections[list(_WORST_FIRST)].to_numpy(float).T
    if np.isfinite(score).any():
        classes = np.digitize(score, list(_PCI_CLASSES.values()), right=True)
        return Shading("PCI upper bound", list(_PCI_CLASSES), np.where(np.isnan(score), -1, classes))
    if np.isfinite(density).any():
        return equal_classes("Crack density", density, units["m_m2"])
    return equal_classes("Crack length", length, units["m"])


def _described(survey: Survey, crop: Crop, sections: pd.DataFrame) -> dict[str, Any]:
    at = survey.projection.unproject(crop.at)
    decimals = 7 if sections.crs.is_geographic else 1
    return crop.fields | {
        "section_id": next(iter(sections["section_id"][sections.intersects(at)]), None),
        "position": f"{at.x:.{decimals}f}, {at.y:.{decimals}f}",
    }


def _tagged_date(imagery: Imagery) -> datetime.date | None:
    """A mask's survey may be shown on any flight, or on several."""
    with suppress(CrackgisError):
        return flight_date(imagery.mosaic)
    return None
