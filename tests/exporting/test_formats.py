"""Each format, read back by a library that had no part in writing it."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pyarrow.parquet
import pyproj
import pytest
import shapefile
import shapely
from pytest import approx

import crackgis
from crackgis.exporting.tables import LAYERS
from crackgis.store import survey_schema as schema
from crackgis.store import trend_schema
from crackgis.store.short_names import abbreviated, short_names
from crackgis.store.units import Units
from tests.condition.drawing import line, surveyed
from tests.reporting.results import NAMES, total
from tests.scenes import ORIGIN

GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
SUFFIXES = ["csv", "xlsx", "geojson", "shp", "gdb", "parquet", "graphml", "xml"]


def read(path, layer=None):
    """The rows of an export, as dictionaries."""
    match path.suffix:
        case ".csv":
            with path.open(encoding="utf-8-sig", newline="") as file:
                return list(csv.DictReader(file))
        case ".xlsx":
            heading, *rows = openpyxl.load_workbook(path)[layer].values
            return [dict(zip(heading, row, strict=True)) for row in rows]
        case ".geojson":
            return [feature["properties"] for feature in json.loads(path.read_bytes())["features"]]
        case ".shp":
            with shapefile.Reader(path) as reader:
                return [record.as_dict() for record in reader.records()]
        case ".parquet":
            return pyarrow.parquet.read_table(path).to_pylist()


def graph_items(path, kind):
    root = ElementTree.parse(path).getroot()
    names = {key.get("id"): key.get("attr.name") for key in root.iter(f"{GRAPHML}key")}
    return [
        item.attrib | {names[data.get("key")]: data.text for data in item}
        for item in root.iter(GRAPHML + kind)
    ]


def summed(rows, field):
    return sum(float(row[field]) for row in rows)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "geojson", "shp", "parquet"])
@pytest.mark.parametrize(("result", "layer"), [("road_survey", "branches"), ("road_trend", "changes")])
def test_lines_keep_their_count_and_length(request, tmp_path, result, layer, suffix):
    source, out = request.getfixturevalue(result), tmp_path / f"out.{suffix}"
    crackgis.export(source, out, layer=layer)
    rows = read(out, layer)
    assert len(rows) == total(source, layer, 1) > 100
    assert summed(rows, "length_m") == approx(total(source, layer, "length_m"))


@pytest.mark.parametrize(("result", "layer"), [("road_survey", "branches"), ("road_trend", "changes")])
def test_geodatabase_opens_in_the_gdal_of_qgis(request, qgis_python, tmp_path, result, layer):
    source = request.getfixturevalue(result)
    done = crackgis.export(source, tmp_path / "out.gdb")
    script = """
import json, sys
from osgeo import ogr
database = ogr.Open(sys.argv[1])
lines = database.GetLayerByName(sys.argv[2])
print(json.dumps([
    {layer.GetName(): layer.GetFeatureCount() for layer in database},
    sum(line["length_m"] for line in lines),
    sum(line.geometry().Length() for line in lines),
    lines.schema[0].GetTypeName(),
]))"""
    counts, length, drawn, id_type = json.loads(qgis_python("-c", script, tmp_path / "out.gdb", layer))
    assert counts == done.layers
    assert length == approx(total(source, layer, "length_m"))
    assert drawn == approx(length, rel=0.01)
    assert id_type == "Integer"


def test_command_writes_sections_and_names_the_other_layers(cli, road_survey, tmp_path):
    done = cli.json("export", road_survey, "--out", tmp_path / "out.csv")
    assert (done["format"], list(done["layers"])) == ("CSV", ["sections"])
    assert "--layer" in done["notes"][0]
    assert summed(read(tmp_path / "out.csv"), "length_m") == approx(
        total(road_survey, "branches", "length_m")
    )


def test_quantities_add_up_to_the_survey(road_survey, tmp_path):
    crackgis.export(road_survey, tmp_path / "out.xlsx", units="us")
    rows = read(tmp_path / "out.xlsx", "quantities")
    areas, lengths = (
        summed([row for row in rows if row["unit"] == unit], "quantity") for unit in ("ft2", "ft")
    )
    assert areas == approx(total(road_survey, "patterns", "area_m2") * 10.76391, rel=1e-4)
    single = "length_m * (distress IN ('longitudinal', 'transverse', 'linear'))"
    assert lengths == approx(total(road_survey, "branches", single) * 3.28084, rel=1e-4)


def test_us_units_convert_and_rename_every_measure(drawn_survey, tmp_path):
    crackgis.export(drawn_survey, tmp_path / "out.xlsx", units="us")
    section, branch = (read(tmp_path / "out.xlsx", layer)[0] for layer in ("sections", "branches"))
    assert section["observed_ft2"] == approx(64.58, rel=1e-3)
    assert section["crack_density_ft_ft2"] == approx(section["length_ft"] / section["observed_ft2"])
    assert branch["length_ft"] == approx(4.92, rel=0.02)
    assert branch["width_mean_in"] == approx(15 / 25.4, rel=0.05)
    assert not [name for name in section | branch if name.endswith(("_m", "_mm", "_m2"))]


def test_geojson_is_wgs84_to_a_millimetre(drawn_survey, tmp_path):
    crackgis.export(drawn_survey, tmp_path / "out.geojson")
    collection = json.loads((tmp_path / "out.geojson").read_bytes())
    assert "crs" not in collection
    to_utm = pyproj.Transformer.from_crs(4326, 32633, always_xy=True).transform
    start = to_utm(*collection["features"][0]["geometry"]["coordinates"][0])
    assert start == approx(crackgis.open_survey(drawn_survey).branches.geometry[0].coords[0], abs=0.001)


def test_dst_crs_moves_geometry_and_leaves_measures(drawn_survey, tmp_path):
    crackgis.export(drawn_survey, tmp_path / "out.parquet", dst_crs="EPSG:3857")
    column = json.loads(pyarrow.parquet.read_metadata(tmp_path / "out.parquet").metadata[b"geo"])["columns"]
    assert column["geometry"]["crs"]["id"]["code"] == 3857
    row = read(tmp_path / "out.parquet")[0]
    # Web Mercator stretches by the secant of the latitude, which is 45.1° here.
    assert shapely.from_wkb(row["geometry"]).length == approx(row["length_m"] * 1.415, rel=0.01)


def test_spreadsheets_locate_each_row(drawn_survey, tmp_path):
    crackgis.export(drawn_survey, tmp_path / "out.csv")
    first = read(tmp_path / "out.csv")[0]
    assert (float(first["x"]), float(first["y"])) == approx((ORIGIN[0] + 1, ORIGIN[1] - 1.5), abs=0.01)


def test_graphml_is_the_crack_graph(road_survey, tmp_path):
    crackgis.export(road_survey, tmp_path / "out.graphml")
    nodes, edges = (graph_items(tmp_path / "out.graphml", kind) for kind in ("node", "edge"))
    assert summed(edges, "length_m") == approx(total(road_survey, "branches", "length_m"))
    ends = [edge[end] for edge in edges for end in ("source", "target")]
    assert {node["id"]: ends.count(node["id"]) for node in nodes} == {
        node["id"]: int(node["degree"]) for node in nodes
    }


def test_graphml_of_a_trend_is_its_lineage(road_trend, tmp_path):
    crackgis.export(road_trend, tmp_path / "out.graphml")
    nodes, edges = (graph_items(tmp_path / "out.graphml", kind) for kind in ("node", "edge"))
    assert summed(nodes, "length_m") == approx(total(road_trend, "history", "length_m"))
    relations = [edge["relation"] for edge in edges]
    assert relations.count("continues") == len(nodes) - total(road_trend, "tracks", 1)
    assert relations.count("merges") == total(road_trend, "tracks", "merged_into NOT NULL")
    assert all(edge["source"][-10:] <= edge["target"][-10:] for edge in edges)


@pytest.mark.parametrize("suffix", ["xlsx", "geojson", "shp", "parquet"])
def test_names_come_back_as_typed(drawn_survey, tmp_path, suffix):
    crackgis.export(drawn_survey, tmp_path / f"out.{suffix}", layer="sections")
    assert [row["section_id"] for row in read(tmp_path / f"out.{suffix}", "sections")] == NAMES


def test_no_name_becomes_a_formula(drawn_survey, tmp_path):
    crackgis.export(drawn_survey, tmp_path / "out.xlsx")
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "out.xlsx")["sections"]["A"]} == {
        "s"
    }
    crackgis.export(drawn_survey, tmp_path / "out.csv")
    assert [row["section_id"] for row in read(tmp_path / "out.csv")] == ["'=1+1", *NAMES[1:-1], "'@SUM(A1)"]
    assert '\n"007",' in (tmp_path / "out.csv").read_text("utf-8")


def test_no_local_path_leaves(drawn_survey, tmp_path):
    folder = drawn_survey.parent.name
    older = shutil.copy(drawn_survey, tmp_path)  # The first release stored whole paths.
    with closing(sqlite3.connect(older)) as database, database:
        whole_path = str(drawn_survey.with_name("mask.tif"))
        database.execute("UPDATE survey SET settings = json_set(settings, '$.inputs[0]', ?)", [whole_path])
        assert folder in database.execute("SELECT settings FROM survey").fetchone()[0]
    crackgis.export(older, tmp_path / "out.csv", layer="survey")
    (row,) = read(tmp_path / "out.csv")
    assert (row["source"], row["standard"]) == ("mask.tif", "astm-d6433")
    assert folder not in str(row)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_survey_without_cracks_exports(empty_survey, tmp_path, suffix):
    done = crackgis.export(empty_survey, tmp_path / f"out.{suffix}", units="us")
    assert done.layers.get("branches", 0) == 0
    assert (tmp_path / f"out.{suffix}").exists()


def test_portions_are_exported_and_an_older_survey_has_none(tmp_path):
    survey = surveyed(tmp_path, (10, 3), {14: [line((1, 0.5), (5, 0.5), (5, 2.5))]}, gsd_m=0.006)
    for suffix in ("csv", "parquet", "shp", "geojson"):
        crackgis.export(survey.path, tmp_path / f"portions.{suffix}", layer="portions")
        lengths = {row["distress"]: float(row["length_m"]) for row in read(tmp_path / f"portions.{suffix}")}
        assert lengths == pytest.approx({"longitudinal": 4, "transverse": 2}, rel=0.02)
    older = shutil.copy(Path(__file__).parents[1] / "formats" / "survey_1.gpkg", tmp_path)
    assert crackgis.export(older, tmp_path / "older.gdb").layers["portions"] == 0


@pytest.mark.parametrize(("result", "kind"), [("road_survey", "survey"), ("road_trend", "trend")])
def test_every_layer_fits_every_single_layer_format(request, tmp_path, result, kind):
    source = request.getfixturevalue(result)
    for layer in set(LAYERS[kind]) - {"portions", "defects"}:  # The sample has neither.
        counts = set()
        suffixes = ["csv", "parquet"]
        if layer not in ("quantities", "survey", "surveys", "history", "members"):
            suffixes += ["shp", "geojson"]
        for suffix in suffixes:
            crackgis.export(source, tmp_path / f"{layer}.{suffix}", layer=layer)
            counts.add(len(read(tmp_path / f"{layer}.{suffix}")))
        assert len(counts) == 1 and counts != {0}


@pytest.mark.parametrize("system", ["metric", "us"])
def test_every_field_has_a_deliberate_short_name(system):
    layers = [schema.CRACKS, schema.BRANCHES, schema.NODES, schema.REVIEW, schema.PATTERNS, schema.SECTIONS]
    for layer in [*layers, *(layer for layer in trend_schema.LAYERS if layer.geometry_type)]:
        names = Units(system).convert(pd.DataFrame(columns=list(layer.fields)).astype(layer.fields)).columns
        assert short_names(names) == {name: abbreviated(name) for name in names}


def test_short_names():
    assert short_names(["length_m", "width_mean_mm", "alligator_high_ft2", "to_block_low_m2"]) == {
        "length_m": "length_m",
        "width_mean_mm": "w_mean_mm",
        "alligator_high_ft2": "al_h_sf",
        "to_block_low_m2": "t_bl_l_m2",
    }
    assert short_names(["inspector_name", "inspector_note", "INSPECTOR_", "检查员的名字"]) == {
        "INSPECTOR_": "INSPECTOR_",
        "inspector_name": "inspecto_2",
        "inspector_note": "inspecto_3",
        "检查员的名字": "检查员",
    }
