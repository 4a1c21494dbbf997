"""How much of each distress there is: in each defect, and within polygons."""

from collections.abc import Mapping

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.geometry import AffineApproximation, Shapes, shares_within
from crackgis.standards.catalogue import distress_named
from crackgis.store.quantities import is_rejected, total_quantities
from crackgis.vectors.shapes import repaired

# A crack that runs exactly along a shared edge then lies on one side of it.
_NUDGE_M = (1.3e-6, 0.7e-6)


def measure_defects(defects: gpd.GeoDataFrame, approximation: AffineApproximation) -> gpd.GeoDataFrame:
    """With `quantity` and `unit` from each shape. A count that an inspector entered is kept."""
    defects = defects.reindex(columns=defects.columns.union(["severity", "quantity"], sort=False))
    distress, severity = (
        defects[name].astype("string").fillna("").str.strip().str.lower() for name in ("distress", "severity")
    )
    unit = distress[~is_rejected(defects)].map(lambda name: distress_named(name).unit).reindex(defects.index)
    shapes = _valid(approximation.project(defects.geometry.to_numpy()))
    area, half_perimeter = (
        approximation.projection.areas_m2(approximation.unproject(shapes)),
        shapely.length(shapes) / 2,
    )
    # The long side of the rectangle with this area and perimeter, which follows a strip round its bends.
    length = (half_perimeter + np.sqrt(np.maximum(half_perimeter**2 - 4 * area, 0))) / 2
    entered = pd.to_numeric(defects["quantity"], errors="coerce")
    # A quantity in another unit is left from before the row's distress was changed.
    is_entered = (entered > 0) & ~defects.get("unit", unit).isin(["m", "m2"])
    count = np.where(is_entered, entered, shapely.get_num_geometries(shapes))
    return defects.assign(
        distress=distress,
        severity=severity.replace("", "unknown"),
        quantity=np.select(
            [unit.isin([name]) for name in ("m2", "m", "count")], [area, length, count], np.nan
        ),
        unit=unit,
    )


def section_quantities(
    layers: Mapping[str, gpd.GeoDataFrame], polygons: Shapes, approximation: AffineApproximation
) -> pd.DataFrame:
    """A row for each polygon: `length_m` of all centreline, and each quantity field.

    Geometry is in the survey's CRS. A length or an area that crosses an edge is shared out; a count is not.
    """
    areas = repaired(shapely.transform(approximation.project(polygons), lambda xy: xy + _NUDGE_M))
    shares = {}
    for name, layer in layers.items():
        shapes = approximation.project(layer.geometry.to_numpy())
        if name != "branches":
            shapes = _valid(shapes)
        if name == "defects":
            shapes = np.where(layer["unit"].isin(["count"]), shapely.point_on_surface(shapes), shapes)
        shares[name] = shares_within(areas, shapes)
    table = total_quantities(layers, shares, len(areas))
    area, branch, share = shares["branches"]
    lengths = share * layers["branches"]["length_m"].to_numpy(float)[branch]
    table.insert(0, "length_m", np.bincount(area, lengths, len(areas)).astype(float))
    return table


def _valid(shapes: Shapes) -> Shapes:
    return shapely.make_valid(shapes, method="structure")
