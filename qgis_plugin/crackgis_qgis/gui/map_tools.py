"""The plugin's ways of working on the map: keys, drawing a line and picking one."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from qgis.core import QgsGeometry, QgsPointXY, QgsRectangle, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QEvent, QObject, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent
from qgis.PyQt.QtWidgets import QPushButton, QWidget

_PICK_RADIUS_PX = 8


class Keys(QObject):
    """Single keys for the widgets it watches. QShortcut would clash with QGIS's own, such as S."""

    def __init__(self, page: QWidget, actions: Mapping[Qt.Key, Callable[[], object]]) -> None:
        super().__init__(page)
        self._page = page
        self._actions = actions

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            return False
        action = self._actions.get(event.key())
        if (
            action is None
            or event.modifiers() != Qt.KeyboardModifier.NoModifier
            or not self._page.isVisible()
        ):
            return False
        if isinstance(watched, QgsMapCanvas) and _is_editing(watched):
            return False
        event.accept()
        # A key that is held down must not answer for places that nobody has seen.
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            action()
        return True


class Outline(QgsRubberBand):
    """A highlight on the map."""

    def __init__(self, canvas: QgsMapCanvas, colour: QColor, width_px: int) -> None:
        super().__init__(canvas, QgsWkbTypes.GeometryType.LineGeometry)
        self.setStrokeColor(colour)
        self.setFillColor(QColor(Qt.GlobalColor.transparent))
        self.setWidth(width_px)

    def remove(self) -> None:
        self.scene().removeItem(self)


class ToggledTool(QgsMapTool):
    """A map tool with a button of its own, which gives the earlier tool back when it is switched off."""

    def __init__(self, canvas: QgsMapCanvas, text: str) -> None:
        super().__init__(canvas)
        self._earlier_tool: QgsMapTool | None = None
        self.toggle = QPushButton(text, checkable=True)
        self.toggle.clicked.connect(self.set_active)
        self.setButton(self.toggle)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def set_active(self, active: bool) -> None:
        canvas = self.canvas()
        if active and canvas.mapTool() is not self:
            self._earlier_tool = canvas.mapTool()
            canvas.setMapTool(self)
            canvas.setFocus()
        elif not active and canvas.mapTool() is self:
            canvas.unsetMapTool(self)
            if self._earlier_tool is not None:
                canvas.setMapTool(self._earlier_tool)


class DrawTool(ToggledTool):
    drawn = pyqtSignal(QgsGeometry)

    def __init__(self, canvas: QgsMapCanvas, text: str) -> None:
        super().__init__(canvas, text)
        self._points: list[QgsPointXY] = []
        self.sketch = Outline(canvas, QColor("#22c55e"), 2)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self._finish()
        elif event.button() == Qt.MouseButton.LeftButton and event.mapPoint() not in self._points[-1:]:
            self._points.append(event.mapPoint())
            self._show(self._points)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._points:
            self._show([*self._points, event.mapPoint()])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._finish()
        elif event.key() == Qt.Key.Key_Escape:
            self.set_active(False)
        elif event.key() == Qt.Key.Key_Backspace:
            self._points = self._points[:-1]
            self._show(self._points)

    def deactivate(self) -> None:
        self._points = []
        self.sketch.reset()
        super().deactivate()

    def _show(self, points: list[QgsPointXY]) -> None:
        self.sketch.setToGeometry(QgsGeometry.fromPolylineXY(points), None)

    def _finish(self) -> None:
        points = self._points
        self.set_active(False)
        if len(points) > 1:
            self.drawn.emit(QgsGeometry.fromPolylineXY(points))


class PickTool(ToggledTool):
    picked = pyqtSignal(QgsRectangle)
    """The few pixels around a click, in the map's CRS."""

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        point, reach = event.mapPoint(), _PICK_RADIUS_PX * self.canvas().mapUnitsPerPixel()
        self.picked.emit(
            QgsRectangle(point.x() - reach, point.y() - reach, point.x() + reach, point.y() + reach)
        )


def _is_editing(canvas: QgsMapCanvas) -> bool:
    """QGIS's digitising tools have single keys of their own."""
    tool = canvas.mapTool()
    return tool is not None and bool(tool.flags() & QgsMapTool.Flag.EditTool)
