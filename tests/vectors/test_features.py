import json

import geopandas
import pyproj
import pytest
import shapely

from crackgis import CrackgisError
from crackgis.vectors.features import read_features
from tests.raster.rasters import SITE_GRID
from tests.scenes import CRS, ORIGIN

X, Y = ORIGIN
UTM = pyproj.CRS(CRS)
BOWTIE = shapely.Polygon([(X, Y), (X + 10, Y + 10), (X + 10, Y), (X, Y + 10)])
OVERLAPPING = shapely.MultiPolygon(
    [shapely.box(X + 20, Y, X + 30, Y + 10), shapely.box(X + 25, Y, X + 35, Y + 10)]
)
ROAD = shapely.MultiLineString([[(X, Y), (X + 30, Y + 40)], [(X, Y + 5), (X, Y + 15)]])


def save(path, shapes, crs=CRS, **columns):
    geopandas.GeoDataFrame(columns, geometry=shapes, crs=CRS).to_crs(crs).to_file(path)
    return path


@pytest.mark.parametrize(("suffix", "crs"), [("shp", 3857), ("geojson", 4326), ("kml", 4326), ("gpkg", 3035)])
def test_any_format_in_any_crs_with_z_and_bad_rings(tmp_path, suffix, crs):
    shapes = shapely.force_3d([BOWTIE, OVERLAPPING], 120)
    found = read_features(
        save(tmp_path / f"zoné 区.{suffix}", shapes, crs, Name=["=1+1", "<b>"]), UTM, "polygon"
    )
    assert found.crs == UTM
    assert list(found["Name"]) == ["=1+1", "<b>"]
    assert found.is_valid.all() and not found.has_z.any()
    assert list(found.area) == pytest.approx([50, 150], rel=1e-3)
    assert found.total_bounds == pytest.approx([X, Y, X + 35, Y + 10], abs=0.005)


def test_a_fid_column_cannot_collide_with_a_geopackages_own(tmp_path):
    found = read_features(save(tmp_path / "a.shp", [BOWTIE, OVERLAPPING], fid=[7.0, 7.0]), UTM, "polygon")
    found.to_file(tmp_path / "out.gpkg")
    assert list(geopandas.read_file(tmp_path / "out.gpkg")["source_fid"]) == [7, 7]


def test_only_the_kind_asked_for_is_taken(tmp_path):
    path = tmp_path / "mixed.gpkg"
    for layer, shapes in {
        "a": [shapely.Point(X, Y), None],
        "b": [shapely.GeometryCollection([ROAD, BOWTIE])],
    }.items():
        geopandas.GeoDataFrame(geometry=shapes, crs=CRS).to_file(path, layer=layer)
    assert list(read_features(path, UTM, "line").length) == [60]
    assert list(read_features(path, UTM, "polygon").area) == [50]


@pytest.mark.parametrize("crs", [CRS, SITE_GRID])
def test_geojson_of_projected_coordinates_is_taken_to_be_in_the_rasters_crs(tmp_path, crs):
    path = tmp_path / "road.geojson"
    path.write_text(json.dumps(shapely.geometry.mapping(ROAD)))
    assert read_features(path, pyproj.CRS(crs), "line").geometry[0].equals(ROAD)


def test_mistakes_name_the_file(tmp_path):
    (tmp_path / "junk.gpkg").write_bytes(b"junk")
    save(tmp_path / "lines.gpkg", [ROAD])
    for name, cause in {
        "gone.shp": "does not exist",
        "junk.gpkg": "cannot be read",
        "lines.gpkg": "no polygons",
    }.items():
        with pytest.raises(CrackgisError, match=f"{name} .*{cause}"):
            read_features(tmp_path / name, UTM, "polygon")
    with pytest.raises(CrackgisError, match="no known tie"):
        read_features(tmp_path / "lines.gpkg", pyproj.CRS(SITE_GRID), "line")
