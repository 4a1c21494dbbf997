"""Quantities by distress and severity within polygons."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from crackgis.condition.classifying import Classified
from crackgis.geometry import AffineApproximation, Lines, LocalProjection, PointIndex, Shapes, near_edges
from crackgis.store.survey_schema import QUANTITIES
from crackgis.vectors.shapes import repaired

# A crack that runs exactly along a shared edge then lies on one side of it.
_NUDGE_M = (1.3e-6, 0.7e-6)
_STEP_M = 0.25


def quantities(found: Classified, polygons: ArrayLike, projection: LocalProjection) -> pd.DataFrame:
    """A row for each polygon: `length_m` of all centreline, and each field of `schema.QUANTITIES`.

    All geometry is in the ground's CRS. What crosses a polygon's edge is shared out.
    """
    approximation = AffineApproximation(projection)
    return tally(
        found,
        Lines.of(found.branches.geometry.to_numpy(), approximation),
        np.asarray(polygons, object),
        approximation,
    )


def tally(
    found: Classified, lines: Lines, polygons: Shapes, approximation: AffineApproximation
) -> pd.DataFrame:
    """`quantities`, for a caller that has the branches in the plane already."""
    branches = found.branches
    areas = repaired(shapely.transform(approximation.project(polygons), lambda xy: xy + _NUDGE_M))
    line_area, branch, share = _line_shares(areas, lines, branches.geometry.to_numpy(), approximation)
    length = share * branches["length_m"].to_numpy(float)[branch]
    table = np.zeros((len(areas), len(QUANTITIES) + 1))
    is_in_portions = branches["branch_id"].isin(found.portions["branch_id"])
    np.add.at(table, (line_area, np.where(is_in_portions, -1, _columns(branches, "m"))[branch]), length)

    for layer, field, unit, measure in (
        (found.portions, "length_m", "m", shapely.length),
        (found.patterns, "area_m2", "m2", shapely.area),
    ):
        shapes = shapely.make_valid(approximation.project(layer.geometry.to_numpy()), method="structure")
        area, row = shapely.STRtree(shapes).query(areas, predicate="intersects")
        share = np.ones(len(row))
        cut = ~shapely.contains_properly(areas[area], shapes[row])
        share[cut] = (
            measure(shapely.intersection(areas[area[cut]], shapes[row[cut]])) / measure(shapes)[row[cut]]
        )
        np.add.at(table, (area, _columns(layer, unit)[row]), share * layer[field].to_numpy(float)[row])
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
    areas: Shapes, lines: Lines, shapes: Shapes, approximation: AffineApproximation
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Pairs of an area and a line, and the share of the line that is in the area."""
    count, chords = max(len(lines), 1), lines.chords(_STEP_M)
    # At a crossing, the middle of a chord and a station of the edge are each within half a step.
    area, chord = near_edges(areas, chords.middle, 1.01 * _STEP_M, _STEP_M)
    crossing = np.unique(area * count + chords.line[chord])
    # Any other line is wholly inside or wholly outside, as its start is.
    area, line = PointIndex(lines.ends[::2]).pairs(areas)
    near = np.union1d(area * count + line, crossing)
    area, line = np.divmod(near, count)
    at_edge = np.searchsorted(near, crossing)
    shapely.prepare(areas)
    holder, held = areas[area[at_edge]], approximation.project(shapes[line[at_edge]])
    share = np.ones(len(near))
    share[at_edge] = is_inside = shapely.contains_properly(holder, held)
    cut = np.flatnonzero(~is_inside)
    cut = cut[shapely.intersects(holder[cut], held[cut])]
    share[at_edge[cut]] = shapely.length(shapely.intersection(holder[cut], held[cut])) / shapely.length(
        held[cut]
    )
    return area, line, share
