"""Small widgets that several tabs use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path

from qgis.core import Qgis, QgsMessageLog
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QSignalBlocker, Qt
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QHBoxLayout, QLabel, QPushButton, QSizePolicy, QWidget

from ..core import settings
from ..core.errors import PluginError
from .wording import CONTROLS, in_panel_terms

GEOPACKAGES = "GeoPackage (*.gpkg)"


class Notice(QLabel):
    """An outcome or a problem. It takes no room while there is nothing to say."""

    def __init__(self) -> None:
        super().__init__()
        self.setWordWrap(True)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        # A long path must not widen the panel.
        self.setMinimumWidth(1)
        self.say("")

    def say(self, text: str) -> None:
        self.say_html(escape(text, quote=False).replace("\n", "<br>"))

    def say_html(self, html: str, background: str = "rgba(128, 128, 128, 30)") -> None:
        self.setStyleSheet(f"padding: 6px; border-radius: 3px; background: {background}")
        self.setText(html)
        self.setVisible(bool(html))

    def complain(self, error: PluginError, controls: Mapping[str, str] = CONTROLS) -> None:
        self.say_html(escape(in_panel_terms(error.message, controls), quote=False), "rgba(239, 68, 68, 60)")
        if error.details:
            QgsMessageLog.logMessage(escape(error.details), "crackgis", Qgis.MessageLevel.Warning)


class Choice(QComboBox):
    """Labels for the engine's values. With a `key`, the choice is remembered."""

    def __init__(self, labels: Mapping[str, str], key: str | None = None) -> None:
        super().__init__()
        narrow(self)
        self._key = key
        self.offer(labels)
        if key:
            self.currentIndexChanged.connect(lambda: settings.remember(key, self.currentData()))

    def offer(self, labels: Mapping[str, str]) -> None:
        with QSignalBlocker(self):
            self.clear()
            for value, label in labels.items():
                self.addItem(label, value)
            if self._key:
                self.choose(settings.recall(self._key, ""))

    def choose(self, value: object) -> None:
        if self.findData(value) >= 0:
            self.setCurrentIndex(self.findData(value))


class NewFile(QgsFileWidget):
    """Where to save a GeoPackage. The panel never replaces one."""

    def __init__(self) -> None:
        super().__init__()
        self.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.setFilter(GEOPACKAGES)
        self.setConfirmOverwrite(False)

    def path(self) -> Path:
        path = Path(self.filePath()).expanduser()
        if not path.is_absolute():
            raise PluginError("Choose a folder and a name under “Save as”.")
        return path if path.suffix.lower() == ".gpkg" else path.with_name(f"{path.name}.gpkg")


def narrow(combo: QComboBox) -> QComboBox:
    """Stop a long entry from widening the panel."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return combo


def paragraph(html: str = "") -> QLabel:
    label = QLabel(html)
    label.setWordWrap(True)
    label.setTextFormat(Qt.TextFormat.RichText)
    return label


def button(text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tip)
    made.clicked.connect(lambda: action())
    return made


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return holder


def form(fields: Mapping[str, QWidget]) -> QWidget:
    holder = QWidget()
    layout = QFormLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    for label, widget in fields.items():
        layout.addRow(label, widget)
    return holder
