"""The half of plugin.py that runs inside QGIS."""

import statistics
import time

from desk import Desk, assert_says, pause, wait_until
from osgeo import gdal
from qgis.core import Qgis
from qgis.PyQt.QtCore import QTimer

ANSWERS = 40
REDRAWS = 5
TILES = 300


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


def write_tiles(folder, canvas):
    """Blank tiles in a row, from the middle of the view."""
    paths, start = [folder / f"{number}.tif" for number in range(TILES)], canvas.center()
    for number, path in enumerate(paths):
        tile = gdal.GetDriverByName("GTiff").Create(str(path), 256, 256, 3)
        tile.SetProjection(canvas.mapSettings().destinationCrs().toWkt())
        tile.SetGeoTransform([start.x() + number * 0.768, 0.003, 0, start.y(), 0, -0.003])
        tile = None  # closes it
    return paths


def main():
    desk = Desk("benchmark")
    canvas, path = desk.canvas, desk.copy("large.gpkg")
    opening = longest_freeze(lambda: until_drawn(canvas, lambda: desk.panel.workspace.open(path)))
    desk.hear_from_engine()
    redraws = [until_drawn(canvas, canvas.redrawAllLayers) for _ in range(REDRAWS)]

    page = desk.panel.review
    until_drawn(canvas, lambda: desk.panel.turn_to(page))
    answers = [until_drawn(canvas, lambda: desk.press("n")) for _ in range(ANSWERS)]
    updating = longest_freeze(lambda: desk.do(page, page.update_button))
    assert_says(page.notice, f"{len(page.queue.places) - ANSWERS:,} of")

    def copy():
        page.carry_on_in(desk.folder / "copy.gpkg")
        desk.finish(page)

    def add_tiles():
        desk.panel.workspace.imagery.add(tiles, "large")
        wait_until(lambda: not desk.panel.workspace.imagery.waiting)
        pause(500)

    copying, tiles = longest_freeze(copy), write_tiles(desk.folder, canvas)
    seconds = {
        "Drawing every branch, median": statistics.median(redraws),
        "A key to the next place, saved and drawn, median": statistics.median(answers),
        "The same, slowest": max(answers),
        "Longest freeze while opening the survey": opening,
        "Longest freeze while updating it": updating,
        "Longest freeze while copying it": copying,
        f"Longest freeze while adding {TILES} tiles of imagery": longest_freeze(add_tiles),
    }
    return {"version": Qgis.QGIS_VERSION, "seconds": seconds}
