"""Matching results to the project's raster layers."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.core import QgsLayerTreeLayer, QgsProject, QgsRasterLayer

from .inputs import file_of
from .results import SURVEY, TREND, Result, loaded_results, query
from .status import Status


class Orthomosaics:
    def __init__(self, status_of: Callable[[Result], Status]) -> None:
        self._status_of = status_of

    def layers_of(self, result: Result) -> list[QgsRasterLayer]:
        """The project's layers of the orthomosaic that this result lies on."""
        survey = _surveys_of(result)[0] if result.kind == TREND else result
        files = set(self._files(survey)) if survey else set()
        return [layer for layer, path in _project_files().items() if path in files]

    def not_loaded(self, survey: Result) -> list[Path]:
        loaded = set(_project_files().values())
        return [path for path in self._found(survey) if path not in loaded]

    def for_engine(self, result: Result) -> list[Path]:
        """The imagery that the engine cannot find by itself: a comparison's, or a survey's that has moved."""
        if result.kind == TREND:
            each = [survey and self._only_file(survey) for survey in _surveys_of(result)]
            return [path for path in each if path] if all(each) else []
        status, files = self._status_of(result), self._files(result)
        has_moved = len(self._found(result)) < len(files) == len(status.imagery)
        return files if has_moved and not status.from_mask else []

    def uncover(self, result: Result) -> None:
        """Switch off the rasters that hide this result's own, so that nobody judges the wrong flight."""
        own = {layer.id() for layer in self.layers_of(result)}
        covering: list[QgsLayerTreeLayer] = []
        for node in QgsProject.instance().layerTreeRoot().findLayers():
            if node.layerId() in own:
                node.setItemVisibilityCheckedParentRecursive(True)
                while covering:
                    covering.pop().setItemVisibilityChecked(False)
            elif isinstance(node.layer(), QgsRasterLayer) and file_of(node.layer()):
                covering.append(node)

    def _found(self, survey: Result) -> list[Path]:
        return [path for _, path in self._status_of(survey).imagery if path]

    def _files(self, survey: Result) -> list[Path]:
        """A raster that the engine cannot find is known in the project by its name."""
        imagery = self._status_of(survey).imagery
        if all(path for _, path in imagery):
            return self._found(survey)
        # Photogrammetry programs give every flight's orthomosaic the same name.
        others = (other for other in loaded_results(SURVEY) if other.run()["date"] != survey.run()["date"])
        unclaimed = set(_project_files().values()).difference(*map(self._found, others))
        namesakes = (
            [path] if path else [file for file in unclaimed if file.name == name] for name, path in imagery
        )
        return [paths[0] for paths in namesakes if len(paths) == 1]

    def _only_file(self, survey: Result) -> Path | None:
        """A survey's orthomosaic, if it is one file that opens as it is."""
        status = self._status_of(survey)
        is_plain = len(status.imagery) == 1 and not (status.from_mask or status.needs_raster_options)
        return next(iter(self._files(survey)), None) if is_plain else None


def _surveys_of(trend: Result) -> list[Result | None]:
    """A comparison's surveys in date order, with None for any that is not in the project."""
    runs = {survey: survey.run() for survey in loaded_results(SURVEY)}
    return [
        next((survey for survey, run in runs.items() if compared.items() <= run.items()), None)
        for compared in query(trend.path, "SELECT date, source FROM surveys ORDER BY date")
    ]


def _project_files() -> dict[QgsRasterLayer, Path]:
    layers = QgsProject.instance().mapLayers().values()
    files = {layer: file_of(layer) for layer in layers if isinstance(layer, QgsRasterLayer)}
    return {layer: path for layer, path in files.items() if path}
