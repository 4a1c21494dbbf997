"""The Report tab: a report to hand on, and exports for other systems."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog

from ..core import choices
from ..core.engine import Json
from ..core.errors import PluginError
from .page import Page
from .result_box import ResultBox
from .widgets import Choice, form, paragraph
from .workspace import Workspace


class ReportPage(Page):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.result = ResultBox(self, None)
        self.units = Choice({}, "units")
        self.format = Choice({}, "format")
        self.report_button = self.action("Write the report…", self._report)
        self.export_button = self.action("Export…", self._export)
        self.lay_out(
            form({"Result": self.result, "Units": self.units}),
            paragraph("One HTML file with the quantities, a map and the worst places. It prints well."),
            self.report_button,
            paragraph("Tables and layers for an asset-management system."),
            form({"Format": self.format}),
            self.export_button,
        )
        workspace.engine_found.connect(self._offer_choices)
        self._offer_choices()

    def _offer_choices(self) -> None:
        self.units.offer(choices.labels("units"))
        self.format.offer(choices.labels("format"))

    def _report(self) -> None:
        def open_in_browser(out: Path) -> None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(out)))

        self._write("report", "Writing the report", ".html", open_in_browser)

    def _export(self) -> None:
        if not self.format.count():
            raise PluginError("The formats come from the engine. Install it on the Set-up tab.")
        self._write("export", "Exporting", self.format.currentData())

    def _write(
        self,
        command: str,
        title: str,
        suffix: str,
        then: Callable[[Path], None] = lambda out: None,
    ) -> None:
        result = self.result.required()
        name, _ = QFileDialog.getSaveFileName(
            self, "Save as", str(result.path.with_suffix(suffix)), f"*{suffix}"
        )
        if not name:
            return
        out = Path(name if name.lower().endswith(suffix) else name + suffix)
        # The dialog has asked about replacing a file, but only under the name as it was typed.
        options = {
            "units": self.units.currentData(),
            "out": out,
            "overwrite": out == Path(name) and out.exists(),
        }

        def done(summary: Json) -> None:
            self.show_summary(summary, result)
            then(out)

        self.start_engine(title, command, [result], options, done, with_imagery=command == "report")
