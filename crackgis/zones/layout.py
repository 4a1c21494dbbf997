"""How a survey is judged and divided: its standard, roads and sections."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, TypedDict

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from crackgis.errors import CrackgisError, at_fault
from crackgis.files import StrPath
from crackgis.geometry import LocalProjection, polygons_of, without_slivers
from crackgis.standards.thresholds import D6433, Standard, load_standard
from crackgis.vectors.features import read_features
from crackgis.vectors.layers import ROW_KEYS
from crackgis.vectors.shapes import repaired
from crackgis.zones.names import names_of
from crackgis.zones.roads import SAMPLE_UNIT_M2, around, check_width, read_roads, sample_units

_ID_FIELDS = ("section_id", "section", "asset_id", "id", "name")
_GRID_M = math.sqrt(SAMPLE_UNIT_M2)
_FARTHEST_M = 500_000.0  # beyond this, the survey's local projection no longer measures a section truly


class LayoutOptions(TypedDict, total=False):
    """Each is the commands' option of the same name."""

    roads: StrPath | None
    road_width: float | None
    sections: StrPath | None
    section_id: str | None
    standard: StrPath | None


@dataclass(frozen=True)
class Layout:
    standard: Standard = D6433
    roads: gpd.GeoDataFrame | None = None
    """`route`, `from_m` and `width_m`."""
    sections: gpd.GeoDataFrame | None = None
    """The user's own, with `section_id`."""

    def with_options(self, options: LayoutOptions, crs: pyproj.CRS, extent: shapely.Geometry) -> Self:
        """This layout, changed by whichever options are given. What they name must meet `extent`."""
        layout = self
        projection = LocalProjection(crs, extent.centroid.coords[0])
        if standard := options.get("standard"):
            layout = replace(layout, standard=load_standard(standard))
        if (width := options.get("road_width")) is not None:
            check_width(width, "--road-width")
        if path := options.get("roads"):
            layout = replace(layout, roads=read_roads(path, extent, projection, width))
        elif width is not None:
            if layout.roads is None:
                raise CrackgisError(
                    "--road-width needs the centrelines that it applies to. Pass --roads too."
                )
            layout = replace(layout, roads=layout.roads.assign(width_m=float(width)))
        if path := options.get("sections"):
            layout = replace(
                layout, sections=_read_sections(path, extent, projection, options.get("section_id"))
            )
        elif options.get("section_id"):
            raise CrackgisError("--section-id names a field of the sections' file. Pass --sections too.")
        return layout

    def settings(self) -> dict[str, Any]:
        """What a survey's layers do not already say."""
        source = "file" if self.sections is not None else "grid" if self.roads is None else "roads"
        return {"standard": asdict(self.standard), "sections": source}

    def divide(
        self, footprint: shapely.Geometry, projection: LocalProjection, *, is_pavement: bool
    ) -> gpd.GeoDataFrame:
        """The sections. `is_pavement` says that the whole footprint is."""
        if self.sections is not None:
            return self.sections[["section_id", "geometry"]].assign(is_pavement=True)
        observed = projection.project(footprint)
        if self.roads is not None:
            units = sample_units(self.roads, observed, projection)
            units["is_pavement"] |= is_pavement
            units["geometry"] = shapely.intersection(units["geometry"].to_numpy(object), observed)
        else:
            units = _grid(observed).assign(is_pavement=is_pavement)
        areas = [shapely.MultiPolygon(list(without_slivers(area))) for area in units.pop("geometry")]
        placed = repaired(projection.unproject(np.array(areas, object)))
        sections = gpd.GeoDataFrame(units, geometry=placed, crs=projection.crs)
        return sections[~shapely.is_empty(placed)].reset_index(drop=True)


@at_fault("sections")
def _read_sections(
    path: StrPath, extent: shapely.Geometry, projection: LocalProjection, id_field: str | None
) -> gpd.GeoDataFrame:
    features = read_features(path, projection.crs, "polygon", usual_layer="sections", extent=extent)
    if not features.intersects(extent).any():
        raise CrackgisError(f"No section in {path} meets the imagery. Check their place and CRS.")
    fields = list(features.columns.drop("geometry"))
    if id_field and id_field.lower() not in map(str.lower, fields):
        if id_field.lower() not in (*ROW_KEYS, "id") or "source_fid" not in fields:
            raise CrackgisError(
                f"{path} has no field {id_field}. Its fields are: {', '.join(fields) or 'none'}."
            )
        id_field = "source_fid"
    ids = names_of(features, (id_field,) if id_field else _ID_FIELDS, unique=True)
    sections = gpd.GeoDataFrame({"section_id": ids}, geometry=features.geometry)
    return sections[sections.envelope.intersects(around(extent, projection, _FARTHEST_M))].reset_index(
        drop=True
    )


def _grid(observed: shapely.Geometry) -> pd.DataFrame:
    """Squares the size of a sample unit, from the top left corner, cut to what was observed."""
    left, bottom, right, top = observed.bounds

    def squares(area: shapely.Geometry, row: int, column: int, count: int) -> Iterator[tuple]:
        """A quadtree visits only the squares that a thin, slanting road covers."""
        x, y = left + column * _GRID_M, top - row * _GRID_M
        area = area & shapely.box(x, y - count * _GRID_M, x + count * _GRID_M, y)
        if area.area and count == 1:
            yield row, column, area
        elif area.area:
            half, area = count // 2, shapely.multipolygons(polygons_of(area))
            for down, across in ((0, 0), (0, half), (half, 0), (half, half)):
                yield from squares(area, row + down, column + across, half)

    count = 1 << int(max(right - left, top - bottom) / _GRID_M).bit_length()
    found = sorted(squares(observed, 0, 0, count), key=lambda square: square[:2])
    return pd.DataFrame(
        [(f"R{r + 1}C{c + 1}", area) for r, c, area in found], columns=["section_id", "geometry"]
    )
