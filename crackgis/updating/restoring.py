"""Restoring the schema of layers that were edited in another format and copied back."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from crackgis.errors import CrackgisError
from crackgis.files.seal import quoted
from crackgis.geometry import Shapes
from crackgis.store import survey_schema as schema
from crackgis.store.geopackage import BOOLEAN, TEXT, Layer
from crackgis.store.short_names import abbreviated
from crackgis.store.transaction import FID, Transaction
from crackgis.updating.segments import shapes_of

_SHAPEFILE_NAME_LENGTH = 10

# The fields that `update` cannot work out again.
_NEEDED = {
    schema.BRANCHES: ("branch_id", "crack_id", *schema.MEASURES),
    schema.CRACKS: ("crack_id", "length_m"),
    schema.REVIEW: ("review_id", "reason", "status"),
    schema.NODES: ("crack_id",),
    schema.SECTIONS: ("section_id",),
    schema.ROADS: tuple(schema.ROADS.fields),
    schema.EDITS: tuple(schema.EDITS.fields),
    schema.DEFECTS: ("distress", "severity", "quantity", "status"),
    schema.PATTERNS: (),
    schema.PORTIONS: (),
}


def restore_layers(file: Transaction, footprint: gpd.GeoDataFrame, required: list[Layer]) -> None:
    """Afterwards each layer has its own field names and types, geometry type, and the footprint's CRS."""
    _check_footprint(file, footprint)
    for layer, needed in _NEEDED.items():
        if not file.has(layer):
            if layer in required:
                raise CrackgisError(f"The {layer.name} layer is missing, or has no geometry. Put it back.")
            continue
        _restore_names(file, layer, needed)
        _restore_numbers(file, layer, needed)
        if not file.is_as_defined(layer) or layer.fields.keys() - file.columns(layer):
            table = file.read(layer)
            if file.geometry_column(layer)["srs_id"] != file.srs_id:
                table["geometry"] = _reprojected(shapes_of(table), file.crs(layer), footprint, layer)
            file.replace(layer, _of_its_type(table, layer))


def _check_footprint(file: Transaction, footprint: gpd.GeoDataFrame) -> None:
    """The other layers are brought to its CRS, which must be the one that the evidence is in."""
    if footprint.union_all().is_empty:
        raise CrackgisError("The footprint was deleted. Restore it from a copy.")
    query = "SELECT min(min_x), min(min_y), max(max_x), max(max_y) FROM evidence"
    bounds = tuple(file.run(query).fetchone())
    if None not in bounds and not footprint.intersects(shapely.box(*bounds)).any():
        raise CrackgisError("The footprint layer is no longer in the imagery's CRS. Reproject it back.")


def _restore_names(file: Transaction, layer: Layer, needed: tuple[str, ...]) -> None:
    """A name may be in capitals, or as short as GDAL or `export` makes it for a Shapefile."""
    own = {name.lower(): name for name in file.own_columns(layer)}
    for field in [name for name in layer.fields if name not in file.columns(layer)]:
        aliases = (field, abbreviated(field), field[:_SHAPEFILE_NAME_LENGTH])
        if alias := next((alias for alias in aliases if alias in own), None):
            file.run(f"ALTER TABLE {layer.name} RENAME COLUMN {quoted(own.pop(alias))} TO {field}")
    if missing := [name for name in needed if name not in file.columns(layer)]:
        raise CrackgisError(
            f"The {layer.name} layer has lost {', '.join(missing)}. "
            "Copy it back with all its fields, in metric units."
        )


def _restore_numbers(file: Transaction, layer: Layer, needed: tuple[str, ...]) -> None:
    for name in [name for name in needed if layer.fields[name] != TEXT]:
        if layer.fields[name] == BOOLEAN:  # A Shapefile has T and F.
            file.run(
                f"""UPDATE {layer.name} SET {name} = {name} LIKE 't%'
                    WHERE lower({name}) IN ('t', 'f', 'true', 'false')"""
            )
        query = f"SELECT trim({name}) FROM {layer.name} WHERE typeof({name}) = 'text' AND trim({name}) != ''"
        texts = pd.Series([text for (text,) in file.run(query)], dtype=object)
        for text in texts[pd.to_numeric(texts, errors="coerce").isna()]:
            raise CrackgisError(f"{name} in the {layer.name} layer holds {text!r}. Make it a number.")


def _reprojected(shapes: Shapes, crs: pyproj.CRS | None, footprint: gpd.GeoDataFrame, layer: Layer) -> Shapes:
    """A format that holds no CRS, or always claims WGS 84, may have left the coordinates as they were."""
    choices = [shapes]
    if crs and crs.geodetic_crs and footprint.crs.geodetic_crs:
        choices.insert(0, gpd.GeoSeries(shapes, crs=crs).to_crs(footprint.crs).to_numpy())
    extent = shapely.box(*footprint.total_bounds)
    # A road's centreline can run beside the imagery.
    around = extent.buffer(extent.length)
    for choice in choices:
        is_finite = np.isfinite(shapely.get_coordinates(choice)).all()
        if shapely.is_missing(choice).all() or (is_finite and shapely.intersects(choice, around).any()):
            return choice
    raise CrackgisError(f"The {layer.name} layer does not lie on the footprint. Give it its true CRS.")


def _of_its_type(table: pd.DataFrame, layer: Layer) -> pd.DataFrame:
    """In a layer of single shapes, each further part becomes a row."""
    kind = str(layer.geometry_type).removeprefix("Multi")
    parts, row = shapely.get_parts(shapes_of(table), return_index=True)
    if other := {part.geom_type for part in parts} - {kind}:
        raise CrackgisError(f"The {layer.name} layer holds a {min(other)}. Each shape must be a {kind}.")
    if kind != layer.geometry_type:
        return table
    split = table.iloc[row].assign(geometry=parts)
    is_further = split.index.duplicated()
    fids = np.where(is_further, max(table.index, default=0) + is_further.cumsum(), split.index)
    return pd.concat([split.set_axis(fids), table.drop(table.index[row])]).rename_axis(FID)
