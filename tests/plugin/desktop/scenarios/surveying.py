import os
import subprocess
from unittest import mock

from desk import assert_says, pause, rows, text_of, wait_until
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsGeometry,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QVariant

# Two metres by three of the sample, over its alligator cracking.
BOX = QgsRectangle(500196, 5400300.5, 500199, 5400302.5)


def polygons(name, *boxes):
    layer = QgsVectorLayer("Polygon?crs=EPSG:32633&field=fid:string&field=section_id:string", name, "memory")
    for number, box in enumerate(boxes):
        feature = QgsFeature(layer.fields())
        feature.setGeometry(QgsGeometry.fromRect(box))
        feature.setAttributes(["not a number", f"{name} {number}"])
        layer.dataProvider().addFeature(feature)
    return QgsProject.instance().addMapLayer(layer)


def choose_layer(combo, layer):
    combo.setLayer(layer)
    combo.activated.emit(combo.currentIndex())


def long_road(desk):
    """The sample a hundred times over, so that a run is still going when it is stopped."""
    source, tiles = str(desk.copy("road_2025.tif")), []
    for number in range(100):
        left = 500_000 + 11.4 * number
        tiles.append(str(desk.folder / f"{number}.vrt"))
        gdal.Translate(tiles[-1], source, outputBounds=[left, 5_400_307.08, left + 11.4, 5_400_300])
    gdal.BuildVRT(str(desk.folder / "long.vrt"), tiles)
    return desk.folder / "long.vrt"


def processes_naming(text):
    return [
        line for line in subprocess.check_output(["ps", "-eww", "-o", "args"]).splitlines() if text in line
    ]


def start_long_run(desk):
    desk.add_raster(long_road(desk))
    page = desk.tab("process")
    desk.click(page.run_button)
    wait_until(lambda: "left" in page.stage.text() or page.task is None)
    assert page.task is not None, page.notice.text()
    assert processes_naming(bytes(desk.folder))
    return page


def test_the_whole_raster_loads_as_a_styled_group(desk):
    raster = desk.add_raster(desk.copy("road_2025.tif"))
    page = desk.tab("process")
    # As conda's and Windows's QGIS leave them, only worse.
    leaks = dict.fromkeys(
        ["PYTHONHOME", "PYTHONPATH", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA"], str(desk.folder)
    )
    with mock.patch.dict(os.environ, leaks):
        desk.do(page, page.run_button)

    assert_says(page.notice, "road_2025_cracks.gpkg", "2025-05-14")
    ((length_m, count),) = rows(
        desk.folder / "road_2025_cracks.gpkg", "SELECT sum(length_m), count(*) FROM branches"
    )
    assert 0.85 < length_m / 78.2 < 1.15, length_m
    assert_says(page.notice, f"{length_m:.1f} m", "Set “Roads”.")
    assert "--" not in text_of(page.notice)
    group = QgsProject.instance().layerTreeRoot().findGroup("road_2025_cracks")
    layers = {node.name(): node.layer() for node in group.findLayers()}
    assert layers["Branches"].featureCount() == count
    assert layers["Branches"].renderer().classAttribute() == "severity"
    assert desk.drawn_layers()[-1] is raster
    assert page.out.filePath().endswith("road_2025_cracks_2.gpkg")
    desk.click(page.review_button)
    assert desk.panel.review.isVisible()


def test_the_map_view_in_another_crs(desk):
    raster = desk.add_raster(desk.copy("road_2025.tif"))
    QgsProject.instance().setCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    pause()
    desk.panel.workspace.zoom_to(BOX, raster.crs(), 1)
    seen = desk.panel.workspace.from_map(raster.crs()).transformBoundingBox(desk.canvas.extent())
    page = desk.tab("process")
    page.area.choose("view")
    page.date.setText("2020-01-02")
    desk.do(page, page.run_button)
    ((area_m2, date),) = rows(
        desk.folder / "road_2025_cracks.gpkg", "SELECT area_m2, date FROM footprint, survey"
    )
    assert abs(area_m2 / seen.intersect(raster.extent()).area() - 1) < 0.02, area_m2
    assert date == "2020-01-02"


def test_selected_polygons_roads_and_sections_are_used_and_remembered(desk):
    desk.add_raster(desk.copy("road_2025.tif"))
    pavement = polygons("pavement", BOX, QgsRectangle(500202, 5400298, 500204, 5400300))
    sections = polygons("unit", BOX)
    roads = desk.iface.addVectorLayer(str(desk.copy("centreline.geojson")), "roads", "ogr")
    page = desk.tab("process")
    assert page.sections.currentLayer() is None
    page.area.choose("polygons")
    page.standard.choose("ltpp")
    page.selected_only.setChecked(True)
    for combo, layer in ((page.polygons, pavement), (page.roads, roads), (page.sections, sections)):
        choose_layer(combo, layer)
    desk.do(page, page.run_button)
    assert_says(page.notice, "no features to use in pavement")

    pavement.selectByIds([1])
    desk.do(page, page.run_button)
    path = desk.folder / "road_2025_cracks.gpkg"
    assert rows(path, "SELECT section_id, round(observed_m2, 1) FROM sections") == [["unit 0", 6.0]]
    assert rows(path, "SELECT round(area_m2, 1) FROM footprint") == [[6.0]]
    assert rows(path, "SELECT count(*) FROM branches WHERE distress = 'linear'") == [[0]]
    assert_says(page.notice, "FHWA LTPP")

    desk.restart_plugin()
    page = desk.panel.process
    assert (page.area.currentData(), page.standard.currentData()) == ("polygons", "ltpp")
    assert [box.currentLayer() for box in (page.polygons, page.roads, page.sections)] == [
        pavement,
        roads,
        sections,
    ]


def test_only_a_layer_that_differs_from_its_geopackage_is_copied(desk):
    from crackgis_qgis.core.inputs import Features, vector_input

    path = desk.folder / "project.gpkg"
    gdal.VectorTranslate(str(path), str(desk.copy("centreline.geojson")), layerName="main roads")
    address = f"{path}|layername=main roads"
    for change in (
        lambda layer: layer.setSubsetString("fid > 0"),
        lambda layer: layer.startEditing() and layer.deleteFeature(1),
        lambda layer: layer.setCrs(QgsCoordinateReferenceSystem("EPSG:25833")),
        lambda layer: layer.addExpressionField("6", QgsField("width", QVariant.Int)),
    ):
        layer = QgsVectorLayer(address)
        assert vector_input(layer) == address
        change(layer)
        assert isinstance(vector_input(layer), Features)

    desk.add_raster(desk.copy("road_2025.tif"))
    page = desk.tab("process")
    choose_layer(page.roads, QgsProject.instance().addMapLayer(QgsVectorLayer(address, "roads")))
    with mock.patch.object(Features, "write", side_effect=AssertionError):
        desk.do(page, page.run_button)
    assert rows(desk.folder / "road_2025_cracks.gpkg", "SELECT count(*) FROM roads") == [[1]]


def test_an_error_names_the_panels_control(desk):
    desk.add_raster(desk.copy("road_2025.tif"))
    page = desk.tab("process")
    page.date.setText("--roads")
    desk.do(page, page.run_button)
    assert_says(page.notice, "'--roads' is not a date.", "Check “Flown on”.")
    page.date.clear()
    choose_layer(page.sections, polygons("far", QgsRectangle(400000, 5400000, 400005, 5400005)))
    desk.do(page, page.run_button)
    assert_says(page.notice, "Check “Sections”.")


def test_cancel_ends_the_engine_and_the_run_can_carry_on(desk):
    page = start_long_run(desk)
    # The engine saves its work with the first block to finish after each quarter of a second.
    pause(300)
    percent = page.bar.value()
    wait_until(lambda: page.bar.value() > percent)
    desk.do(page, page.cancel_button)
    assert_says(page.notice, "Cancelled")
    assert not processes_naming(bytes(desk.folder))
    assert not list(desk.folder.glob("*.gpkg"))

    shares = []
    desk.click(page.run_button)
    page.task.advanced.connect(lambda stage, share, seconds_left: shares.append(share))
    wait_until(lambda: any(share is not None for share in shares))
    assert next(share for share in shares if share is not None) > 0, "It began again from nothing."


def test_unloading_ends_the_engine(desk):
    start_long_run(desk)
    desk.stop_plugin()
    assert not processes_naming(bytes(desk.folder))


def test_cancel_ends_grandchildren_that_ignore_it(desk):
    from crackgis_qgis.core.child import Watcher, run_child
    from crackgis_qgis.core.errors import Cancelled

    started = desk.folder / "started"
    watcher = mock.Mock(Watcher, is_cancelled=started.exists)
    grandchild = 'trap "" INT TERM; touch "$0"; while sleep 1; do :; done'
    try:
        run_child(["sh", "-c", f"sh -c '{grandchild}' \"$0\" & wait", started], watcher)
    except Cancelled:
        wait_until(lambda: not processes_naming(bytes(started)))
    else:
        raise AssertionError("It ended by itself.")


def test_a_web_layer_is_refused(desk):
    # Tiles from an empty folder: the provider is the web's, and no server is asked.
    tiles = QgsRasterLayer(f"type=xyz&url={desk.folder.as_uri()}/{{z}}/{{x}}/{{y}}.png", "Tiles", "wms")
    QgsProject.instance().addMapLayer(tiles)
    page = desk.tab("process")
    desk.do(page, page.run_button)
    assert_says(page.notice, "Tiles is a web or database layer", "GeoTIFF")


def test_a_failed_run_gives_the_engines_reason(desk):
    coarse = desk.folder / "coarse.tif"
    gdal.Translate(str(coarse), str(desk.copy("road_2025.tif")), xRes=0.1, yRes=0.1)
    desk.add_raster(coarse)
    page = desk.tab("process")
    desk.do(page, page.run_button)
    assert_says(page.notice, "coarse.tif", "100", "mm")

    taken = desk.copy("2025.gpkg")
    page.out.setFilePath(str(taken))
    desk.do(page, page.run_button)
    assert_says(page.notice, "2025.gpkg already exists. Choose another name.")
