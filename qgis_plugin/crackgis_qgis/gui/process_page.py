"""The Process tab: an orthomosaic in, a survey out."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsMapLayerProxyModel
from qgis.gui import QgsDoubleSpinBox, QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import QCheckBox, QFileDialog, QLineEdit, QToolButton

from ..core import choices, settings
from ..core.engine import Json, find_engine
from ..core.errors import PluginError
from ..core.inputs import Features, Raster, SurveyRequest, bounds_text, file_of, vector_input
from ..core.locations import is_writable, unused
from ..core.results import Result
from .page import Page
from .widgets import Choice, NewFile, button, form, narrow, row
from .workspace import Workspace

_AREAS = {"all": "The whole raster", "view": "The map view", "polygons": "Pavement polygons"}
_MODELS_TO_REMEMBER = 8


class ProcessPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        kinds = QgsMapLayerProxyModel.Filter
        self.raster = narrow(QgsMapLayerComboBox())
        self.raster.setFilters(kinds.RasterLayer)
        self.area = Choice(_AREAS, "area")
        self.polygons = _OptionalLayer(kinds.PolygonLayer, "polygons", "Only the ground inside is surveyed.")
        self.selected_only = QCheckBox("Selected only")
        self._polygon_row = row(self.polygons, self.selected_only)
        self.roads = _OptionalLayer(
            kinds.LineLayer, "roads", "Centrelines, which give direction and chainage."
        )
        self.road_width = _road_width()
        self.sections = _OptionalLayer(
            kinds.PolygonLayer, "sections", "Your own sections, each to be scored."
        )
        self.standard = Choice({}, "standard")
        self.model = Choice({}, "model")
        self.device = Choice({}, "device")
        self.date = QLineEdit(placeholderText="YYYY-MM-DD, if the raster does not say")
        self.date.setToolTip("Comparing surveys needs their dates.")
        self.out = NewFile()
        self.run_button = self.action("Find cracks", self._run)
        self._latest: Result | None = None
        self.review_button = button("Review it", lambda: workspace.review_wanted.emit(self._latest))
        self.review_button.hide()

        browse = QToolButton(text="…", toolTip="Choose a model file", clicked=self._ask_for_model)
        fields = form(
            {
                "Orthomosaic": self.raster,
                "Area": self.area,
                "Polygons": self._polygon_row,
                "Roads": self.roads,
                "Road width": self.road_width,
                "Sections": self.sections,
                "Standard": self.standard,
                "Model": row(self.model, browse),
                "Device": self.device,
                "Flown on": self.date,
                "Save as": self.out,
            }
        )
        self.lay_out(fields, self.run_button, self.review_button)
        self.raster.layerChanged.connect(self._start_afresh)
        self.area.currentIndexChanged.connect(self._show_what_applies)
        self.roads.layerChanged.connect(self._show_what_applies)
        workspace.model_offered.connect(self.use_model)
        workspace.engine_found.connect(self._offer_choices)
        self._offer_choices()
        self._start_afresh()
        self._show_what_applies()

    def _offer_choices(self) -> None:
        taught = {path: Path(path).name for path in settings.recall("models", []) if Path(path).is_file()}
        self.standard.offer(choices.labels("standard"))
        self.model.offer({**choices.labels("model"), **taught})
        self.device.offer(choices.labels("device"))

    def use_model(self, path: str) -> None:
        if self.model.findData(path) < 0:
            self.model.addItem(Path(path).name, path)
            settings.remember("models", [*settings.recall("models", []), path][-_MODELS_TO_REMEMBER:])
        self.model.choose(path)

    def _ask_for_model(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "A crackgis model", "", "Models (*.safetensors)")
        if name:
            self.use_model(name)

    def _start_afresh(self) -> None:
        """A date and a file name belong to one flight, so neither is carried over to the next."""
        self.date.clear()
        layer = self.raster.currentLayer()
        source = file_of(layer) if layer else None
        if source:
            beside = is_writable(source.parent)
            folder = source.parent if beside else Path(settings.recall("folder", str(Path.home())))
            self.out.setFilePath(str(unused(folder / f"{source.stem}_cracks.gpkg")))

    def _show_what_applies(self) -> None:
        self._polygon_row.setEnabled(self.area.currentData() == "polygons")
        self.road_width.setEnabled(self.roads.currentLayer() is not None)

    def _run(self) -> None:
        raster = Raster.of_layer(self.raster.currentLayer())
        roads, sections = self.roads.currentLayer(), self.sections.currentLayer()
        options = {
            "roads": vector_input(roads),
            "road-width": roads is not None and self.road_width.value(),
            "sections": vector_input(sections),
            "standard": self.standard.currentData(),
            "model": self.model.currentData(),
            "device": self.device.currentData(),
            "date": self.date.text().strip(),
        }
        request = SurveyRequest("process", raster, self.out.path(), {**options, **self._area()})
        settings.remember("folder", str(request.out.parent))

        def done(summary: Json) -> None:
            self._latest = self.workspace.open(request.out, show=self.isVisible())
            self.show_summary(summary, self._latest)
            self.review_button.show()
            if self.out.filePath() == str(request.out):
                self.out.setFilePath(str(unused(request.out)))

        self.review_button.hide()
        self.start("Finding cracks", lambda watcher: request.run(find_engine(watcher), watcher), done)

    def _area(self) -> dict[str, object]:
        if self.area.currentData() == "view":
            to_raster = self.workspace.from_map(self.raster.currentLayer().crs())
            return {"bounds": bounds_text(to_raster.transformBoundingBox(self.workspace.canvas.extent()))}
        if self.area.currentData() == "polygons":
            layer = self.polygons.currentLayer()
            if layer is None:
                raise PluginError("Choose the layer of pavement polygons.")
            if self.selected_only.isChecked():
                return {"aoi": Features(layer, layer.getSelectedFeatures())}
            return {"aoi": vector_input(layer)}
        return {}


class _OptionalLayer(QgsMapLayerComboBox):
    """Stays empty until the user chooses, and chooses the same layer again whenever it is in the project."""

    def __init__(self, kind: QgsMapLayerProxyModel.Filter, key: str, tip: str) -> None:
        super().__init__()
        narrow(self)
        self._key = key
        self.setToolTip(tip)
        self.setAllowEmptyLayer(True, "None")
        self.setFilters(kind)
        self._restore()
        self.activated.connect(self._remember)
        self.model().rowsInserted.connect(self._restore)
        self.model().rowsRemoved.connect(self._restore)

    def _remember(self) -> None:
        layer = self.currentLayer()
        settings.remember(self._key, "" if layer is None else layer.id())

    def _restore(self) -> None:
        wanted = settings.recall(self._key, "")
        layers = (self.layer(index) for index in range(self.count()))
        self.setLayer(next((layer for layer in layers if layer is not None and layer.id() == wanted), None))


def _road_width() -> QgsDoubleSpinBox:
    width = QgsDoubleSpinBox()
    width.setRange(0, 200)
    width.setDecimals(1)
    width.setSuffix(" m")
    width.setClearValue(0, "Not given")
    width.setToolTip("With a width, the roads also say which ground is pavement, and sections get a score.")
    width.setValue(settings.recall("road_width", 0.0))
    width.valueChanged.connect(lambda metres: settings.remember("road_width", metres))
    return width
