"""The algorithms that make a survey."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..core import choices
from ..core.inputs import Features, Raster, SurveyRequest, bounds_text, geopackage_layer
from .base import Call, EngineAlgorithm, Parameters

_VECTORS = {
    "aoi": ("Pavement polygons", QgsProcessing.SourceType.TypeVectorPolygon),
    "roads": ("Road centrelines", QgsProcessing.SourceType.TypeVectorLine),
    "sections": ("Sections", QgsProcessing.SourceType.TypeVectorPolygon),
}


class Vectorize(EngineAlgorithm):
    """Builds the measured crack graph from anyone's crack mask or probability raster. Zero is background."""

    command = "vectorize"
    title = "Build a crack graph from a mask"
    raster_label: ClassVar = "Crack mask"
    main_table = "branches"
    figures: ClassVar = {
        "length_m": "Crack length (m)",
        "crack_count": "Cracks",
        "observed_m2": "Observed area (m²)",
    }

    def add_inputs(self) -> None:
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", self.raster_label))
        self.addParameter(QgsProcessingParameterExtent("BOUNDS", "Extent to survey", optional=True))
        for name, (label, kind) in _VECTORS.items():
            self.addParameter(QgsProcessingParameterFeatureSource(name.upper(), label, [kind], optional=True))
        self.addParameter(
            QgsProcessingParameterNumber(
                "ROAD_WIDTH", "Road width (m)", QgsProcessingParameterNumber.Type.Double, None, True, 0
            )
        )
        self.add_choice("STANDARD", "Standard")
        self.addParameter(QgsProcessingParameterString("DATE", "Flown on (YYYY-MM-DD)", optional=True))

    def call_for(self, parameters: Parameters, context: QgsProcessingContext, options: Parameters) -> Call:
        layer = self.parameterAsRasterLayer(parameters, "INPUT", context)
        raster = Raster.of_layer(layer)
        box = self.parameterAsExtent(parameters, "BOUNDS", context, layer.crs())
        # A source must outlive the reading of its features.
        self._sources = {name: self.parameterAsSource(parameters, name.upper(), context) for name in _VECTORS}
        vectors = {
            name: self._whole_layer(parameters, name.upper(), context) or Features(source)
            for name, source in self._sources.items()
            if source is not None
        }
        options = {
            **options,
            **vectors,
            "bounds": not box.isNull() and bounds_text(box),
            "road-width": self.parameterAsDouble(parameters, "ROAD_WIDTH", context),
            "standard": self.parameterAsEnumString(parameters, "STANDARD", context),
            "date": self.parameterAsString(parameters, "DATE", context),
        }
        return SurveyRequest(self.command, raster, options["out"], options).run

    def _whole_layer(self, parameters: Parameters, name: str, context: QgsProcessingContext) -> str | None:
        if isinstance(parameters[name], QgsProcessingFeatureSourceDefinition):  # a selection or a limit
            return None
        layer = self.parameterAsVectorLayer(parameters, name, context)
        return None if layer is None else geopackage_layer(layer)


class Process(Vectorize):
    """Finds and measures the cracks in an orthomosaic, and saves them as a survey. Open the survey on the
    Review tab of the crackgis panel."""

    command = "process"
    title = "Find cracks in an orthomosaic"
    raster_label: ClassVar = "Orthomosaic"

    def add_inputs(self) -> None:
        super().add_inputs()
        shipped = list(choices.labels("model"))
        label = f"Model: {', '.join(shipped)} or a file"
        self.addParameter(
            QgsProcessingParameterString("MODEL", label, next(iter(shipped), None), optional=True)
        )
        self.add_choice("DEVICE", "Device")

    def call_for(self, parameters: Parameters, context: QgsProcessingContext, options: Parameters) -> Call:
        model = self.parameterAsString(parameters, "MODEL", context)
        device = self.parameterAsEnumString(parameters, "DEVICE", context)
        model = model if not model or model in choices.labels("model") else Path(model).absolute()
        return super().call_for(parameters, context, {**options, "model": model, "device": device})
