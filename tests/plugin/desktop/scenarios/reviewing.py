import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager

from desk import assert_readable, assert_says, pause, rows, text_of, wait_until
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsPointXY, QgsProject, QgsRectangle, QgsRenderContext
from qgis.PyQt.QtCore import QCoreApplication, QEvent, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtTest import QTest

# A metre of the sample's verge, where there is no crack.
VERGE = [QgsPointXY(500197.0, 5400303.3), QgsPointXY(500198.0, 5400303.3)]


def statuses(path, count):
    return [status for (status,) in rows(path, f"SELECT status FROM review ORDER BY priority LIMIT {count}")]


def total_m(path):
    return rows(path, "SELECT sum(length_m) FROM branches")[0][0]


def undigested_lines(path):
    return rows(path, "SELECT count(*) FROM branches WHERE crack_id IS NULL")[0][0]


def draw(desk, points):
    workspace, crs = desk.panel.workspace, QgsCoordinateReferenceSystem("EPSG:32633")
    workspace.zoom_to(QgsRectangle(*points).buffered(0.2), crs, 1)
    desk.press("d")
    for point in points:
        desk.click_map(workspace.to_map(crs).transform(point))
    desk.click_map(desk.canvas.center(), Qt.MouseButton.RightButton)


@contextmanager
def locked(path):
    code = "import sqlite3, sys; held = sqlite3.connect(sys.argv[1]); held.execute('BEGIN IMMEDIATE'); "
    code += "print(flush=True); sys.stdin.read()"
    with subprocess.Popen(
        ["python3", "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        yield


def test_keys_answer_in_priority_order_and_are_saved_at_once(desk):
    path = desk.copy("2025.gpkg")
    page = desk.review(path)
    places = page.queue.places
    assert [place.review_id for place in places] == [
        review_id for (review_id,) in rows(path, "SELECT review_id FROM review ORDER BY priority")
    ]
    snapping = QgsProject.instance().snappingConfig().enabled()
    for key, place in zip("yns", places):
        box = place.outline.boundingBox()
        assert desk.canvas.extent().contains(box) and desk.canvas.center().distance(box.center()) < 0.01
        desk.press(key)
    assert statuses(path, 4) == ["accepted", "rejected", "open", "open"]
    assert_says(page.count, f"{len(places) - 2} of {len(places)} places left")
    assert QgsProject.instance().snappingConfig().enabled() == snapping
    assert_readable(page.survey.current.layer("branches"))

    desk.press("uu", page.yes_button)
    assert statuses(path, 2) == ["accepted", "open"]
    assert page.queue.current is places[1]


def test_keys_answer_only_when_meant(desk):
    path = desk.copy("2025.gpkg")
    page = desk.review(path)
    desk.press("sunny'; --", page.note)
    QTest.keyClick(page.note, Qt.Key.Key_Return)
    held = QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_Y, Qt.KeyboardModifier.NoModifier, "y", True)
    QCoreApplication.sendEvent(desk.canvas, held)
    desk.tab("process")
    desk.press("y")
    assert rows(path, "SELECT status, note FROM review WHERE status != 'open' OR note != ''") == [
        ["open", "sunny'; --"]
    ]


def test_skipped_places_come_back_and_the_queue_ends(desk):
    path = desk.copy("2025.gpkg")
    page = desk.review(path)
    desk.press("s" + "y" * (len(page.queue.places) - 1))
    assert page.queue.current is page.queue.places[0]
    desk.press("ny")
    assert_says(page.question, "Every place has an answer")
    assert statuses(path, 2) == ["rejected", "accepted"]

    item = page.places.item(1)
    page.places.scrollToItem(item)
    QTest.mouseClick(
        page.places.viewport(), Qt.MouseButton.LeftButton, pos=page.places.visualItemRect(item).center()
    )
    desk.press("n", page.places)
    assert statuses(path, 2) == ["rejected", "rejected"]


def test_a_drawn_crack_counts_after_update_with_the_layers_loaded(desk):
    path = desk.copy("2025.gpkg")
    page, before = desk.review(path), total_m(path)
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    pause()
    draw(desk, VERGE)
    assert undigested_lines(path) == 1
    desk.press("u")
    assert undigested_lines(path) == 0

    draw(desk, VERGE)
    wait_until(page.pending.isVisible)
    desk.click(page.update_button)
    desk.press("u")  # Too late: the update has the line.
    desk.finish(page)
    assert abs(total_m(path) - before - 1) < 0.02, total_m(path) - before
    assert_says(page.notice, f"{total_m(path):.1f} m")
    (branches,) = QgsProject.instance().mapLayersByName("Branches")
    assert abs(sum(branch["length_m"] for branch in branches.getFeatures()) - total_m(path)) < 1e-6
    assert not page.pending.isVisible()
    assert not page.undo_button.isEnabled()


def test_no_crack_removes_length_and_answers_during_an_update_are_kept(desk):
    path = desk.copy("2025.gpkg")
    page, before = desk.review(path), total_m(path)
    (branches,) = QgsProject.instance().mapLayersByName("Branches")
    inside = 0
    for place in page.queue.places[:-2]:
        inside += sum(
            (line.geometry().intersection(place.outline)).length() for line in branches.getFeatures()
        )
    desk.press("n" * (len(page.queue.places) - 2))
    desk.click(page.update_button)
    desk.press("y")
    desk.finish(page)
    assert inside > 0.1
    assert abs(before - total_m(path) - inside) < 0.02, (before - total_m(path), inside)
    assert statuses(path, len(page.queue.places))[-3:] == ["rejected", "accepted", "open"]
    wait_until(page.pending.isVisible)


def test_an_answer_during_an_update_is_saved_after_moving_to_another_survey(desk):
    other, path = desk.open(desk.copy("2024.gpkg")), desk.copy("2025.gpkg")
    page = desk.review(path)
    desk.click(page.update_button)
    desk.press("y")
    page.survey.choose(other)
    desk.finish(page)
    assert statuses(path, 2) == ["accepted", "open"]


def test_lines_thin_to_a_hairline_as_the_map_zooms_out(desk):
    branches = desk.open(desk.copy("2025.gpkg")).layer("branches")
    high = branches.renderer().categories()[2]
    line, widths_mm = high.symbol().symbolLayer(0), []
    for scale in (10, 1000):
        desk.canvas.zoomScale(scale)
        context = QgsRenderContext.fromMapSettings(desk.canvas.mapSettings())
        pixels = context.convertToPainterUnits(line.width(), line.widthUnit(), line.widthMapUnitScale())
        widths_mm.append(round(pixels / context.scaleFactor(), 2))
    assert (high.value(), widths_mm) == ("high", [0.7, 0.26])


def test_a_locked_survey_loses_nothing_even_over_a_restart(desk):
    path = desk.copy("2025.gpkg")
    page = desk.review(path)
    with locked(path):
        desk.press("yn")
        draw(desk, VERGE)
        assert_says(page.problem, "2025.gpkg is locked", "Nothing is lost")
        desk.do(page, page.update_button)
        assert_says(page.notice, "is locked")
        desk.restart_plugin()
        page = desk.tab("review")
        assert page.queue.current is page.queue.places[2]
        assert statuses(path, 2) == ["open", "open"]
    wait_until(lambda: not page.problem.isVisible())
    assert statuses(path, 3) == ["accepted", "rejected", "open"]
    assert undigested_lines(path) == 1


def test_a_read_only_survey_carries_on_in_a_copy(desk):
    path = desk.copy("2025.gpkg")
    # SQLite's own read-only mark, because permissions do not bind root.
    with path.open("r+b") as file:
        file.seek(18)
        file.write(b"\x03")
    page = desk.review(path)
    desk.press("ny")
    assert_says(page.problem, "2025.gpkg is read-only", "Nothing is lost")
    assert page.copy_button.isVisible()
    page.carry_on_in(desk.folder / "copy.gpkg")
    page.cancel()
    desk.finish(page)
    assert not (desk.folder / "copy.gpkg").exists()
    assert_says(page.problem, "Nothing is lost")

    page.carry_on_in(desk.folder / "copy.gpkg")
    assert page.task is not None
    desk.press("n")
    desk.finish(page)
    desk.hear_from_engine()
    desk.press("y")
    answers = ["rejected", "accepted", "rejected", "accepted", "open"]
    assert statuses(desk.folder / "copy.gpkg", 5) == answers, text_of(page.problem)
    assert statuses(path, 2) == ["open", "open"]


def test_a_survey_of_many_tiles_opens_before_they_are_all_added(desk):
    path, tiles = desk.copy("2025.gpkg"), [str(desk.folder / f"{number}.tif") for number in range(60)]
    gdal.Translate(tiles[0], str(desk.copy("road_2025.tif")), srcWin=[0, 0, 64, 64])
    for tile in tiles[1:]:
        shutil.copy(tiles[0], tile)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "UPDATE survey SET settings = json_set(settings, '$.inputs', json(?))", [json.dumps(tiles)]
        )
        database.execute("UPDATE survey SET settings = json_remove(settings, '$.input_folders')")
    workspace = desk.panel.workspace
    waiting = []
    workspace.monitor.changed.connect(lambda: waiting.append(len(workspace.imagery.waiting)))
    workspace.open(path)
    wait_until(lambda: waiting)
    assert waiting[0] > 0
    desk.open(path)
    wait_until(lambda: not workspace.imagery.waiting)
    drawn = [layer.source() for layer in desk.drawn_layers()]
    assert drawn[-60:] == tiles and len(set(drawn)) == len(drawn)


def test_edits_with_qgiss_own_tools_are_noticed(desk):
    path = desk.copy("2025.gpkg")
    page = desk.review(path)
    (layer,) = QgsProject.instance().mapLayersByName("Review")
    layer.startEditing()
    first = next(layer.getFeatures("priority = 1"))
    layer.changeAttributeValue(first.id(), layer.fields().indexOf("status"), "rejected")
    second = next(layer.getFeatures("priority = 2"))
    layer.changeAttributeValue(second.id(), layer.fields().indexOf("status"), "Open ")
    desk.do(page, page.update_button)
    assert_says(page.notice, "edits that are not saved")
    assert layer.commitChanges()
    wait_until(page.pending.isVisible)
    assert page.queue.current is page.queue.places[1]


def test_edits_and_updates_by_another_program_are_noticed(desk):
    path = desk.copy("2025.gpkg")
    page = desk.review(path)
    assert not page.pending.isVisible()
    subprocess.check_output(["ogrinfo", path, "-sql", "UPDATE review SET status = 'rejected'"])
    wait_until(page.pending.isVisible)
    subprocess.check_output(["crackgis", "update", path], env={"PATH": os.environ["PATH"]})
    wait_until(lambda: not page.pending.isVisible())


def test_no_answer_is_taken_before_the_surveys_imagery_is_known(desk):
    path, page = desk.copy("2025.gpkg"), desk.tab("review")
    desk.panel.workspace.open(path)
    desk.press("y")
    assert_says(page.question, "Finding the survey's imagery")
    desk.hear_from_engine()
    desk.press("n")
    assert statuses(path, 2) == ["rejected", "open"]


def test_defects_are_loaded_where_a_survey_has_them(desk):
    assert "defects" not in desk.open(desk.copy("2024.gpkg")).layers()
    path = desk.copy("2025.gpkg")
    subprocess.check_output(
        ["ogr2ogr", "-update", "-nln", "defects", path, desk.copy("2026.gpkg"), "patterns"]
    )
    assert desk.open(path).layers()["defects"] in desk.drawn_layers()


def test_each_survey_is_reviewed_on_its_own_imagery(desk):
    earlier = desk.open(desk.copy("2024.gpkg"))
    page = desk.review(desk.copy("2025.gpkg"))

    def top_raster():
        return next(layer.name() for layer in desk.drawn_layers() if layer.providerType() == "gdal")

    assert top_raster() == "road_2025"
    assert "Patterns" not in [layer.name() for layer in desk.drawn_layers()]
    desk.press("h")
    assert all(layer.providerType() == "gdal" for layer in desk.drawn_layers())
    page.survey.choose(earlier)
    assert top_raster() == "road_2024"
    assert not any("2025" in layer.source() for layer in desk.drawn_layers())

    # A run that ends in the background must not swap the survey under the inspector's fingers.
    desk.open(desk.copy("2026.gpkg"), show=False)
    assert (page.survey.current, top_raster()) == (earlier, "road_2024")
    desk.tab("report")
    assert "Patterns" in [layer.name() for layer in desk.drawn_layers()]


def test_a_saved_project_carries_on_and_a_removed_survey_ends_the_queue(desk):
    path, project = desk.copy("2025.gpkg"), QgsProject.instance()
    page = desk.review(path)
    desk.press("y")
    assert project.write(str(desk.folder / "project.qgz"))
    project.clear()
    pause()
    desk.press("n")
    assert page.queue is None
    assert project.read(str(desk.folder / "project.qgz"))
    desk.hear_from_engine()
    desk.press("n")
    assert statuses(path, 3) == ["accepted", "rejected", "open"]
