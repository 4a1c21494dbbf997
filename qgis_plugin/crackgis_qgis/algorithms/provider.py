"""The crackgis group of the Processing toolbox."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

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

    def loadAlgorithms(self) -> None:
        for algorithm in (Process, Vectorize, Trend, Report, Export):
            self.addAlgorithm(algorithm())
