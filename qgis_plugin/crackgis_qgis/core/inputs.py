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
    QgsVectorLayer,
)

from .child import Watcher
from .engine import Engine, Json
from .errors import PluginError
from .locations import scratch_folder


class Features:
    """Features chosen on the main thread, to be written on another.

    For what the engine cannot read as QGIS shows it: other providers, filters, selections and unsaved edits.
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

    def run(self, engine: Engine, watcher: Watcher) -> Json:
        with scratch_folder() as folder:
            options = {
                name: value.write(folder / f"{name}.gpkg") if isinstance(value, Features) else value
                for name, value in self.options.items()
            }
            options.update(crs=self.raster.assigned_crs, out=self.out)
            return engine.run(self.command, [self.raster.path], options, watcher)


def geopackage_layer(layer: QgsVectorLayer) -> str | None:
    """`FILE|layername=NAME`, if that holds just what QGIS shows."""
    path, provider = file_of(layer), layer.dataProvider()
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    name = parts.get("layerName")
    if not (path and name and provider.storageType() == "GPKG"):
        return None
    is_changed = (
        layer.isModified()
        or layer.subsetString()
        or parts.get("geometryType")
        or layer.crs() != provider.crs()
        or layer.fields().names() != provider.fields().names()  # joined or virtual fields
    )
    # These mean something else in a layer's address.
    return None if is_changed or set("!;|*") & set(f"{path}{name}") else f"{path}|layername={name}"


def vector_input(layer: QgsVectorLayer | None) -> str | Features | None:
    return None if layer is None else geopackage_layer(layer) or Features(layer)


def file_of(layer: QgsMapLayer) -> Path | None:
    """The local file behind a layer, if it has one."""
    path = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")
    return Path(path).resolve() if path and Path(path).is_file() else None


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.authid() if crs.authid().startswith("EPSG:") else crs.toWkt()


def bounds_text(box: QgsRectangle) -> str:
    return f"{box.xMinimum()!r} {box.yMinimum()!r} {box.xMaximum()!r} {box.yMaximum()!r}"
