import csv
import shutil
import sqlite3
import subprocess
from contextlib import closing
from unittest import mock

from desk import FOLDER, assert_readable, assert_says, rows, text_of
from qgis.core import QgsProject, QgsRectangle, QgsRenderContext
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QFileDialog, QInputDialog


def saving_as(path):
    return mock.patch.object(QFileDialog, "getSaveFileName", return_value=(str(path), ""))


def drawn_dates(layer):
    renderer, context, dates = layer.renderer().clone(), QgsRenderContext(), set()
    context.expressionContext().setFields(layer.fields())
    renderer.startRender(context, layer.fields())
    for feature in layer.getFeatures():
        context.expressionContext().setFeature(feature)
        if renderer.willRenderFeature(feature, context):
            dates.add(feature["to_date"])
    renderer.stopRender(context)
    return dates


def test_compare_shows_the_change_map_and_a_cracks_history(desk):
    page = desk.tab("compare")
    desk.open(desk.copy("2024.gpkg"))
    desk.do(page, page.compare_button)
    assert_says(page.notice, "at least two")
    for name in ("2025.gpkg", "2026.gpkg"):
        desk.open(desk.copy(name))
    desk.do(page, page.compare_button)
    assert_says(page.notice, "2025-05-14 to 2026-05-14")

    path = desk.folder / "changes.gpkg"
    (changes,) = QgsProject.instance().mapLayersByName("Changes")
    assert changes in desk.drawn_layers()
    assert_readable(changes)
    assert not any(layer.name() == "Branches" for layer in desk.drawn_layers())
    assert drawn_dates(changes) == {"2026-05-14"}
    page.period.choose("2025-05-14")
    assert drawn_dates(changes) == {"2025-05-14"}

    grown = changes.getFeatures("status = 'grown' AND to_date = '2025-05-14'")
    grown = max(grown, key=lambda stretch: stretch["length_m"])
    middle = grown.geometry().interpolate(grown["length_m"] / 2).asPoint()
    desk.panel.workspace.zoom_to(QgsRectangle(middle, middle).buffered(0.5), changes.crs(), 1)
    desk.click_map(middle)
    history = rows(
        path, f"SELECT date, length_m FROM history WHERE track_id = {grown['track_id']} ORDER BY date"
    )
    assert len(history) >= 2
    assert [[str(date), length] for date, length in page.lengths.values.items()] == history
    assert_says(page.track, f"Crack {grown['track_id']}", "growing")
    picture = page.lengths.grab().toImage()
    pixels = (picture.pixelColor(x, y) for x in range(picture.width()) for y in range(picture.height()))
    assert sum(pixel.name() == "#ff8c00" for pixel in pixels) > 50

    page = desk.tab("report")
    with saving_as(desk.folder / "changes.html"), mock.patch.object(QDesktopServices, "openUrl"):
        desk.do(page, page.report_button)
    assert "Photograph of 2026-05-14" in (desk.folder / "changes.html").read_text(encoding="utf-8")


def test_a_survey_without_a_date_is_given_one(desk):
    path = desk.copy("2025.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE survey SET date = NULL")
    page = desk.tab("compare")
    for survey in (desk.copy("2024.gpkg"), path):
        desk.open(survey)
    desk.do(page, page.compare_button)
    assert_says(page.notice, "2025.gpkg has no date", "Set date")
    page.surveys.setCurrentRow(1)
    with mock.patch.object(QInputDialog, "getText", return_value=("2025-06-01", True)):
        desk.do(page, page.date_button)
    assert page.surveys.item(1).text() == "2025.gpkg (2025-06-01)"


def test_the_report_and_exports_include_the_latest_answers(desk):
    path = desk.copy("2025.gpkg")
    ((before,),) = rows(path, "SELECT sum(length_m) FROM branches")
    desk.press("n" * len(desk.review(path).queue.places))
    page = desk.tab("report")
    with saving_as(desk.folder / "report"), mock.patch.object(QDesktopServices, "openUrl") as browser:
        desk.do(page, page.report_button)
    assert browser.called, text_of(page.notice)
    assert browser.call_args.args[0].toLocalFile() == str(desk.folder / "report.html")
    ((after,),) = rows(path, "SELECT sum(length_m) FROM branches")
    assert after < before - 0.1
    assert f"{after:.1f}" in (desk.folder / "report.html").read_text(encoding="utf-8")

    page.format.choose(".csv")
    with saving_as(desk.folder / "sections.csv"):
        desk.do(page, page.export_button)
    with (desk.folder / "sections.csv").open(encoding="utf-8-sig") as file:
        assert abs(sum(float(row["length_m"]) for row in csv.DictReader(file)) - after) < 0.01


def test_an_edit_made_elsewhere_is_applied_before_an_export(desk):
    path = desk.copy("2025.gpkg")
    desk.open(path)
    ((before,),) = rows(path, "SELECT sum(length_m) FROM branches")
    subprocess.check_output(["ogrinfo", path, "-sql", "UPDATE review SET status = 'rejected'"])
    page = desk.tab("report")
    page.format.choose(".csv")
    with saving_as(desk.folder / "sections.csv"):
        desk.do(page, page.export_button)
    assert_says(page.notice, "CSV holds one layer. For another, export a format that holds several.")
    with (desk.folder / "sections.csv").open(encoding="utf-8-sig") as file:
        assert sum(float(row["length_m"]) for row in csv.DictReader(file)) < before - 0.1


def test_a_moved_orthomosaic_is_found_in_the_project_but_never_another_flights(desk):
    def move(name, to):
        path = desk.copy(name)
        with closing(sqlite3.connect(path)) as database, database:
            statement = "UPDATE survey SET settings = json_set(settings, '$.inputs', json_array(?))"
            database.execute(statement, [str(to)])
            database.execute("UPDATE survey SET settings = json_remove(settings, '$.input_folders')")
        return desk.open(path)

    orthomosaics = desk.panel.workspace.orthomosaics
    (desk.folder / "elsewhere").mkdir()
    ortho = shutil.copy(FOLDER / "data" / "road_2025.tif", desk.folder / "elsewhere" / "odm_orthophoto.tif")
    survey = move("2025.gpkg", desk.folder / "gone" / ortho.name)
    assert orthomosaics.for_engine(survey) == []
    layer = desk.add_raster(ortho)
    assert orthomosaics.layers_of(survey) == [layer]
    page = desk.tab("report")
    with saving_as(desk.folder / "report.html"), mock.patch.object(QDesktopServices, "openUrl"):
        desk.do(page, page.report_button)
    assert "Photograph of crack 1" in (desk.folder / "report.html").read_text(encoding="utf-8")

    assert orthomosaics.layers_of(move("2024.gpkg", ortho)) == [layer]
    assert (orthomosaics.layers_of(survey), orthomosaics.for_engine(survey)) == ([], [])


def test_teach_offers_a_model_that_the_next_run_uses(desk):
    path = desk.copy("2025.gpkg")
    page = desk.tab("teach")
    desk.press("y" * len(desk.review(path).queue.places))
    desk.tab("teach").minutes.setValue(0.1)
    desk.do(page, page.teach_button)
    assert_says(page.notice, "2025_model.safetensors", "that it did not learn from", "Old", "New")
    desk.click(page.use_button)

    page = desk.panel.process
    page.area.choose("view")
    page.out.setFilePath(str(desk.folder / "again"))
    desk.do(page, page.run_button)
    assert rows(desk.folder / "again.gpkg", "SELECT model FROM survey") == [["2025_model.safetensors"]]
