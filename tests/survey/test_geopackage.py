import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas as gpd
import networkx as nx
import numpy as np
import pyogrio
import pytest
import shapely

import crackgis
from crackgis.store.geopackage import REAL, Layer, write_layers
from tests.scenes import CRS, drawn, ray, write_raster

LAYERS = {
    "cracks": "MultiLineString",
    "branches": "LineString",
    "nodes": "Point",
    "review": "Polygon",
    "patterns": "Polygon",
    "sections": "MultiPolygon",
    "footprint": "MultiPolygon",
    "survey": None,
}


@pytest.fixture(scope="module")
def empty_survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("empty")
    pavement = np.random.default_rng(0).normal(130, 6, (300, 300, 3)).astype(np.uint8)
    return crackgis.process(write_raster(folder / "clean.tif", pavement), folder / "clean.gpkg").path


def test_a_survey_without_cracks_has_the_same_typed_layers(sample_survey, empty_survey, cli):
    assert dict(pyogrio.list_layers(empty_survey)).items() >= LAYERS.items()
    for name in LAYERS:
        empty, full = (pyogrio.read_info(path, layer=name) for path in (empty_survey, sample_survey))
        assert (list(empty["fields"]), list(empty["dtypes"])) == (list(full["fields"]), list(full["dtypes"]))
    summary = cli.json("info", empty_survey)
    assert (summary["crack_count"], summary["length_m"], summary["review_count"]) == (0, 0, 0)


def test_gdals_validator_passes_it(sample_survey, empty_survey, qgis_python):
    for path in (sample_survey, empty_survey):
        assert (
            qgis_python(
                "-m", "osgeo_utils.samples.validate_gpkg", "-k", "--extra", "--warning-as-error", path
            )
            == ""
        )


def test_qgis_opens_it_styled(sample_survey, qgis_python):
    script = Path(__file__).with_name("qgis_styles.py")
    layers = json.loads(qgis_python(script, sample_survey, "cracks", "branches", "review"))
    assert layers["cracks"] == {
        "features": len(crackgis.open_survey(sample_survey).cracks),
        "colours": ["#ff3b30"],
    }
    assert layers["branches"]["colours"][:3] == ["#ffd60a", "#ff8c00", "#ff1f3d"]
    assert layers["review"]["colours"][0] == "#e040fb"


def test_the_layers_and_the_graph_tell_one_story(sample_survey):
    survey = crackgis.open_survey(sample_survey)
    graph, nodes = survey.graph(), survey.nodes.set_index("node_id")

    assert nx.number_connected_components(graph) == len(survey.cracks)
    assert dict(graph.degree) == nodes["degree"].to_dict()
    assert graph.size("length_m") == pytest.approx(survey.cracks["length_m"].sum())
    for position, field in ((0, "from_node"), (-1, "to_node")):
        ends = shapely.get_point(survey.branches.geometry.to_numpy(), position)
        assert shapely.equals(ends, nodes.geometry[survey.branches[field]].to_numpy()).all()
    assert survey.review["priority"].tolist() == list(range(1, len(survey.review) + 1))
    assert survey.review.is_valid.all()


def test_evidence_lies_under_the_cracks(sample_survey):
    survey = crackgis.open_survey(sample_survey)
    middle = survey.branches.geometry[survey.branches["length_m"].idxmax()].interpolate(0.5, normalized=True)
    column, row = None, None
    for tile in survey.evidence(middle.bounds):
        column, row = ~tile.transform @ (middle.x, middle.y)
        faint, appearance = tile.faint(), tile.appearance()
    assert faint[int(row // 4), int(column // 4)] > 64
    assert (faint == 0).mean() > 0.5
    assert appearance.shape == (-(-faint.shape[0] // 4), -(-faint.shape[1] // 4), 4)


def test_a_newer_format_is_refused(sample_survey, tmp_path, cli):
    path = shutil.copy(sample_survey, tmp_path / "future.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE survey SET format_version = 99")
    assert "newer crackgis" in cli.error("info", path)


def test_a_survey_keeps_its_id_when_its_raster_is_copied(tmp_path):
    def survey_id(name, length):
        mask = write_raster(tmp_path / f"{name}.tif", drawn([ray((20, 50), 0, 0, length)], (100, 200)))
        return crackgis.vectorize(mask, tmp_path / f"{name} #1 100%.gpkg").run.settings["survey_id"]

    assert survey_id("first", 100) == survey_id("copy", 100) != survey_id("other", 120)


@pytest.mark.parametrize("share", [0.05, 0.5, 0.8, 0.85, 0.9, 0.95, 0.999])
@pytest.mark.parametrize("count", [0, 3000])
def test_a_full_disk_is_a_short_error_and_never_a_lesser_file(tmp_path, count, share):
    resource = pytest.importorskip("resource")
    lines = shapely.linestrings(np.random.default_rng(0).random((count, 5, 2)))
    frames = {Layer("lines", "LineString", {"x": REAL}, ""): gpd.GeoDataFrame(geometry=lines, crs=CRS)}
    write_layers(tmp_path / "whole.gpkg", frames)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = int((tmp_path / "whole.gpkg").stat().st_size * share)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=r"^.{,80}$"):
            write_layers(tmp_path / "cut.gpkg", frames)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
