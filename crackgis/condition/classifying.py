"""Each branch's distress and severity, and the patterns and portions that go with them."""

from collections.abc import Callable
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely.ops import substring

from crackgis.condition.direction import chains_of, directions
from crackgis.condition.patterns.areas import find_patterns
from crackgis.condition.turns import portions_of
from crackgis.geometry import AffineApproximation, Lines, Points, contains
from crackgis.standards.catalogue import SEVERITIES, TOO_SHORT
from crackgis.zones.axis import Axis
from crackgis.zones.layout import Layout
from crackgis.zones.roads import reach_m

_CHORD_M = 0.15


class Classified(NamedTuple):
    branches: gpd.GeoDataFrame
    portions: gpd.GeoDataFrame
    patterns: gpd.GeoDataFrame


def classify(
    branches: gpd.GeoDataFrame,
    lines: Lines,
    footprint: shapely.Geometry,
    layout: Layout,
    approximation: AffineApproximation,
) -> Classified:
    standard, chords = layout.standard, lines.chords(_CHORD_M)
    measures = branches[["length_m", "width_mean_mm", "width_error_mm", "width_resolved"]].astype(float)
    crack = branches["crack_id"].to_numpy(np.intp)
    measures["crack_m"] = crack_m = np.bincount(crack, measures["length_m"])[crack]
    patterns, pattern = find_patterns(lines, chords, measures, footprint, standard)
    by_width = standard.severities(
        measures["width_mean_mm"], measures["width_error_mm"], measures["width_resolved"] > 0
    )
    severity = np.where(pattern < 0, by_width, np.append(patterns["severity"].to_numpy(np.intp), 0)[pattern])
    distress = np.append(patterns["distress"].to_numpy(object), TOO_SHORT)[pattern]
    is_linear = (pattern < 0) & (crack_m >= standard.shortest_m)
    portions = pd.DataFrame(columns=["line", "start_m", "stop_m", "distress"])
    if is_linear.any():
        chords, axis_at = chords.of_lines(is_linear), _axis(footprint, layout, approximation)
        chains = chains_of(lines, branches[["from_node", "to_node"]].to_numpy(np.intp).ravel(), is_linear)
        portions = portions_of(lines, chains, directions(chords, axis_at(chords.middle), chains), axis_at)
        distress[portions["line"]] = portions["distress"]
        portions = portions[portions["line"].duplicated(keep=False)].sort_values(["line", "start_m"])
        totals = (
            (portions["stop_m"] - portions["start_m"]).groupby([portions["line"], portions["distress"]]).sum()
        )
        for line, direction in totals.sort_values(kind="stable").index:
            distress[line] = direction  # the last to be assigned is the longer

    names = np.array(SEVERITIES, object)
    branches = branches.assign(distress=distress, severity=names[severity])
    areas = approximation.unproject(patterns.pop("geometry").to_numpy(object))
    patterns = patterns.assign(
        pattern_id=np.arange(len(patterns)) + 1,
        severity=names[patterns["severity"].to_numpy(np.intp)],
        area_m2=approximation.projection.areas_m2(areas),
    )
    return Classified(
        branches,
        _portion_layer(portions, branches, approximation),
        gpd.GeoDataFrame(patterns, geometry=areas, crs=branches.crs),
    )


def _portion_layer(
    portions: pd.DataFrame, branches: gpd.GeoDataFrame, approximation: AffineApproximation
) -> gpd.GeoDataFrame:
    whole = branches.iloc[portions["line"].to_numpy(np.intp)].reset_index(drop=True)
    shapes = approximation.project(whole.geometry.to_numpy())
    parts = np.array(list(map(substring, shapes, portions["start_m"], portions["stop_m"])), object)
    table = whole[["branch_id", "severity"]].assign(
        distress=portions["distress"].to_numpy(),
        length_m=whole["length_m"] * shapely.length(parts) / shapely.length(shapes),
    )
    return gpd.GeoDataFrame(table, geometry=approximation.unproject(parts), crs=branches.crs)


def _axis(
    footprint: shapely.Geometry, layout: Layout, approximation: AffineApproximation
) -> Callable[[Points], Points]:
    """The road's direction at any points: from the roads, or else the shape of a section or footprint."""
    if layout.roads is not None:
        roads = layout.roads.assign(reach_m=reach_m(layout.roads["width_m"]))
        near = approximation.unproject(footprint.envelope.buffer(roads["reach_m"].max()))
        roads = roads.clip(near).explode()
        roads = roads[roads.geom_type == "LineString"]
        return Axis.of_roads(approximation.project(roads.geometry.to_numpy()), roads["reach_m"].to_numpy()).at
    overall = Axis.of_outline(footprint)
    sections = [] if layout.sections is None else approximation.project(layout.sections.geometry.to_numpy())
    own_axes = [(section, Axis.of_outline(section)) for section in sections if section.intersects(footprint)]

    def at(points: Points) -> Points:
        headings = overall.at(points)
        for section, axis in own_axes:
            inside = contains(section, points)
            own = axis.at(points[inside])
            headings[inside] = np.where(own == 0, headings[inside], own)
        return headings

    return at
