"""A user's hands and eyes, inside the QGIS desktop."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import time
import traceback
from pathlib import Path

import qgis.utils
from qgis.core import QgsProject, QgsSettings
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QEventLoop, QPoint, Qt, QTimer
from qgis.PyQt.QtGui import QTextDocumentFragment
from qgis.PyQt.QtTest import QTest

PLUGIN = "crackgis_qgis"
FOLDER = Path.home()
_PATIENCE_SECONDS = 240


def run(script):
    """Call the script's `main` once the desktop is up, save what it returns, and leave."""

    def start():
        try:
            qgis.utils.iface.mainWindow().resize(1600, 1000)
            (FOLDER / "results.json").write_text(json.dumps(runpy.run_path(script)["main"]()))
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)
        os._exit(0)

    QTimer.singleShot(0, start)


def pause(milliseconds=20):
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def wait_until(condition, step_ms=20):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        pause(step_ms)


def text_of(label):
    return " ".join(QTextDocumentFragment.fromHtml(label.text()).toPlainText().split())


def assert_says(label, *phrases):
    assert all(phrase in text_of(label) for phrase in phrases), text_of(label)


def assert_readable(layer):
    """A layer whose connection has failed still draws, but has no extent."""
    layer.dataProvider().updateExtents()
    assert not layer.dataProvider().extent().isEmpty(), layer.name()


def rows(path, statement):
    """Read by another process: closing a file in this one would drop QGIS's locks on it."""
    code = "import json, sqlite3, sys; "
    code += "print(json.dumps(list(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]))))"
    return json.loads(subprocess.check_output(["python3", "-c", code, path, statement]))


class Desk:
    """A freshly started plugin, an empty project and an empty folder."""

    def __init__(self, name):
        self.iface, self.canvas = qgis.utils.iface, qgis.utils.iface.mapCanvas()
        self.folder = FOLDER / f"{name} é"
        self.folder.mkdir()
        QgsSettings().remove("crackgis")
        self.start_plugin()

    def start_plugin(self):
        assert qgis.utils.loadPlugin(PLUGIN)
        assert qgis.utils.startPlugin(PLUGIN)
        self.panel = qgis.utils.plugins[PLUGIN].panel
        self.panel.show()
        pause()
        self.finish(self.panel.setup)
        self.hear_from_engine()

    def stop_plugin(self):
        if PLUGIN in qgis.utils.plugins:
            assert qgis.utils.unloadPlugin(PLUGIN)
        pause()

    def restart_plugin(self):
        self.stop_plugin()
        self.start_plugin()

    def clear(self):
        self.stop_plugin()
        QgsProject.instance().clear()

    def copy(self, name):
        return Path(shutil.copy(FOLDER / "data" / name, self.folder))

    def add_raster(self, path):
        layer = self.iface.addRasterLayer(str(path), Path(path).stem)
        pause()
        self.panel.process.raster.setLayer(layer)
        return layer

    def tab(self, name):
        page = getattr(self.panel, name)
        self.panel.turn_to(page)
        pause()
        return page

    def open(self, path, **options):
        result = self.panel.workspace.open(path, **options)
        self.hear_from_engine()
        return result

    def hear_from_engine(self):
        """Wait for the status of the surveys in the project."""
        pause()
        self.finish(self.panel.workspace.monitor)

    def review(self, path):
        self.open(path)
        return self.tab("review")

    def click(self, button):
        assert button.isVisible() and button.isEnabled(), button.text()
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)

    def do(self, page, button):
        self.click(button)
        self.finish(page)

    def finish(self, page):
        wait_until(lambda: page.task is None)
        pause()

    def press(self, keys, widget=None):
        QTest.keyClicks(widget or self.canvas, keys)

    def click_map(self, point, button=Qt.MouseButton.LeftButton):
        pixel = self.canvas.getCoordinateTransform().transform(point)
        QTest.mouseClick(self.canvas.viewport(), button, pos=QPoint(round(pixel.x()), round(pixel.y())))

    def drawn_layers(self):
        return QgsProject.instance().layerTreeRoot().checkedLayers()
