"""Quantities by distress and severity within polygons."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from crackgis.condition.classifying import Classified
from crackgis.condition.plane import Lines, Plane, PointIndex, Shapes
from crackgis.raster import Ground
from crackgis.survey.schema import QUANTITIES

# A crack that runs exactly along a shared edge then lies on one side of it.
_NUDGE_M = (1.3e-6, 0.7e-6)
_STEP_M = 0.25


def quantities(found: Classified, polygons: ArrayLike, ground: Ground) -> pd.DataFrame:
    """A row for each polygon: `length_m` of all centreline, and each field of `schema.QUANTITIES`.

    All geometry is in the ground's CRS. What crosses a polygon's edge is shared out.
    """
    plane = Plane(ground)
    return tally(
        found, Lines.of(found.branches.geometry.to_numpy(), plane), np.asarray(polygons, object), plane
    )


def tally(found: Classified, lines: Lines, polygons: Shapes, plane: Plane) -> pd.DataFrame:
    """`quantities`, for a caller that has the branches in the plane already."""
    branches = found.branches
    areas = shapely.make_valid(
        shapely.transform(plane.project(polygons), lambda xy: xy + _NUDGE_M), method="structure"
    )
    line_area, branch, share = _line_shares(areas, lines, branches.geometry.to_numpy(), plane)
    length = share * branches["length_m"].to_numpy(float)[branch]
    table = np.zeros((len(areas), len(QUANTITIES) + 1))
    is_in_portions = branches["branch_id"].isin(found.portions["branch_id"])
    np.add.at(table, (line_area, np.where(is_in_portions, -1, _columns(branches, "m"))[branch]), length)

    for layer, field, unit, measure in (
        (found.portions, "length_m", "m", shapely.length),
        (found.patterns, "area_m2", "m2", shapely.area),
    ):
        shapes = shapely.make_valid(plane.project(layer.geometry.to_numpy()), method="structure")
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
    areas: Shapes, lines: Lines, shapes: Shapes, plane: Plane
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Pairs of an area and a line, and the share of the line that is in the area."""
    chords = lines.chords(_STEP_M)
    index = PointIndex(chords.middle)

    def chords_within(margin: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        area, chord = index.pairs(shapely.buffer(areas, margin, quad_segs=4))
        return np.unique(area * len(lines) + chords.line[chord], return_counts=True)

    # All of a line is within a step of its chords' middles, so only lines near the edge need cutting.
    near, (deep, votes) = chords_within(_STEP_M)[0], chords_within(-_STEP_M)
    area, line = np.divmod(near, max(len(lines), 1))
    whole = deep[votes == np.bincount(chords.line)[deep % max(len(lines), 1)]]
    at_edge = np.flatnonzero(~np.isin(near, whole, assume_unique=True))
    shapely.prepare(areas)
    holder, held = areas[area[at_edge]], plane.project(shapes[line[at_edge]])
    share = np.ones(len(near))
    share[at_edge] = is_inside = shapely.contains_properly(holder, held)
    cut = np.flatnonzero(~is_inside)
    cut = cut[shapely.intersects(holder[cut], held[cut])]
    share[at_edge[cut]] = shapely.length(shapely.intersection(holder[cut], held[cut])) / shapely.length(
        held[cut]
    )
    return area, line, share
