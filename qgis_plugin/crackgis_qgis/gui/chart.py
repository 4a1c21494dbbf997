"""A small line chart of one measure over the survey dates."""

from __future__ import annotations

import datetime

from qgis.PyQt.QtCore import QEvent, QPointF, QRectF, Qt
from qgis.PyQt.QtGui import QColor, QPainter, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QWidget


class Chart(QWidget):
    """Its scale starts at zero, so that noise in a measure does not look like growth."""

    def __init__(self, title: str, colour: str) -> None:
        super().__init__()
        self._title, self._colour = title, QColor(colour)
        self.values: dict[datetime.date, float] = {}
        self.setFixedHeight(7 * self.fontMetrics().height())
        self.hide()

    def plot(self, values: dict[datetime.date, float]) -> None:
        self.values = values
        self.setVisible(bool(values))
        self.update()

    def paintEvent(self, event: QEvent) -> None:
        if not self.values:
            return
        line, label_width = self.fontMetrics().height(), self.fontMetrics().horizontalAdvance(" 2000-00-00 ")
        plot = QRectF(self.rect()).adjusted(label_width / 2, 2.5 * line, -label_width / 2, -1.2 * line)
        first, last, highest = min(self.values), max(self.values), max(self.values.values()) or 1
        points = [
            QPointF(
                plot.left() + plot.width() * ((date - first) / (last - first) if last > first else 0.5),
                plot.bottom() - plot.height() * value / highest,
            )
            for date, value in self.values.items()
        ]

        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawText(self.rect(), Qt.AlignmentFlag.AlignLeft, self._title)
        painter.drawLine(plot.bottomLeft(), plot.bottomRight())
        free_before = float("inf")
        # From the latest date backwards, leaving out any label that would overlap the one after it.
        for point, (date, value) in reversed(list(zip(points, self.values.items()))):
            if point.x() <= free_before:
                free_before = point.x() - label_width
                for text, top in ((f"{value:.2f}", point.y() - 1.3 * line), (str(date), plot.bottom() + 2)):
                    box = QRectF(point.x() - label_width / 2, top, label_width, line)
                    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
        painter.setPen(QPen(self._colour, 2))
        painter.drawPolyline(QPolygonF(points))
        painter.setBrush(self._colour)
        for point in points:
            painter.drawEllipse(point, 3, 3)
        painter.end()
