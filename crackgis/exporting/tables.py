"""The layers of a result, ready to export: in the chosen units and CRS, and without local paths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyproj

from crackgis.errors import CrackgisError
from crackgis.exporting.quantities import quantity_list
from crackgis.progress import Progress
from crackgis.store import Survey
from crackgis.store.trend import Trend
from crackgis.store.units import Units

WGS84 = pyproj.CRS.from_epsg(4326)

LAYERS = {
    "survey": (
        *("sections", "quantities", "patterns", "defects", "cracks", "branches", "portions"),
        *("nodes", "review", "roads", "footprint", "survey"),
    ),
    "trend": ("sections", "quantities", "intervals", "tracks", "history", "changes", "members", "surveys"),
}
# Left out of a survey that has none, with what to say if one is all that was asked for.
_OPTIONAL = {"roads": "Give it some with crackgis update --roads.", "defects": "Choose another --layer."}

# Keeps integers and booleans what they are in a column that has nulls.
_NULLABLE = {"int64": pd.Int64Dtype(), "int32": pd.Int32Dtype(), "bool": pd.BooleanDtype()}
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"


@dataclass(frozen=True)
class Tables:
    """What a writer is given. It adds to `notes` whatever the user should know."""

    result: Survey | Trend
    frames: dict[str, pd.DataFrame]
    units: Units
    progress: Progress
    pid: str | None = None
    notes: list[str] = field(default_factory=list)

    def geometry_type(self, name: str) -> str:
        stored = dict(pyogrio.list_layers(self.result.path).tolist())
        return str(stored[name] if name in stored else self.result.LAYERS[name].geometry_type)

    def each(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """The layers in turn, reporting progress by rows."""
        done, total = 0, sum(map(len, self.frames.values()))
        for name, frame in self.frames.items():
            self.progress("Writing", done, total)
            yield name, frame
            done += len(frame)
        self.progress("Writing", total, total)


def standard_of(result: Survey | Trend) -> str:
    return result.surveys["standard"].iloc[-1] if isinstance(result, Trend) else result.summary().standard


def crs_of(result: Survey | Trend) -> pyproj.CRS:
    return result[result.CRS_LAYER].crs


def read_frames(
    result: Survey | Trend, names: Sequence[str], units: Units, crs: pyproj.CRS | None
) -> dict[str, pd.DataFrame]:
    absent = {name for name in names if name in _OPTIONAL and not result.has(name)}
    if absent.issuperset(names):
        raise CrackgisError(f"{result.path} has no {names[0]}. {_OPTIONAL[names[0]]}")
    kept = [name for name in names if name not in absent]
    return {name: reprojected(units.convert(_read(result, name, units)), crs) for name in kept}


def parse_crs(crs: Any) -> pyproj.CRS:
    try:
        parsed = pyproj.CRS.from_user_input(crs).to_2d()
    except pyproj.exceptions.CRSError as error:
        raise CrackgisError(
            f"{crs} is not a coordinate system. Give --dst-crs as, say, EPSG:4326."
        ) from error
    if not is_on_earth(parsed):
        raise CrackgisError(f"{parsed.name} is not a map's coordinate system. Give --dst-crs another.")
    return parsed


def is_on_earth(crs: pyproj.CRS) -> bool:
    return crs.is_projected or crs.is_geographic


def reprojected(frame: pd.DataFrame, crs: pyproj.CRS | None) -> pd.DataFrame:
    if crs is None or not isinstance(frame, gpd.GeoDataFrame):
        return frame
    if not is_on_earth(frame.crs):
        raise CrackgisError(
            f"This result is in a local site grid, with no place on the Earth, so cannot go to {crs.name}. "
            "Export it without --dst-crs as .shp, .gdb or .parquet, or process the raster again with --crs."
        )
    try:
        moved = frame.to_crs(crs)
    except pyproj.exceptions.ProjError as error:
        raise CrackgisError(
            f"No way is known from {frame.crs.name} to {crs.name}. Choose another."
        ) from error
    if np.isinf(moved.total_bounds).any():
        raise CrackgisError(f"This result lies outside the area of {crs.name}. Choose another --dst-crs.")
    return moved


def as_wkt(frame: gpd.GeoDataFrame) -> pd.Series:
    """To 0.1 mm, as in GeoJSON."""
    return frame.geometry.to_wkt(rounding_precision=9 if frame.crs.is_geographic else 4)


def for_xml(frame: pd.DataFrame) -> pd.DataFrame:
    """The table without the control characters that XML has no way to write."""
    return frame.replace(_NOT_XML, "\N{REPLACEMENT CHARACTER}", regex=True)


def _read(result: Survey | Trend, name: str, units: Units) -> pd.DataFrame:
    if name == "quantities":
        return quantity_list(result, units)
    frame = result.read(
        name, use_arrow=True, arrow_to_pandas_kwargs={"types_mapper": lambda kind: _NULLABLE.get(str(kind))}
    )
    if isinstance(result, Survey) and name == "survey":
        # The settings hold the paths of the user's own files.
        return frame.drop(columns="settings").assign(standard=standard_of(result))
    # Few of the formats can hold a binary field, such as a photograph that an inspector attached.
    return frame.drop(columns=[name for name in frame if pd.api.types.infer_dtype(frame[name]) == "bytes"])
