"""Quantities by distress and severity within polygons."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from crackgis.condition.plane import Lines, Plane, PointIndex, Shapes
from crackgis.raster import Ground
from crackgis.survey.schema import QUANTITIES

# A crack that runs exactly along a shared edge then lies on one side of it.
_NUDGE_M = (1.3e-6, 0.7e-6)
_STEP_M = 0.25


def quantities(
    branches: gpd.GeoDataFrame, patterns: gpd.GeoDataFrame, polygons: ArrayLike, ground: Ground
) -> pd.DataFrame:
    """A row for each polygon: `length_m` of all centreline, and each field of `schema.QUANTITIES`.

    All geometry is in the ground's CRS. What crosses a polygon's edge is shared out.
    """
    plane = Plane(ground)
    return tally(
        branches, Lines.of(branches.geometry.to_numpy(), plane), patterns, np.asarray(polygons, object), plane
    )


def tally(
    branches: gpd.GeoDataFrame, lines: Lines, patterns: gpd.GeoDataFrame, polygons: Shapes, plane: Plane
) -> pd.DataFrame:
    """`quantities`, for a caller that has the branches in the plane already."""
    areas = shapely.make_valid(
        shapely.transform(plane.project(polygons), lambda xy: xy + _NUDGE_M), method="structure"
    )
    line_area, branch, share = _line_shares(areas, lines, branches.geometry.to_numpy(), plane)
    length = share * branches["length_m"].to_numpy(float)[branch]

    shapes = shapely.make_valid(plane.project(patterns.geometry.to_numpy()), method="structure")
    pattern_area, pattern = shapely.STRtree(shapes).query(areas, predicate="intersects")
    overlap = shapely.intersection(areas[pattern_area], shapes[pattern])
    covered = (
        shapely.area(overlap) / shapely.area(shapes)[pattern] * patterns["area_m2"].to_numpy(float)[pattern]
    )

    table = np.zeros((len(areas), len(QUANTITIES) + 1))
    np.add.at(table, (line_area, _columns(branches, "m")[branch]), length)
    np.add.at(table, (pattern_area, _columns(patterns, "m2")[pattern]), covered)
    result = pd.DataFrame(table[:, :-1], columns=[quantity.field for quantity in QUANTITIES])
    result.insert(0, "length_m", np.bincount(line_area, length, len(areas)).astype(float))
    return result


def _columns(table: pd.DataFrame, unit: str) -> NDArray[np.intp]:
    """Each row's place in `QUANTITIES`, or -1 if it is not counted in this unit."""
    distress, distresses = pd.factorize(table["distress"], use_na_sentinel=False)
    severity, severities = pd.factorize(table["severity"], use_na_sentinel=False)
    places = {quantity.field: place for place, quantity in enumerate(QUANTITIES)}
    lookup = [places.get(f"{kind}_{level}_{unit}", -1) for kind in distresses for level in severities]
    return np.array(lookup, np.intp)[distress * len(severities) + severity]


def _line_shares(
    areas: Shapes, lines: Lines, shapes: Shapes, plane: Plane
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Pairs of an area and a line, and the share of the line that is in the area."""
    chords = lines.chords(_STEP_M)
    index, counts = PointIndex(chords.middle), np.bincount(chords.line)
    found = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    for number, area in enumerate(areas):
        # All of a line is within a step of its chords' middles, so only lines near the edge need cutting.
        deep, votes = np.unique(chords.line[index.within(area.buffer(-_STEP_M))], return_counts=True)
        whole = deep[votes == counts[deep]]
        near = np.setdiff1d(chords.line[index.within(area.buffer(_STEP_M))], whole)
        near_edge = plane.project(shapes[near])
        shapely.prepare(area)
        share = shapely.contains_properly(area, near_edge).astype(float)
        cut = (share == 0) & shapely.intersects(area, near_edge)
        share[cut] = shapely.length(shapely.intersection(area, near_edge[cut])) / shapely.length(
            near_edge[cut]
        )
        found.append(
            (
                np.full(len(whole) + len(near), number),
                np.append(whole, near),
                np.append(np.ones(len(whole)), share),
            )
        )
    area_of, line, shares = map(np.concatenate, zip(*found, strict=True))
    return area_of, line, shares
