"""The dock that holds the tabs."""

from __future__ import annotations

from qgis.gui import QgisInterface, QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtCore import QEvent
from qgis.PyQt.QtWidgets import QFrame, QTabWidget

from .compare_page import ComparePage
from .page import Page
from .process_page import ProcessPage
from .report_page import ReportPage
from .review_page import ReviewPage
from .setup_page import SetupPage
from .teach_page import TeachPage
from .workspace import Workspace


class Panel(QgsDockWidget):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__("crackgis")
        self.setObjectName("crackgis_panel")
        self._engine_checked = False
        self.workspace = Workspace(iface, self)
        self.process = ProcessPage(self.workspace)
        self.review = ReviewPage(self.workspace)
        self.teach = TeachPage(self.workspace)
        self.compare = ComparePage(self.workspace)
        self.report = ReportPage(self.workspace)
        self.setup = SetupPage(self.workspace)
        self._pages = {
            "Process": self.process,
            "Review": self.review,
            "Teach": self.teach,
            "Compare": self.compare,
            "Report": self.report,
            "Set-up": self.setup,
        }

        self.tabs = QTabWidget(usesScrollButtons=False)
        for title, page in self._pages.items():
            scroller = QgsScrollArea()
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            scroller.setWidgetResizable(True)
            scroller.setWidget(page)
            self.tabs.addTab(scroller, title)
        self.setWidget(self.tabs)
        self.setup.engine_missing.connect(lambda: self.turn_to(self.setup))
        self.workspace.review_wanted.connect(self.review.survey.choose)
        self.workspace.review_wanted.connect(lambda: self.turn_to(self.review))
        self.review.survey.changed.connect(lambda: self.teach.survey.choose(self.review.survey.current))
        self.workspace.model_offered.connect(lambda: self.turn_to(self.process))

    def turn_to(self, page: Page) -> None:
        self.tabs.setCurrentIndex(list(self._pages.values()).index(page))

    def showEvent(self, event: QEvent) -> None:
        super().showEvent(event)
        if not self._engine_checked:
            self._engine_checked = True
            self.setup.check()

    def shut_down(self) -> None:
        for page in self._pages.values():
            page.shut_down()
        self.workspace.shut_down()
