"""From QGIS's layers to files and options that the engine understands."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureSource,
    QgsMapLayer,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorFileWriter,
)

from .child import Watcher
from .engine import Engine
from .errors import PluginError
from .locations import scratch_folder

STANDARDS = {
    "astm-d6433": "ASTM D6433 (roads)",
    "ltpp": "FHWA LTPP",
    "astm-d5340": "ASTM D5340 (airfields)",
}
UNITS = {"metric": "Metric", "us": "US customary"}
EXPORT_FORMATS = {
    ".xlsx": "Excel workbook",
    ".csv": "CSV",
    ".geojson": "GeoJSON",
    ".shp": "Shapefile",
    ".gdb": "File Geodatabase",
    ".parquet": "GeoParquet",
    ".graphml": "GraphML",
    ".xml": "PAVER inspection",
}
DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU"}
SHIPPED_MODELS = {"fast": "fast (the default)", "geofm": "geofm (needs GPU and training support)"}


class Features:
    """Features chosen on the main thread, to be written on another.

    A copy serves every kind of layer alike: scratch layers, databases, filters, selections and unsaved edits.
    """

    def __init__(self, source: QgsFeatureSource, chosen: Iterable[QgsFeature] | None = None) -> None:
        self._name = source.sourceName()
        self._fields, self._kind, self._crs = source.fields(), source.wkbType(), source.sourceCrs()
        self._features = source.getFeatures() if chosen is None else chosen

    def write(self, path: Path) -> Path:
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName = "GPKG"
        # A column named fid would otherwise have to be a unique integer.
        options.layerOptions = ["FID=crackgis_row"]
        writer = QgsVectorFileWriter.create(
            str(path), self._fields, self._kind, self._crs, QgsCoordinateTransformContext(), options
        )
        written = [writer.addFeature(feature) for feature in self._features]
        if not written:
            raise PluginError(f"There are no features to use in {self._name}. Draw or select some.")
        if not all(written):
            raise PluginError(f"Cannot copy {self._name} for the engine: {writer.errorMessage()}")
        return path


@dataclass(frozen=True)
class Raster:
    path: Path
    assigned_crs: str | None
    """One that the user gave the layer in QGIS, and that its file does not declare."""

    @classmethod
    def of_layer(cls, layer: QgsRasterLayer | None) -> Raster:
        if layer is None:
            raise PluginError("Add an orthomosaic to the project, and choose it.")
        path, crs = file_of(layer), layer.crs()
        if layer.providerType() != "gdal" or path is None:
            raise PluginError(
                f"{layer.name()} is a web or database layer, not a file on this computer. "
                "Download the orthomosaic as a GeoTIFF and add that."
            )
        return cls(path, crs_text(crs) if crs.isValid() and crs != layer.dataProvider().crs() else None)


@dataclass(frozen=True)
class SurveyRequest:
    """One run of `process` or `vectorize`."""

    command: str
    raster: Raster
    out: Path
    options: Mapping[str, object]

    def run(self, engine: Engine, watcher: Watcher) -> str:
        with scratch_folder() as folder:
            options = {
                name: value.write(folder / f"{name}.gpkg") if isinstance(value, Features) else value
                for name, value in self.options.items()
            }
            options.update(crs=self.raster.assigned_crs, out=self.out)
            return engine.run(self.command, [self.raster.path], options, watcher)


def file_of(layer: QgsMapLayer) -> Path | None:
    """The local file behind a layer, if it has one."""
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path).resolve() if path and Path(path).is_file() else None


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt()


def bounds_text(box: QgsRectangle) -> str:
    return f"{box.xMinimum()!r} {box.yMinimum()!r} {box.xMaximum()!r} {box.yMaximum()!r}"
