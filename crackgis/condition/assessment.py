"""From a crack graph to distress, severity, patterns and sections."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.condition.axis import Axis
from crackgis.condition.direction import directions, runs_of
from crackgis.condition.layout import Layout
from crackgis.condition.patterns import find_patterns
from crackgis.condition.pci import pci_upper_bound
from crackgis.condition.plane import Lines, Plane, PointIndex, Points, tidied
from crackgis.condition.roads import SAMPLE_UNIT_M2, reach_m
from crackgis.condition.tally import tally
from crackgis.raster import Ground
from crackgis.survey import SurveyLayers
from crackgis.survey.schema import OUTSIDE, SEVERITIES

_CHORD_M = 0.15
_NEGLIGIBLE_M = 0.001
# A section is scored on a fair share of itself, or on as much ground as the smallest sample unit.
_FAIR_SHARE, _SMALLEST_UNIT_M2, _LEAST_M2 = 0.25, 0.6 * SAMPLE_UNIT_M2, 1.0


def is_seen_enough(observed_m2: np.ndarray, area_m2: np.ndarray) -> np.ndarray:
    return observed_m2 >= np.clip(_FAIR_SHARE * area_m2, _LEAST_M2, _SMALLEST_UNIT_M2)


def assess(layers: SurveyLayers, layout: Layout) -> SurveyLayers:
    """The same survey with its branches classified, and its patterns and sections filled in."""
    plane = Plane(Ground.around(layers.footprint))
    footprint = layers.footprint.geometry.iloc[0]
    lines = Lines.of(layers.branches.geometry.to_numpy(), plane)
    branches = layers.branches if "origin" in layers.branches else layers.branches.assign(origin="detected")
    branches, patterns = _classified(branches, lines, plane.project(footprint), layout, plane)

    sections = layout.divide(footprint, plane.ground, is_pavement=bool(layers.run.settings.get("aoi")))
    sections = _tallied(sections, branches, lines, patterns, footprint, plane)
    is_scored = layout.standard.has_score and not layers.run.is_coarse
    return replace(
        layers,
        run=replace(layers.run, settings=layers.run.settings | layout.settings()),
        branches=branches,
        patterns=patterns,
        sections=_rated(sections, footprint, plane.ground, is_scored),
        roads=layout.roads,
    )


def _classified(
    branches: gpd.GeoDataFrame, lines: Lines, footprint: shapely.Geometry, layout: Layout, plane: Plane
) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    standard, chords = layout.standard, lines.chords(_CHORD_M)
    widths = branches[["length_m", "width_mean_mm", "width_error_mm", "width_resolved"]].astype(float)
    patterns, pattern = find_patterns(lines, chords, widths, footprint, standard)
    is_linear = pattern < 0
    distress = np.append(patterns["distress"].to_numpy(object), "")[pattern]
    severity = np.append(patterns["severity"].to_numpy(np.intp), 0)[pattern]
    if is_linear.any():
        chords = chords.of_lines(is_linear)
        run = runs_of(lines, branches[["from_node", "to_node"]].to_numpy(np.intp).ravel(), is_linear)
        distress[is_linear] = directions(chords, _headings(chords.middle, footprint, layout, plane), run)[
            is_linear
        ]
        by_width = standard.severities(
            widths["width_mean_mm"], widths["width_error_mm"], widths["width_resolved"] > 0
        )
        severity[is_linear] = by_width[is_linear]
        crack = branches["crack_id"].to_numpy(np.intp)
        distress[is_linear & (np.bincount(crack, widths["length_m"])[crack] < standard.shortest_m)] = "short"

    names = np.array(SEVERITIES, object)
    areas = plane.unproject(patterns.pop("geometry").to_numpy(object))
    patterns = patterns.assign(
        pattern_id=np.arange(len(patterns)) + 1,
        severity=names[patterns["severity"].to_numpy(np.intp)],
        area_m2=plane.ground.areas_m2(areas),
    )
    return (
        branches.assign(distress=distress, severity=names[severity]),
        gpd.GeoDataFrame(patterns, geometry=areas, crs=branches.crs),
    )


def _headings(points: Points, footprint: shapely.Geometry, layout: Layout, plane: Plane) -> Points:
    """The road's direction at each point: from the roads, or else the shape of a section or footprint."""
    if layout.roads is not None:
        roads = layout.roads.assign(reach_m=reach_m(layout.roads["width_m"]))
        near = plane.unproject(footprint.envelope.buffer(roads["reach_m"].max()))
        roads = roads.clip(near).explode()
        roads = roads[roads.geom_type == "LineString"]
        return Axis.of_roads(plane.project(roads.geometry.to_numpy()), roads["reach_m"].to_numpy()).at(points)
    headings = Axis.of_outline(footprint).at(points)
    if layout.sections is not None:
        index = PointIndex(points)
        for section in plane.project(layout.sections.geometry.to_numpy()):
            if section.intersects(footprint):
                inside = index.within(section)
                own = Axis.of_outline(section).at(points[inside])
                headings[inside] = np.where(own == 0, headings[inside], own)
    return headings


def _tallied(
    sections: gpd.GeoDataFrame,
    branches: gpd.GeoDataFrame,
    lines: Lines,
    patterns: gpd.GeoDataFrame,
    footprint: shapely.Geometry,
    plane: Plane,
) -> gpd.GeoDataFrame:
    """The sections with their quantities, and one more for any cracks that are in none."""
    areas = sections.geometry.to_numpy()
    # An inspector can draw beyond the imagery.
    drawn = branches.geometry[branches["origin"].isin(["drawn", "mixed"])].to_numpy()
    beyond = shapely.buffer(plane.project(drawn[~shapely.covers(footprint, drawn)]), _CHORD_M)
    divided = shapely.union_all(shapely.make_valid(plane.project(areas), method="structure"))
    parts = tidied(shapely.union_all([plane.project(footprint), *beyond]) - divided)
    rest = plane.unproject(shapely.MultiPolygon(list(parts)))
    table = tally(branches, lines, patterns, np.append(areas, rest), plane)
    if table.iloc[-1].max() > _NEGLIGIBLE_M:
        outside = gpd.GeoDataFrame(
            {"section_id": [OUTSIDE], "is_pavement": False}, geometry=[rest], crs=sections.crs
        )
        sections = pd.concat([sections, outside], ignore_index=True)
    return sections.join(table)


def _rated(
    sections: gpd.GeoDataFrame, footprint: shapely.Geometry, ground: Ground, is_scored: bool
) -> gpd.GeoDataFrame:
    areas = sections.geometry.to_numpy()
    area, observed = ground.areas_m2(areas), ground.areas_m2(shapely.intersection(areas, footprint))
    pavement = np.where(sections["is_pavement"] & is_seen_enough(observed, area), observed, np.nan)
    scores = [
        round(pci_upper_bound(amounts, seen), 1) if is_scored and seen > 0 else np.nan
        for amounts, seen in zip(sections.to_dict("records"), pavement, strict=True)
    ]
    return sections.assign(
        area_m2=area,
        observed_m2=observed,
        crack_density_m_m2=sections["length_m"] / pavement,
        pci_upper_bound=np.array(scores, float),
    )
