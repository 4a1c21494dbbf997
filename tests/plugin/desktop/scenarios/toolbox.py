import json

import processing
from desk import rows, wait_until
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsVectorLayer,
)


def test_the_provider_has_the_five_algorithms(desk):
    provider = QgsApplication.processingRegistry().providerById("crackgis")
    names = {algorithm.name() for algorithm in provider.algorithms()}
    assert names == {"process", "vectorize", "trend", "report", "export"}
    for algorithm in provider.algorithms():
        dialog = processing.createAlgorithmDialog(algorithm.id())
        assert algorithm.displayName() in dialog.windowTitle()
        dialog.deleteLater()


def test_process_takes_an_extent_roads_and_a_standard(desk):
    parameters = {
        "INPUT": str(desk.copy("road_2025.tif")),
        "BOUNDS": "500196,500199,5400300.5,5400302.5 [EPSG:32633]",
        "ROADS": str(desk.copy("centreline.geojson")),
        "ROAD_WIDTH": 6,
        "STANDARD": "ltpp",
        "OUTPUT": "TEMPORARY_OUTPUT",
    }
    # In the background, as the toolbox's dialog runs it.
    context, feedback, result = QgsProcessingContext(), QgsProcessingFeedback(), {}
    algorithm = QgsApplication.processingRegistry().algorithmById("crackgis:process")
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
    task.executed.connect(lambda succeeded, outputs: result.update(outputs, succeeded=succeeded))
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: result)
    assert result["succeeded"], feedback.textLog()
    assert abs(result["OBSERVED_M2"] - 6) < 0.1, result
    assert (
        json.loads(rows(result["OUTPUT"], "SELECT settings FROM survey")[0][0])["standard"]["name"] == "ltpp"
    )
    branches = QgsVectorLayer(result["BRANCHES"])
    assert abs(sum(branch["length_m"] for branch in branches.getFeatures()) - result["LENGTH_M"]) < 1e-6


def test_vectorize_measures_a_drawn_line_with_the_crs_given_in_qgis(desk):
    path = desk.folder / "mask.tif"
    mask = gdal.GetDriverByName("GTiff").Create(str(path), 1200, 100)
    mask.SetGeoTransform([680_000, 0.003, 0, 5_000_000, 0, -0.003])
    mask.WriteRaster(100, 50, 1000, 3, b"\x01" * 3000)
    del mask
    layer = desk.add_raster(path)
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32633"))
    result = processing.run("crackgis:vectorize", {"INPUT": layer, "OUTPUT": str(desk.folder / "line.gpkg")})
    assert result["CRACK_COUNT"] == 1
    assert abs(result["LENGTH_M"] - 3) < 0.03, result


def test_trend_report_and_export_chain(desk):
    surveys = [str(desk.copy(name)) for name in ("2024.gpkg", "2025.gpkg")]
    trend = processing.run("crackgis:trend", {"SURVEYS": surveys, "OUTPUT": str(desk.folder / "trend.gpkg")})
    assert 15 < trend["GROWTH_M_PER_YEAR"] < 27, trend
    report, layer = desk.folder / "trend.html", desk.folder / "trend.geojson"
    processing.run("crackgis:report", {"INPUT": trend["OUTPUT"], "OUTPUT": str(report)})
    assert "2024-05-14" in report.read_text(encoding="utf-8")
    processing.run("crackgis:export", {"INPUT": trend["OUTPUT"], "OUTPUT": str(layer)})
    assert [[len(json.loads(layer.read_bytes())["features"])]] == rows(
        trend["OUTPUT"], "SELECT count(*) FROM changes"
    )


def test_a_survey_on_the_map_is_not_overwritten(desk):
    path = desk.copy("2025.gpkg")
    desk.review(path)
    before, message = path.read_bytes(), ""
    try:
        processing.run("crackgis:process", {"INPUT": str(desk.copy("road_2025.tif")), "OUTPUT": str(path)})
    except QgsProcessingException as error:
        message = str(error)
    assert "is open in another program" in message, message
    assert path.read_bytes() == before


def test_a_reviewed_survey_is_not_overwritten(desk):
    path = desk.copy("2025.gpkg")
    desk.review(path)
    desk.press("y")
    try:
        processing.run("crackgis:process", {"INPUT": str(desk.copy("road_2025.tif")), "OUTPUT": str(path)})
    except QgsProcessingException as error:
        assert "never overwritten" in str(error), error
    assert rows(path, "SELECT count(*) FROM review WHERE status = 'accepted'") == [[1]]
