"""The algorithms that read surveys and trends."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar

from qgis.core import (
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingParameterCrs,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
)

from ..core import choices
from ..core.inputs import crs_text
from .base import Call, EngineAlgorithm, Parameters


class Trend(EngineAlgorithm):
    """Aligns two or more surveys of one pavement, and finds what is new, grown, widened or gone."""

    command = "trend"
    title = "Compare surveys"
    main_table = "changes"
    figures: ClassVar = {"growth_m_per_year": "Growth (m a year)", "track_count": "Cracks tracked"}

    def add_inputs(self) -> None:
        self.addParameter(
            QgsProcessingParameterMultipleLayers("SURVEYS", "Surveys", QgsProcessing.SourceType.TypeFile)
        )

    def call_for(self, parameters: Parameters, context: QgsProcessingContext, options: Parameters) -> Call:
        paths = [Path(name).absolute() for name in self.parameterAsFileList(parameters, "SURVEYS", context)]
        return lambda engine, watcher: engine.run(self.command, paths, options, watcher)


class Report(EngineAlgorithm):
    """Writes one self-contained HTML report of a survey or a comparison."""

    command = "report"
    title = "Write a report"

    def output_filter(self) -> str:
        return "HTML (*.html)"

    def add_inputs(self) -> None:
        self.addParameter(QgsProcessingParameterFile("INPUT", "Survey or comparison", extension="gpkg"))
        self.add_choice("UNITS", "Units")

    def call_for(self, parameters: Parameters, context: QgsProcessingContext, options: Parameters) -> Call:
        path = Path(self.parameterAsFile(parameters, "INPUT", context)).absolute()
        options = {**options, "units": self.parameterAsEnumString(parameters, "UNITS", context)}
        return lambda engine, watcher: engine.run(self.command, [path], options, watcher)


class Export(Report):
    """Exports a survey or a comparison for another system. The file's suffix chooses the format."""

    command = "export"
    title = "Export"

    def output_filter(self) -> str:
        return ";;".join(f"{label} (*{suffix})" for suffix, label in choices.labels("format").items())

    def add_inputs(self) -> None:
        super().add_inputs()
        self.addParameter(QgsProcessingParameterCrs("CRS", "Reproject to", optional=True))

    def call_for(self, parameters: Parameters, context: QgsProcessingContext, options: Parameters) -> Call:
        crs = self.parameterAsCrs(parameters, "CRS", context)
        options = {**options, "dst-crs": crs.isValid() and crs_text(crs)}
        return super().call_for(parameters, context, options)
