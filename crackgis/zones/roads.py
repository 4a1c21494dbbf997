"""The user's road centrelines, and the sample units cut along them."""

import math
from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from shapely.ops import substring

from crackgis.errors import CrackgisError, at_fault
from crackgis.files import StrPath
from crackgis.geometry import LocalProjection, subtract
from crackgis.vectors.features import read_features
from crackgis.zones.names import as_text, names_of

SAMPLE_UNIT_M2 = 225.0

_REACH_M = 15.0
_UNIT_WITHOUT_WIDTH_M = 30
_LEAST_WIDTH_M, _MOST_WIDTH_M = 0.5, 200.0
_WIDTH_ADVICE = f"Give the pavement's whole width in metres, from {_LEAST_WIDTH_M} to {_MOST_WIDTH_M:g}."
_FOOT_M = 0.3048
_OVERLAP_M = 0.01
_CLOSEST_VERTICES_M = 0.1


@at_fault("roads")
def read_roads(
    path: StrPath, extent: shapely.Geometry, projection: LocalProjection, usual_width_m: float | None
) -> gpd.GeoDataFrame:
    """The roads near `extent`, a LineString a row, with `route`, `width_m` if known, and starting `from_m`.

    Nothing is asked of the file's other roads, which may be a whole county's.
    """
    features = read_features(path, projection.crs, "line", usual_layer="roads", extent=extent)
    routes = names_of(features, ("route", "route_id", "road", "road_id", "name", "ref", "id"), unique=False)
    given, widths = _metres(features, "width")
    is_known = widths.between(_LEAST_WIDTH_M, _MOST_WIDTH_M)
    table = gpd.GeoDataFrame(
        {
            "route": routes,
            "width_m": widths.where(is_known, usual_width_m or np.nan),
            "from_m": _metres(features, "from")[1],
        },
        geometry=features.geometry,
    )
    near = _near(table, extent, projection)
    if near.empty:
        raise CrackgisError(f"No road in {path} comes near the imagery. Check their place and CRS.")
    # Inventories write 0 for a width that nobody measured, and --road-width fills that like a blank.
    is_wrong = given.notna() & ~is_known & ~(widths.eq(0) & bool(usual_width_m))
    if len(wrong := near.index[is_wrong[near.index]]):
        raise CrackgisError(
            f"{given.name} of the road {routes[wrong[0]]} in {path} is {given[wrong[0]]}. {_WIDTH_ADVICE}",
            "--road-width stands in for a blank or 0.",
            option="road-width",
        )
    return _near(_joined(table[routes.isin(near["route"])]), extent, projection).reset_index(drop=True)


def around(extent: shapely.Geometry, projection: LocalProjection, distance_m: float) -> shapely.Geometry:
    """The area within a distance of the extent's convex hull, in the CRS."""
    return projection.unproject(projection.project(extent).convex_hull.buffer(distance_m))


def _near(roads: gpd.GeoDataFrame, extent: shapely.Geometry, projection: LocalProjection) -> gpd.GeoDataFrame:
    roads = roads[roads.intersects(around(extent, projection, _MOST_WIDTH_M))]
    reaches = [around(extent, projection, reach) for reach in reach_m(roads["width_m"])]
    return roads[shapely.intersects(roads.geometry.to_numpy(), np.array(reaches, object))]


def _metres(features: pd.DataFrame, measure: str) -> tuple[pd.Series, pd.Series]:
    """A field that ends in `_m` or `_ft`: as it was given, and in metres where it is a number."""
    fields = {name.lower(): name for name in features}
    for unit, metres in (("m", 1.0), ("ft", _FOOT_M)):
        if field := fields.get(f"{measure}_{unit}"):
            given = as_text(features[field])
            # A comma is a decimal mark, unless three digits follow it.
            text = given.str.replace(r",(?!\d{3}\b)", ".", regex=True)
            return given, pd.to_numeric(text, errors="coerce").astype(float) * metres
    return (blank := pd.Series(np.nan, features.index)), blank


def _joined(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Each route's features end to start. Chainage carries on from part to part, unless the file gives it."""
    rows = []
    for (route, width), features in table.groupby(["route", "width_m"], sort=False, dropna=False):
        parts, feature = shapely.get_parts(features.geometry.to_numpy(), return_index=True)
        firsts = shapely.get_point(parts[np.unique(feature, return_index=True)[1]], 0)
        starts = dict(zip(firsts, features["from_m"], strict=True))
        lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(parts), directed=True))
        rows += [(route, width, starts.get(shapely.get_point(line, 0), np.nan), line) for line in lines]
    roads = gpd.GeoDataFrame(rows, columns=["route", "width_m", "from_m", "geometry"], crs=table.crs)
    lengths = pd.Series(LocalProjection.around(roads).lengths_m(roads.geometry.to_numpy()))
    carried = lengths.groupby(roads["route"]).cumsum() - lengths
    return roads.assign(
        from_m=carried + (roads["from_m"] - carried).groupby(roads["route"]).ffill().fillna(0)
    )


def check_width(width: object, source: str) -> None:
    if not _LEAST_WIDTH_M <= pd.to_numeric(width, errors="coerce") <= _MOST_WIDTH_M:
        raise CrackgisError(f"{source} is {width}. {_WIDTH_ADVICE}")


def reach_m(widths: pd.Series) -> NDArray[np.float64]:
    """How far from its centreline a road gives cracks their axis."""
    return np.fmax(widths.to_numpy(float), _REACH_M)


def sample_units(
    roads: gpd.GeoDataFrame, footprint: shapely.Geometry, projection: LocalProjection
) -> pd.DataFrame:
    """Units of about 225 m², with `geometry` in metres. Where roads cross, the first takes the overlap."""
    shapely.prepare(footprint)
    rows = []
    # Buffering takes time in the square of the vertices that lie within a road's width of each other.
    lines = shapely.remove_repeated_points(projection.project(roads.geometry.to_numpy()), _CLOSEST_VERTICES_M)
    for road, line in zip(roads.itertuples(), lines, strict=True):
        has_width = not math.isnan(road.width_m)
        half_width = road.width_m / 2 if has_width else _REACH_M
        unit_m = max(round(SAMPLE_UNIT_M2 / road.width_m), 1) if has_width else _UNIT_WITHOUT_WIDTH_M
        # A short remainder joins the last unit.
        cuts = np.append(np.arange(0, max(line.length - 0.4 * unit_m, 1e-9), unit_m), line.length)
        for start, stop, unit_line in _unit_lines(line, cuts, footprint, half_width):
            area = unit_line.buffer(half_width, cap_style="flat")
            rows.append((road.route, road.from_m + start, road.from_m + stop, has_width, area))
    units = pd.DataFrame(rows, columns=["route", "from_m", "to_m", "is_pavement", "geometry"])
    areas = units["geometry"].to_numpy(object)
    ids = [f"{unit.route} {unit.from_m:.0f}-{unit.to_m:.0f}" for unit in units.itertuples()]
    return units.assign(section_id=ids, geometry=subtract(areas, areas, earlier_only=True))


def _unit_lines(
    line: shapely.LineString, cuts: NDArray[np.float64], footprint: shapely.Geometry, half_width: float
) -> Iterator[tuple[float, float, shapely.LineString]]:
    """The parts between cuts that come near the footprint. Halving keeps a long route cheap."""
    lead = _OVERLAP_M if cuts[0] else 0  # so that a cut at a bend leaves no wedge between two units
    if not shapely.dwithin(footprint, line, half_width):
        return
    if len(cuts) == 2:
        yield cuts[0], cuts[1], line
        return
    middle = len(cuts) // 2
    at = cuts[middle] - cuts[0] + lead
    yield from _unit_lines(substring(line, 0, at), cuts[: middle + 1], footprint, half_width)
    yield from _unit_lines(
        substring(line, at - _OVERLAP_M, line.length), cuts[middle:], footprint, half_width
    )
