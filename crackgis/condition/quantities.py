"""Quantities by distress and severity within polygons."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from crackgis.condition.classifying import Classified
from crackgis.geometry import AffineApproximation, LocalProjection, shares_within
from crackgis.store.survey_schema import QUANTITIES
from crackgis.vectors.shapes import repaired

# A crack that runs exactly along a shared edge then lies on one side of it.
_NUDGE_M = (1.3e-6, 0.7e-6)


def quantities(found: Classified, polygons: ArrayLike, projection: LocalProjection) -> pd.DataFrame:
    """A row for each polygon: `length_m` of all centreline, and each field of `schema.QUANTITIES`.

    All geometry is in the ground's CRS. What crosses a polygon's edge is shared out.
    """
    approximation, polygons = AffineApproximation(projection), np.asarray(polygons, object)
    branches = found.branches
    areas = repaired(shapely.transform(approximation.project(polygons), lambda xy: xy + _NUDGE_M))
    line_area, branch, share = shares_within(areas, approximation.project(branches.geometry.to_numpy()))
    length = share * branches["length_m"].to_numpy(float)[branch]
    table = np.zeros((len(areas), len(QUANTITIES) + 1))
    is_in_portions = branches["branch_id"].isin(found.portions["branch_id"])
    np.add.at(table, (line_area, np.where(is_in_portions, -1, _columns(branches, "m"))[branch]), length)

    for layer, field, unit in ((found.portions, "length_m", "m"), (found.patterns, "area_m2", "m2")):
        shapes = shapely.make_valid(approximation.project(layer.geometry.to_numpy()), method="structure")
        area, row, share = shares_within(areas, shapes)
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
