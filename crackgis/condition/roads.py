"""The user's road centrelines, and the sample units cut along them."""

import math
from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely
from numpy.typing import NDArray
from shapely.ops import substring

from crackgis.condition.names import names_of
from crackgis.condition.plane import without
from crackgis.errors import CrackgisError
from crackgis.outputs import StrPath
from crackgis.raster import Ground, read_features

SAMPLE_UNIT_M2 = 225.0

_REACH_M = 15.0
_UNIT_WITHOUT_WIDTH_M = 30
_LEAST_WIDTH_M, _MOST_WIDTH_M = 0.5, 200.0
_OVERLAP_M = 0.01


def read_roads(path: StrPath, crs: pyproj.CRS) -> gpd.GeoDataFrame:
    """A LineString a row, with its `route`, the chainage `from_m` at its start, and `width_m` if known."""
    features = read_features(str(path), crs, "line")
    routes = names_of(features, ("route", "route_id", "road", "road_id", "name", "ref", "id"), unique=False)
    widths = features.rename(columns=str.lower).get("width_m", pd.Series(np.nan, features.index))
    for width in widths.dropna().unique():
        check_width(width, f"width_m in {path}")
    table = gpd.GeoDataFrame({"route": routes, "width_m": widths.astype(float)}, geometry=features.geometry)
    rows = []
    for (route, width), parts in table.groupby(["route", "width_m"], sort=False, dropna=False):
        joined = shapely.line_merge(
            shapely.multilinestrings(shapely.get_parts(parts.geometry)), directed=True
        )
        rows += [(route, width, line) for line in shapely.get_parts(joined)]
    roads = gpd.GeoDataFrame(rows, columns=["route", "width_m", "geometry"], crs=crs)
    lengths = pd.Series(Ground.around(roads).lengths_m(roads.geometry.to_numpy()))
    return roads.assign(from_m=lengths.groupby(roads["route"]).cumsum() - lengths)


def check_width(width: object, source: str) -> None:
    if not _LEAST_WIDTH_M <= pd.to_numeric(width, errors="coerce") <= _MOST_WIDTH_M:
        raise CrackgisError(
            f"{source} is {width}. Give the pavement's whole width in metres, "
            f"from {_LEAST_WIDTH_M} to {_MOST_WIDTH_M:g}."
        )


def reach_m(widths: pd.Series) -> NDArray[np.float64]:
    """How far from its centreline a road gives cracks their axis."""
    return np.fmax(widths.to_numpy(float), _REACH_M)


def sample_units(roads: gpd.GeoDataFrame, footprint: shapely.Geometry, ground: Ground) -> pd.DataFrame:
    """Units of about 225 m², with `geometry` in metres. Where roads cross, the ground goes to the first."""
    shapely.prepare(footprint)
    rows = []
    for road, line in zip(roads.itertuples(), ground.project(roads.geometry.to_numpy()), strict=True):
        has_width = not math.isnan(road.width_m)
        half_width = road.width_m / 2 if has_width else _REACH_M
        unit_m = max(round(SAMPLE_UNIT_M2 / road.width_m), 1) if has_width else _UNIT_WITHOUT_WIDTH_M
        # A short remainder joins the last unit.
        cuts = np.append(np.arange(0, max(line.length - 0.4 * unit_m, 1e-9), unit_m), line.length)
        for start, stop, stretch in _stretches(line, cuts, footprint, half_width):
            area = stretch.buffer(half_width, cap_style="flat")
            rows.append((road.route, road.from_m + start, road.from_m + stop, has_width, area))
    units = pd.DataFrame(rows, columns=["route", "from_m", "to_m", "is_pavement", "geometry"])
    areas = units["geometry"].to_numpy(object)
    ids = [f"{unit.route} {unit.from_m:.0f}-{unit.to_m:.0f}" for unit in units.itertuples()]
    return units.assign(section_id=ids, geometry=without(areas, areas, earlier_only=True))


def _stretches(
    line: shapely.LineString, cuts: NDArray[np.float64], footprint: shapely.Geometry, half_width: float
) -> Iterator[tuple[float, float, shapely.LineString]]:
    """The stretches between cuts that come near the footprint. Halving keeps a long route cheap."""
    lead = _OVERLAP_M if cuts[0] else 0  # so that a cut at a bend leaves no wedge between two units
    if not shapely.dwithin(footprint, line, half_width):
        return
    if len(cuts) == 2:
        yield cuts[0], cuts[1], line
        return
    middle = len(cuts) // 2
    at = cuts[middle] - cuts[0] + lead
    yield from _stretches(substring(line, 0, at), cuts[: middle + 1], footprint, half_width)
    yield from _stretches(substring(line, at - _OVERLAP_M, line.length), cuts[middle:], footprint, half_width)
