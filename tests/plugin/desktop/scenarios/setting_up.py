import os
from unittest import mock

from desk import FOLDER, assert_says, pause, text_of
from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtWidgets import QDockWidget


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_the_engine_on_the_path_is_found(desk):
    assert_says(desk.panel.setup.status, "Ready: crackgis 0.", str(FOLDER / "bin" / "crackgis"))
    assert desk.panel.process.isVisible()


def test_a_missing_engine_leads_to_set_up(desk):
    with mock.patch.dict(os.environ, PATH=str(desk.folder)):
        desk.restart_plugin()
        assert desk.panel.setup.isVisible()
        assert_says(desk.panel.setup.status, "is not installed")
        desk.add_raster(desk.copy("road_2025.tif"))
        page = desk.tab("process")
        desk.do(page, page.run_button)
    assert_says(page.notice, "is not installed", "Set-up tab")


def test_the_choices_arrive_with_the_engine(desk):
    from crackgis_qgis.core.locations import in_profile

    def standards():
        algorithm = QgsApplication.processingRegistry().algorithmById("crackgis:process")
        panel = desk.panel.process.standard
        return [panel.itemData(index) for index in range(panel.count())], algorithm.parameterDefinition(
            "STANDARD"
        ).options()

    in_profile("choices.json").unlink()
    with mock.patch.dict(os.environ, PATH=str(desk.folder)):
        desk.restart_plugin()
    assert standards() == ([], [])
    desk.panel.setup.use(FOLDER / "bin" / "crackgis")
    desk.finish(desk.panel.setup)
    assert standards() == (["astm-d6433", "ltpp", "astm-d5340"],) * 2


def test_an_engine_of_another_version_is_refused(desk):
    page = desk.tab("setup")
    page.use(script(desk.folder / "crackgis", "echo crackgis 99.0.0"))
    desk.finish(page)
    assert_says(page.notice, "is crackgis 99.0.0, and this plugin needs 0.")
    page.use(script(desk.folder / "crackgis", "exit 1"))
    desk.finish(page)
    assert_says(page.notice, "is not a working crackgis engine")


def test_an_install_that_cannot_fetch_says_so_and_leaves_the_engine_alone(desk):
    page = desk.tab("setup")
    with mock.patch.dict(os.environ, PIP_NO_INDEX="1", PIP_FIND_LINKS="", PIP_CONFIG_FILE=os.devnull):
        desk.do(page, page.install_button)
    assert_says(page.notice, "Installing the engine failed.", "hatchling")
    desk.restart_plugin()
    assert_says(desk.panel.setup.status, str(FOLDER / "bin" / "crackgis"))


def test_a_crash_is_one_plain_line(desk):
    body = '[ "$1" = process ] || exec ' + str(FOLDER / "bin" / "crackgis") + ' "$@"\n'
    body += 'printf "Traceback (most recent call last):\\n  File x\\nValueError: <b>odd\\n" >&2; exit 1'
    desk.panel.setup.use(script(desk.folder / "crackgis", body))
    desk.finish(desk.panel.setup)
    desk.add_raster(desk.copy("road_2025.tif"))
    page = desk.tab("process")
    desk.do(page, page.run_button)
    assert text_of(page.notice) == "The engine failed (ValueError: <b>odd). The log has the details."


def test_unloading_takes_everything_away(desk):
    window = desk.iface.mainWindow()

    def traces():
        return (
            [dock for dock in window.findChildren(QDockWidget) if "crackgis" in dock.objectName()],
            [action for action in desk.iface.rasterMenu().actions() if "crackgis" in action.text()],
            [item for item in desk.canvas.scene().items() if "crackgis" in type(item).__module__],
            QgsApplication.processingRegistry().providerById("crackgis"),
        )

    path = desk.copy("2025.gpkg")
    desk.review(path)
    desk.press("d")
    assert all(traces()), traces()
    desk.stop_plugin()
    assert not any(traces()), traces()
    assert "crackgis" not in type(desk.canvas.mapTool()).__module__

    # Nothing is still listening.
    desk.press("y")
    layer = QgsProject.instance().mapLayersByName("Branches")[0]
    layer.startEditing()
    layer.deleteFeature(1)
    assert layer.commitChanges()
    QgsProject.instance().clear()
    pause()
