"""What every algorithm does: read its parameters, call the engine, and pass on its progress and result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFileDestination,
)

from ..core import choices
from ..core.child import Watcher
from ..core.engine import Engine, Json, find_engine
from ..core.errors import Cancelled, Message, PluginError

Parameters = dict[str, Any]
Call = Callable[[Engine, Watcher], Json]


class EngineAlgorithm(QgsProcessingAlgorithm):
    command: ClassVar[str]
    title: ClassVar[str]
    main_table: ClassVar[str | None] = None
    """The layer of the output that a model can pass on to other algorithms."""
    figures: ClassVar[Mapping[str, str]] = {}
    """The keys of the command's JSON that become outputs, with their labels."""

    def output_filter(self) -> str:
        return "GeoPackage (*.gpkg)"

    def add_inputs(self) -> None:
        raise NotImplementedError

    def call_for(self, parameters: Parameters, context: QgsProcessingContext, options: Parameters) -> Call:
        """Runs on the main thread, where layers are safe to touch. `options` are common to all commands."""
        raise NotImplementedError

    def name(self) -> str:
        return self.command

    def displayName(self) -> str:
        return self.title

    def shortHelpString(self) -> str:
        return " ".join((self.__doc__ or "").split())

    def createInstance(self) -> EngineAlgorithm:
        return type(self)()

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add_inputs()
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", "Save as", self.output_filter()))
        if self.main_table:
            self.addOutput(QgsProcessingOutputVectorLayer(self.main_table.upper(), self.main_table))
        for key, label in self.figures.items():
            self.addOutput(QgsProcessingOutputNumber(key.upper(), label))

    def add_choice(self, name: str, label: str) -> None:
        """By the engine's own words, so that a script can say STANDARD=ltpp."""
        values = list(choices.labels(name.lower()))
        default = values[0] if values else None
        self.addParameter(
            QgsProcessingParameterEnum(
                name, label, values, defaultValue=default, optional=not values, usesStaticStrings=True
            )
        )

    def prepareAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._out = Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).absolute()
        # Processing replaces its outputs. The engine spares an input, an open file and anyone's work.
        options = {"out": self._out, "overwrite": True}
        try:
            self._call = self.call_for(parameters, context, options)
        except PluginError as error:
            raise QgsProcessingException(str(error)) from error
        return True

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        labels = {
            parameter.name().lower().replace("_", "-"): parameter.description()
            for parameter in self.parameterDefinitions()
        }
        watcher = _FeedbackWatcher(feedback, labels)
        try:
            summary = self._call(find_engine(watcher), watcher)
        except Cancelled as error:
            raise QgsProcessingException("Cancelled.") from error
        except PluginError as error:
            feedback.pushConsoleInfo(error.details)
            raise QgsProcessingException(error.message.reworded({}, labels)) from error
        for note in (note for table in summary["summary"] for note in table["notes"]):
            feedback.pushInfo(Message.from_json(note).reworded({}, labels))
        outputs = {"OUTPUT": str(self._out), **{key.upper(): summary[key] for key in self.figures}}
        if self.main_table:
            outputs[self.main_table.upper()] = f"{self._out}|layername={self.main_table}"
        return outputs


class _FeedbackWatcher(Watcher):
    def __init__(self, feedback: QgsProcessingFeedback, labels: Mapping[str, str]) -> None:
        self._feedback, self._labels = feedback, labels
        self._stage = ""

    def progress(self, stage: str, share: float | None = None, seconds_left: float | None = None) -> None:
        if stage != self._stage:
            self._stage = stage
            self._feedback.setProgressText(stage)
        self._feedback.setProgress(100 * (share or 0))

    def warn(self, message: Message) -> None:
        self._feedback.pushWarning(message.reworded({}, self._labels))

    def is_cancelled(self) -> bool:
        return self._feedback.isCanceled()
