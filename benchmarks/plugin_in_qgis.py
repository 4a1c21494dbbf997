"""The half of plugin.py that runs inside QGIS."""

import statistics
import time

from desk import Desk, assert_says, wait_until
from qgis.core import Qgis
from qgis.PyQt.QtCore import QTimer

ANSWERS = 40
REDRAWS = 5


def until_drawn(canvas, act):
    """The seconds from an action to the end of the redraw that it causes."""
    ends = []

    def note():
        ends.append(time.perf_counter())

    canvas.mapCanvasRefreshed.connect(note)
    started = time.perf_counter()
    act()
    wait_until(lambda: ends and not canvas.isDrawing(), step_ms=2)
    canvas.mapCanvasRefreshed.disconnect(note)
    return ends[-1] - started


def longest_freeze(act):
    """The longest that the interface went without handling events."""
    ticks = [time.perf_counter()]
    timer = QTimer(interval=5, timeout=lambda: ticks.append(time.perf_counter()))
    timer.start()
    act()
    timer.stop()
    ticks.append(time.perf_counter())
    return max(later - earlier for earlier, later in zip(ticks, ticks[1:]))


def main():
    desk = Desk("benchmark")
    canvas, path = desk.canvas, desk.copy("large.gpkg")
    opening = longest_freeze(lambda: until_drawn(canvas, lambda: desk.panel.workspace.open(path)))
    redraws = [until_drawn(canvas, canvas.redrawAllLayers) for _ in range(REDRAWS)]

    page = desk.panel.review
    until_drawn(canvas, lambda: desk.panel.turn_to(page))
    answers = [until_drawn(canvas, lambda: desk.press("n")) for _ in range(ANSWERS)]
    updating = longest_freeze(lambda: desk.do(page, page.update_button))
    assert_says(page.notice, f"{len(page.queue.places) - ANSWERS:,} of")
    seconds = {
        "Drawing every branch, median": statistics.median(redraws),
        "A key to the next place, saved and drawn, median": statistics.median(answers),
        "The same, slowest": max(answers),
        "Longest freeze while opening the survey": opening,
        "Longest freeze while updating it": updating,
    }
    return {"version": Qgis.QGIS_VERSION, "seconds": seconds}
