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
from crackgis.reporting.imagery import Imagery
from crackgis.reporting.plates import Areas, Label, Lines
from crackgis.standards.catalogue import DISTRESSES, UNDIRECTED, distresses_in, standard_title
from crackgis.store import Survey
from crackgis.store.quantities import distress_totals
from crackgis.store.survey_schema import OUTSIDE
from crackgis.store.units import Units

WORST_SECTIONS = 12

# Darker than the QGIS styles, which lie on asphalt and not on paper.
_SEVERITY_COLOURS = {"low": "#b98700", "medium": "#e4510e", "high": "#8f0b2e", "unknown": "#2f74b5"}
_SEVERITY_POINTS = {"unknown": 0.6, "low": 0.6, "medium": 0.9, "high": 1.3}
_PCI_CLASSES = {"Over 85": 85, "70 to 85": 70, "55 to 70": 55, "40 to 55": 40, "40 or less": -1}
_MOST_PROFILES, _FEWEST_IN_PROFILE = 4, 5


def survey_page(survey: Survey, units: Units, imagery: Imagery | None) -> dict[str, Any]:
    branches = survey.branches[survey.branches.geometry.count_coordinates() > 0]
    branches = branches.fillna({"severity": "unknown", "width_resolved": False, "length_m": 0})
    lines = survey.projection.project(branches.geometry.to_numpy())
    named = survey.sections[survey.sections["section_id"] != OUTSIDE]
    sections = named[named["observed_m2"] > 0]
    site = _site(survey, branches, lines, sections, units)
    crops = widest(branches, lines)
    pins = [Label(crop.at, str(number), "pin") for number, crop in enumerate(crops, 1)]
    resolved = branches[branches["width_resolved"].astype(bool) & (branches["length_m"] > 0)]
    directed = branches.dropna(subset="azimuth_deg")
    summary = survey.summary()
    totals = {name: sum(map(summary.quantities.get, row.fields.values())) for name, row in DISTRESSES.items()}
    mapped = distresses_in("patterns")
    return {
        "run": survey.run,
        "summary": summary,
        "standard": survey.run.settings["standard"],
        "standard_name": standard_title(summary.standard),
        "crs_name": survey.footprint.crs.name,
        "totals": totals,
        "distresses": [
            row
            for row in DISTRESSES.values()
            if totals[row.name] or (row.layer != "defects" and row.name != UNDIRECTED)
        ],
        "patterns": distresses_in("patterns"),
        "pattern_m2": sum(totals[row.name] for row in distresses_in("patterns")),
        "undirected": UNDIRECTED,
        "mapped": mapped,
        "outside_m": survey.sections["length_m"].sum() - named["length_m"].sum(),
        "overlap_m": survey.sections["length_m"].sum() - summary.length_m,
        "has_pavement": sections["crack_density_m_m2"].notna().any(),
        "section_count": len(sections),
        "unobserved_count": len(named) - len(sections),
        "worst_sections": _worst(sections),
        "profiles": _profiles(named, units),
        "atlas": atlas(site, units, imagery, pins),
        "severity_colours": _SEVERITY_COLOURS,
        "width_chart": charts.widths(resolved, "width_mean_mm", "severity", _SEVERITY_COLOURS, units),
        "direction_chart": charts.directions(directed["azimuth_deg"], directed["length_m"]),
        "crops": [_described(survey, crop, sections) for crop in crops],
        "photographs": [photograph(crop, imagery, site.observed, units) for crop in crops] if imagery else [],
        "shortest_crop_m": SHORTEST_M,
        "imagery": imagery and imagery.mosaic,
        "photographed": imagery and (survey.run.date if survey.run.model else _tagged_date(imagery)),
    }


def _worst(sections: pd.DataFrame) -> list[dict[str, Any]]:
    order = {"pci_upper_bound": True, "crack_density_m_m2": False, "length_m": False}
    worst = sections.sort_values(list(order), ascending=list(order.values())).head(WORST_SECTIONS)

    totals = {name: distress_totals(worst, [name]) for name in DISTRESSES}
    single = distress_totals(worst, [row.name for row in distresses_in("branches")])
    return worst.assign(**totals, single_m=single).to_dict("records")


def _profiles(sections: pd.DataFrame, units: Units) -> dict[str, str | None]:
    """For the routes with the most sections."""
    along = sections.dropna(subset=["route", "from_m", "to_m"])
    counts = along.groupby("route")["crack_density_m_m2"].count().nlargest(_MOST_PROFILES)
    return {
        route: charts.profile(along[along["route"] == route].sort_values("from_m"), units)
        for route in counts[counts >= _FEWEST_IN_PROFILE].index
    }


def _site(
    survey: Survey, branches: pd.DataFrame, lines: np.ndarray, sections: pd.DataFrame, units: Units
) -> Site:
    project, patterns = survey.projection.project, survey.patterns
    marks: list[Lines | Areas] = [
        Areas(
            project(patterns.geometry[patterns["distress"] == distress].to_numpy()),
            f"{colour}1c",
            colour,
            0.5,
        )
        for distress, colour in (
            (row.name, row.print_colour or row.colour) for row in distresses_in("patterns")
        )
    ]
    marks += [
        Lines(lines[branches["severity"] == severity], _SEVERITY_COLOURS[severity], points)
        for severity, points in _SEVERITY_POINTS.items()
    ]
    return Site(
        observed=shapely.make_valid(project(survey.footprint.union_all())),
        marks=marks,
        sections=project(sections.geometry.to_numpy()),
        section_ids=sections["section_id"].tolist(),
        shading=_shading(sections, units),
        lines=lines,
        weights=branches["length_m"].to_numpy(),
    )


def _shading(sections: pd.DataFrame, units: Units) -> Shading | None:
    """By the best figure that the survey has."""
    score, density = (sections[field].to_numpy(float) for field in ("pci_upper_bound", "crack_density_m_m2"))
    if np.isfinite(score).any():
        classes = np.digitize(score, list(_PCI_CLASSES.values()), right=True)
        return Shading("PCI upper bound", list(_PCI_CLASSES), np.where(np.isnan(score), -1, classes))
    if np.isfinite(density).any():
        return equal_classes(f"Crack density, {units['m_m2'].symbol}", density, units, "m_m2")
    return equal_classes(
        f"Crack in a section, {units['m'].symbol}", sections["length_m"].to_numpy(), units, "m"
    )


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
