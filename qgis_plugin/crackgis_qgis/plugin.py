"""What the plugin adds to QGIS, and takes away again."""

from __future__ import annotations

from qgis.core import QgsApplication
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon

from .algorithms.provider import Provider
from .core.locations import ICON
from .gui.panel import Panel


class Plugin:
    """`qgis_process` has no interface, and calls only `initProcessing`."""

    def __init__(self, iface: QgisInterface | None) -> None:
        self.iface: QgisInterface = iface
        self.provider: Provider | None = None
        self.panel: Panel | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.panel = Panel(self.iface)
        self.panel.workspace.engine_found.connect(self._refresh_toolbox)
        self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.panel)
        toggle = self.panel.toggleViewAction()
        toggle.setIcon(QIcon(ICON))
        self.iface.addToolBarIcon(toggle)
        self.iface.addPluginToRasterMenu("crackgis", toggle)

    def _refresh_toolbox(self) -> None:
        if self.provider is not None:
            self.provider.follow_engine()

    def unload(self) -> None:
        if self.panel is not None:
            self.panel.shut_down()
            self.iface.removePluginRasterMenu("crackgis", self.panel.toggleViewAction())
            self.iface.removeToolBarIcon(self.panel.toggleViewAction())
            self.iface.removeDockWidget(self.panel)
            self.panel.deleteLater()
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.panel = self.provider = None
