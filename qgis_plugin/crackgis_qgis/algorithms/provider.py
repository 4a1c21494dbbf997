"""The crackgis group of the Processing toolbox."""

from contextlib import suppress

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..core import choices
from ..core.child import Watcher
from ..core.engine import find_engine
from ..core.errors import PluginError
from ..core.locations import ICON
from .results import Export, Report, Trend
from .surveying import Process, Vectorize


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "crackgis"

    def name(self) -> str:
        return "crackgis"

    def icon(self) -> QIcon:
        return QIcon(ICON)

    def follow_engine(self) -> None:
        """Offer the choices of an engine that was installed or chosen since the algorithms were made."""
        if self._offered != choices.options():
            self.refreshAlgorithms()

    def loadAlgorithms(self) -> None:
        if not choices.options():
            # Once for a profile. `qgis_process` has no panel to ask the engine in the background.
            with suppress(PluginError):
                find_engine(Watcher())
        self._offered = choices.options()
        for algorithm in (Process, Vectorize, Trend, Report, Export):
            self.addAlgorithm(algorithm())
