"""`export`: a result in; a file, or rows in a database, out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyproj

from crackgis.errors import CrackgisError, Message
from crackgis.exporting.address import is_address, parse_address
from crackgis.exporting.formats import check_layers, format_of
from crackgis.exporting.tables import LAYERS, WGS84, Tables, crs_of, parse_crs, read_frames
from crackgis.files import StrPath
from crackgis.progress import Progress, silent
from crackgis.store import Survey
from crackgis.store.results import open_result
from crackgis.store.trend import Trend
from crackgis.store.units import System, Units
from crackgis.summaries import Result, TextTable


@dataclass(frozen=True)
class Export(Result):
    kind = "export"

    destination: str
    """The path, or the database's address without its password."""
    format: str
    units: str
    crs: str | None
    """None where nothing exported has a position."""
    layers: dict[str, int]
    """The rows in each."""
    notes: list[str]

    def text_tables(self) -> list[TextTable]:
        rows = {"Format": ", ".join(filter(None, [self.format, f"{self.units} units", self.crs]))}
        rows |= {name: f"{count:,} row{'s' * (count != 1)}" for name, count in self.layers.items()}
        return [TextTable(self.destination, rows, self.notes)]


def export(
    source: StrPath | Survey | Trend,
    out: StrPath,
    *,
    layer: str | Sequence[str] = (),
    units: System = "metric",
    dst_crs: Any = None,
    schema: str = "crackgis",
    pid: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Export:
    """Export a survey or a trend, to a file whose suffix names the format, or to a postgresql:// address.

    `schema` is for PostGIS. `pid` is PAVER's section id, in which `{field}` stands for a section's field.
    """
    if is_address(str(source)):
        raise CrackgisError("Give the survey or trend first, and the database's address after --out.")
    result, system = open_result(source), Units(units)
    kind = result.KIND
    asked = [layer] if isinstance(layer, str) else list(dict.fromkeys(layer))
    crs = parse_crs(dst_crs) if dst_crs else None

    if is_address(os.fspath(out)):
        from crackgis.exporting.postgis import load

        address = parse_address(os.fspath(out))
        check_layers(asked, LAYERS[kind], f"A {kind}")
        tables = Tables(result, read_frames(result, asked or LAYERS[kind], system, None), system, progress)
        return _outcome(str(address), "PostGIS", tables, load(address, schema, tables, crs))

    form = format_of(Path(out))
    names = form.layers(kind, asked)
    if form.wgs84_only:
        if crs and not crs.equals(WGS84, ignore_axis_order=True):
            raise CrackgisError(
                f"{form.name} is always in WGS 84. Leave --dst-crs out, or export to .parquet."
            )
        crs = WGS84
    with form.replacing(Path(out), overwrite=overwrite, inputs=[result.path]) as draft:
        tables = Tables(result, read_frames(result, names, system, crs), system, progress, pid)
        form.write(draft, tables)
    if form.one_layer and not asked:
        others = ", ".join(name for name in form.offers(kind) if name not in names)
        fix = f"For another, pass --layer with one of {others}."
        tables.notes.append(Message(f"{form.name} holds one layer.", fix, code="one_layer", option="layer"))
    return _outcome(os.fspath(out), form.name, tables, crs or crs_of(result))


def _outcome(destination: str, name: str, tables: Tables, crs: pyproj.CRS) -> Export:
    placed = any(isinstance(frame, gpd.GeoDataFrame) for frame in tables.frames.values())
    crs_name = ":".join(crs.to_authority() or [crs.name]) if placed else None
    counts = {layer: len(frame) for layer, frame in tables.frames.items()}
    return Export(destination, name, tables.units.system, crs_name, counts, tables.notes)
