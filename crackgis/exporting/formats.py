"""The formats that a file's suffix can name, and the layers that each takes."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.exporting import bundles, features, graphml, paver, spreadsheets
from crackgis.exporting.tables import LAYERS, Tables
from crackgis.files import replacing

_SECTIONS = {"survey": ("sections",), "trend": ("sections",)}
_LINES = {"survey": ("branches",), "trend": ("changes",)}
_GRAPHS = {"survey": ("nodes", "branches"), "trend": ("tracks", "history")}
_SHEETS = {
    kind: tuple(name for name in names if name not in ("nodes", "footprint", "members"))
    for kind, names in LAYERS.items()
}
_WITHOUT_GEOMETRY = ("quantities", "survey", "surveys", "history", "members")


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[Path, Tables], None]
    default_layers: Mapping[str, tuple[str, ...]]
    """For a survey and for a trend."""
    one_layer: bool = False
    fixed_layers: bool = False
    needs_geometry: bool = False
    wgs84_only: bool = False
    replacing: Callable[..., AbstractContextManager[Path]] = replacing

    def offers(self, kind: str) -> list[str]:
        return [name for name in LAYERS[kind] if not (self.needs_geometry and name in _WITHOUT_GEOMETRY)]

    def layers(self, kind: str, asked: Sequence[str]) -> Sequence[str]:
        if asked and self.fixed_layers:
            raise CrackgisError(f"{self.name} always holds the same layers. Leave --layer out.")
        if self.one_layer and len(asked) > 1:
            raise CrackgisError(f"{self.name} holds one layer. Give one --layer, or export to .xlsx or .gdb.")
        check_layers(asked, self.offers(kind), f"{self.name} of a {kind}")
        return asked or self.default_layers[kind]


_GEOJSON = Format(
    "GeoJSON", features.write_geojson, _LINES, one_layer=True, needs_geometry=True, wgs84_only=True
)
_PARQUET = Format("GeoParquet", features.write_parquet, _LINES, one_layer=True)

FORMATS = {
    ".csv": Format("CSV", spreadsheets.write_csv, _SECTIONS, one_layer=True),
    ".xlsx": Format("XLSX", spreadsheets.write_xlsx, _SHEETS),
    ".geojson": _GEOJSON,
    ".json": _GEOJSON,
    ".shp": Format(
        "Shapefile",
        features.write_shapefile,
        _LINES,
        one_layer=True,
        needs_geometry=True,
        replacing=bundles.replacing_shapefile,
    ),
    ".gdb": Format(
        "File Geodatabase", features.write_geodatabase, LAYERS, replacing=bundles.replacing_geodatabase
    ),
    ".parquet": _PARQUET,
    ".geoparquet": _PARQUET,
    ".graphml": Format("GraphML", graphml.write_graphml, _GRAPHS, fixed_layers=True),
    ".xml": Format("PAVER XML", paver.write_paver, _SECTIONS, fixed_layers=True),
}


def format_of(path: Path) -> Format:
    if found := FORMATS.get(path.suffix.lower()):
        return found
    raise CrackgisError(
        f"--out does not name a format. End it in {', '.join(FORMATS)}, or give a postgresql:// address."
    )


def check_layers(asked: Sequence[str], offered: Sequence[str], holder: str) -> None:
    if unknown := [name for name in asked if name not in offered]:
        raise CrackgisError(f"{holder} has no layer {unknown[0]!r}. Choose from {', '.join(offered)}.")
