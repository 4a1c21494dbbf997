"""Vector files as people save them give the same sections, roads and area as clean ones."""

import json
import zipfile

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import crackgis
from crackgis.vectors.text import decoded
from crackgis.zones.layout import Layout
from tests.condition.drawing import line, placed, write_features, write_mask
from tests.scenes import CRS

HALVES = [shapely.box(0, 0, 2, 3), shapely.box(2, 0, 6, 3)]
NAMES = ["Rue Géricault", "Straße 2"]
A1, DRAIN = line((-5, 1.5), (11, 1.5)), line((3, -5), (3, 8))
EXTENT = placed(shapely.box(0, 0, 6, 3))
WKT = [placed(half).wkt for half in HALVES]
DEGREES = gpd.GeoSeries.from_wkt(WKT, crs=CRS).to_crs(4326).to_wkt(rounding_precision=10).tolist()


@pytest.fixture(scope="module")
def mask(tmp_path_factory):
    return write_mask(tmp_path_factory.mktemp("mask") / "mask.tif", (6, 3), {20: [line((0.5, 1), (5.5, 1))]})


def layout(**options):
    return Layout().with_options(options, CRS, EXTENT)


def assert_halves(path, names=NAMES, **options):
    sections = layout(sections=path, **options).sections
    assert sections["section_id"].tolist() == names
    assert sections.bounds.to_numpy() == approx(shapely.bounds(placed(HALVES)), abs=0.001)


def add_layer(path, layer, shapes, **fields):
    gpd.GeoDataFrame(fields, geometry=placed(shapes), crs=CRS).to_file(path, layer=layer)
    return path


def drawing(path, **shapes_by_layer):
    rows = [(layer, shape) for layer, shapes in shapes_by_layer.items() for shape in placed(shapes)]
    gpd.GeoDataFrame(rows, columns=["Layer", "geometry"], crs=CRS).to_file(path, driver="DXF")
    return path


def table(separator=",", shapes=WKT, names=NAMES, quote='"', heading=("name", "WKT")):
    rows = [heading, *((name, quote + shape + quote) for name, shape in zip(names, shapes, strict=True))]
    return "".join(separator.join(row) + "\r\n" for row in rows)


def test_a_drawing_a_spreadsheet_and_a_layer_through_the_command(tmp_path, cli, mask):
    aoi = drawing(tmp_path / "site.dxf", KERB=[shapely.box(0, 0, 4, 3).exterior], DRAINS=[DRAIN])
    (tmp_path / "lots.csv").write_bytes(("sep=;\r\n" + table(";", quote="")).encode("cp1252"))
    project = add_layer(tmp_path / "project.gpkg", "drains", [DRAIN], name=["drain"])
    add_layer(project, "A/B routes", [A1], name=["A1"])
    command = [
        "vectorize",
        mask,
        "-o",
        tmp_path / "out.gpkg",
        "--aoi",
        aoi,
        "--sections",
        tmp_path / "lots.csv",
    ]

    assert "lines in 2 layers: drains, A/B routes" in cli.error(*command, "--roads", project)
    cli(*command, "--roads", f"{project}|layername=A/B routes")
    sections = crackgis.open_survey(tmp_path / "out.gpkg").sections
    assert sections["section_id"].tolist() == NAMES
    assert sections["observed_m2"].tolist() == approx([6, 6], rel=0.01)
    assert sections["longitudinal_medium_m"].tolist() == approx([1.5, 2], abs=0.02)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (table(), "utf-8"),
        (table(), "utf-8-sig"),
        (table("\t", quote=""), "utf-16"),
        (table(";", quote=""), "cp1252"),
        (table(", "), "utf-8"),
        ("Sections 2026,\r\n\r\n" + table() + ",\r\nTotal: 2,\r\n", "utf-8"),
        ("sep=|\r" + table("|").replace("\n", ""), "utf-8"),
        (table(shapes=DEGREES, heading=("Name ", "geometry")), "utf-8"),
        (table(shapes=[f"SRID=4326;{shape}" for shape in DEGREES]), "utf-8"),
        (table(shapes=[placed(half).wkb_hex for half in HALVES], heading=("name", "geom")), "utf-8"),
        (table(shapes=[f"MultiSurface (Curve{shape})" for shape in WKT]), "utf-8"),
        ("County,Roads,2026\r\n" + table() + "Total,2\r\n", "utf-8"),
        (table(names=[f"POINT (1 2),{name}" for name in NAMES], heading=("label", "name", "WKT")), "utf-8"),
    ],
    ids=range(13),
)
def test_csv_as_spreadsheets_and_databases_save_it(tmp_path, text, encoding):
    (tmp_path / "lots.csv").write_bytes(text.encode(encoding))
    assert_halves(tmp_path / "lots.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,x,y\na,1,2\n", "no column of shapes"),
        (table(shapes=[WKT[0], WKT[1][:40]]), "Row 3 of .* whole"),
        (table(names=["a", "Total Way"], shapes=[WKT[0], WKT[1][:40]]), "Row 3 of .* whole"),
    ],
)
def test_a_csv_without_whole_shapes_says_so(tmp_path, text, cause):
    (tmp_path / "lots.csv").write_text(text, "utf-8")
    with pytest.raises(crackgis.CrackgisError, match=cause):
        layout(sections=tmp_path / "lots.csv")


@given(
    st.lists(
        st.sampled_from(
            [*NAMES, "Crème", "Peña", "Søndre", "A\u2013B", "O\u2019Neil", "½ €", "§3", "·", "ÉÉ"]
        ),
        min_size=1,
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_accents_survive_any_usual_encoding(names, encoding):
    text = table(names=names, shapes=WKT[:1] * len(names))
    assert decoded(text.encode(encoding), "lots.csv") == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("names", [NAMES, ["é", "Ø1"]])
def test_a_zipped_folder_whose_shapefile_does_not_declare_its_encoding(tmp_path, encoding, names):
    lots = gpd.GeoDataFrame({"name": names}, geometry=placed(HALVES), crs=CRS)
    lots.to_file(tmp_path / "lots.shp", encoding=encoding)
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        for suffix in ("shp", "shx", "dbf", "prj"):
            archive.write(tmp_path / f"lots.{suffix}", f"sent/GIS/lots.{suffix}")
            archive.writestr(f"__MACOSX/sent/GIS/._lots.{suffix}", "Finder's notes")
        archive.writestr("sent/fields.csv", "field,meaning\n")
    assert_halves(tmp_path / "sent.zip", names)


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson", "parquet", "csv", "xlsx"])
@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["007", "0070"], ["007", "0070"]),
        (["2024/01/02", "NA"], ["2024/01/02", "NA"]),
        (pd.array([2**62 + 1, 2**62 + 2], "Int64"), [str(2**62 + 1), str(2**62 + 2)]),
        (pd.array([None, 2**53 + 1], "Int64"), ["row 1", str(2**53 + 1)]),
        (pd.array([None, 1], "Int64"), ["row 1", "1"]),
    ],
)
def test_ids_stay_as_they_were_written(tmp_path, suffix, ids, expected):
    path, lots = tmp_path / f"lots.{suffix}", gpd.GeoDataFrame({"id": ids}, geometry=placed(HALVES), crs=CRS)
    if suffix == "parquet":
        lots.to_parquet(path)
    elif suffix == "csv":
        lots.to_wkt().to_csv(path, index=False)
    elif suffix == "xlsx":
        lots.to_wkt().astype("string").to_excel(path, index=False)
    else:
        lots.to_file(path)
    assert_halves(path, expected)


@pytest.mark.parametrize("key", ["id", "fid", "asset_no"])
def test_ids_that_are_a_layers_primary_key(tmp_path, key):
    lots = gpd.GeoDataFrame({key: [4, 17]}, geometry=placed(HALVES), crs=CRS)
    lots.to_file(tmp_path / "lots.gpkg", FID=key)
    assert_halves(tmp_path / "lots.gpkg", ["4", "17"])
    assert_halves(tmp_path / "lots.gpkg", ["4", "17"], section_id=key)


def test_a_shapefile_zipped_by_gdal(tmp_path):
    assert_halves(write_features(tmp_path / "lots.shp.zip", HALVES, name=NAMES))


def test_ids_that_geojson_gives_its_features(tmp_path):
    features = [
        {"type": "Feature", "id": number, "properties": {}, "geometry": placed(half).__geo_interface__}
        for number, half in zip([4, 17], HALVES, strict=True)
    ]
    (tmp_path / "lots.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert_halves(tmp_path / "lots.geojson", ["4", "17"])


@pytest.mark.parametrize("suffix", ["gpkg", "kml", "dxf"])
def test_layers_are_mixed_only_when_asked(tmp_path, suffix):
    path = tmp_path / f"lots.{suffix}"
    if suffix == "dxf":
        drawing(path, west=[HALVES[0].exterior, HALVES[0]], east=[HALVES[1].exterior])
    else:
        for name, half in zip(["west", "east"], HALVES, strict=True):
            lots = gpd.GeoDataFrame({"Name": [name]}, geometry=[placed(half)], crs=CRS)
            lots.to_file(path, {"kml": "LIBKML"}.get(suffix), layer=name, mode="a")
    with pytest.raises(crackgis.CrackgisError, match=r"polygons in 2 layers: .*\|layername="):
        layout(sections=path)
    with pytest.raises(crackgis.CrackgisError, match=r"no layer north\. Its layers are"):
        layout(sections=f"{path}|layername=north")
    assert layout(sections=f"{path}|layername=East").sections.area.tolist() == approx([12], rel=0.001)
    assert sorted(layout(sections=f"{path}|layername=*").sections["section_id"]) == ["east", "west"]


def test_a_layer_named_for_the_option_is_the_one_meant(tmp_path):
    add_layer(tmp_path / "project.gpkg", "drains", [DRAIN], name=["drain"])
    path = add_layer(tmp_path / "project.gpkg", "Roads", [A1], name=["A1"])
    assert layout(roads=path).roads["route"].tolist() == ["A1"]


def test_a_filter_is_never_ignored(tmp_path):
    with pytest.raises(crackgis.CrackgisError, match="subset"):
        layout(roads=f"{write_features(tmp_path / 'roads.gpkg', [A1])}|layername=roads|subset=lanes > 2")


@pytest.mark.parametrize("option", ["aoi", "sections", "roads"])
def test_the_file_behind_a_layer_is_never_the_output(tmp_path, mask, option):
    path = write_features(tmp_path / "own.gpkg", [*HALVES, A1])
    with pytest.raises(crackgis.CrackgisError, match="also an input"):
        crackgis.vectorize(mask, path, overwrite=True, **{option: f"{path}|layername=own"})


def test_far_features_spoil_nothing(tmp_path):
    def county(file, near, far, **fields):
        shapes = [*gpd.GeoSeries(placed(near), crs=CRS).to_crs(4326), *far]
        gpd.GeoDataFrame(fields, geometry=shapes, crs=4326).to_file(tmp_path / file)
        return tmp_path / file

    far = [shapely.box(104, 0, 106, 1), shapely.box(-70, 40, -69, 41)]
    assert_halves(county("lots.gpkg", HALVES, far, name=[*NAMES, "x", "y"]))
    near = [A1, line((0, 900), (50, 900)), line((0, 100), (50, 100))]
    path = county(
        "roads.gpkg", near, shapely.boundary(far), name=list("ABCDE"), width_m=["6,5", "0", "?", "", "9"]
    )
    roads = layout(roads=path).roads
    assert roads[["route", "width_m", "from_m"]].to_numpy().tolist() == [["A", 6.5, 0]]


def test_a_near_road_needs_a_true_width(tmp_path):
    path = write_features(tmp_path / "roads.gpkg", [A1], name=["A1"], width_m=[0])
    with pytest.raises(crackgis.CrackgisError, match=r"width_m of the road A1 .* is 0\."):
        layout(roads=path)
    assert layout(roads=path, road_width=7).roads["width_m"].tolist() == [7]


def test_a_vrt_draws_only_on_local_files(tmp_path):
    write_features(tmp_path / "lots.gpkg", HALVES, name=NAMES)
    (tmp_path / "lots.vrt").write_text(
        '<OGRVRTDataSource><OGRVRTLayer name="lots">'
        '<SrcDataSource relativeToVRT="1">lots.gpkg</SrcDataSource>'
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    assert_halves(tmp_path / "lots.vrt")
    (tmp_path / "lots.gpkg").unlink()
    with pytest.raises(crackgis.CrackgisError, match="not a local file"):
        layout(sections=tmp_path / "lots.vrt")


@pytest.mark.parametrize(
    ("option", "name", "ids", "observed_m2"),
    [
        ("aoi", "west_half.dxf", ["R1C1"], 1.29),
        ("sections", "zipped_folder.zip", NAMES, 2.58),
        ("sections", "excel_1252.csv", NAMES, 2.58),
        ("sections", "longitude_latitude.csv", NAMES, 2.58),
        ("roads", "project.gpkg", ["A1 0-12"], 2.58),
        ("roads", "county_roads.gpkg", ["A1 0-12"], 2.58),
    ],
)
def test_real_files(tmp_path, shared, option, name, ids, observed_m2):
    cases = shared / "cases"
    sections = crackgis.vectorize(
        cases / "mask.tif", tmp_path / "out.gpkg", **{option: cases / name}
    ).sections
    assert sections["section_id"].tolist() == ids
    assert sections["observed_m2"].sum() == approx(observed_m2, rel=0.01)
