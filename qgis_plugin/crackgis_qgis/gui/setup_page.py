"""The Set-up tab: finding or installing the engine."""

from __future__ import annotations

import sys
from pathlib import Path

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog

from ..core import settings
from ..core.child import Watcher
from ..core.engine import Engine, engine_at, find_engine
from ..core.errors import PluginError
from ..core.install import has_private_torch, install_engine
from .page import Page
from .widgets import Notice, paragraph
from .workspace import Workspace

_TORCH_SIZE = "5.5 GB more" if sys.platform == "linux" else "about 1 GB more"
_TORCH_TEXT = "Teach, the geofm model and an NVIDIA GPU need PyTorch. Everything else works without it."
if sys.platform == "win32":
    _TORCH_TEXT += " On Windows this adds its CPU build; the manual says how to add the GPU one."


class SetupPage(Page):
    engine_missing = pyqtSignal()

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.status = Notice()
        self.install_button = self.action("Install the engine (about 1.5 GB)", lambda: self._install(False))
        self.torch_button = self.action(
            f"Add GPU and training support ({_TORCH_SIZE})", lambda: self._install(True)
        )
        self.lay_out(
            self.status,
            paragraph(
                "The engine does the work, outside QGIS. It is installed in a private folder of your QGIS "
                "profile, and its libraries are downloaded from PyPI."
            ),
            self.install_button,
            paragraph(_TORCH_TEXT),
            self.torch_button,
            paragraph("If you have installed the <code>crackgis</code> command yourself:"),
            self.action("Use an engine I already have…", self._ask_for_engine),
        )

    def check(self) -> None:
        def look(watcher: Watcher) -> Engine | PluginError:
            try:
                return find_engine(watcher)
            except PluginError as problem:
                return problem

        self.start("Looking for the engine", look, self._show)

    def use(self, path: Path) -> None:
        def keep(engine: Engine) -> None:
            settings.remember("engine", str(path))
            self._show(engine)

        self.start("Checking the engine", lambda watcher: engine_at(path, watcher), keep)

    def _ask_for_engine(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "The crackgis command", "", "crackgis (crackgis*)")
        if name:
            self.use(Path(name))

    def _install(self, with_torch: bool) -> None:
        def installed(engine: Engine) -> None:
            self._show(engine)
            self.notice.say("Installed. Add an orthomosaic to the project, and go to the Process tab.")

        self.start("Installing", lambda watcher: install_engine(watcher, with_torch=with_torch), installed)

    def _show(self, found: Engine | PluginError) -> None:
        if isinstance(found, PluginError):
            # The advice only sends the user here.
            self.status.say(found.message.cause)
            self.engine_missing.emit()
            return
        self.workspace.engine_found.emit()
        if found.is_private:
            extra = "with" if has_private_torch() else "without"
            self.status.say(f"Ready: crackgis {found.version}, {extra} GPU and training support.")
            self.install_button.setText("Install the engine again")
        else:
            self.status.say(f"Ready: crackgis {found.version}, at {found.path}")
