import pickle

import geopandas
import numpy as np
import pyproj
import pytest
import shapely

from crackgis import CrackgisError
from crackgis.geometry import LocalProjection

PLACES = [
    ("EPSG:4326", 10, 60),
    ("EPSG:3857", 10, 60),
    ("EPSG:2240", -84.4, 33.7),  # US survey feet
    ("EPSG:32633+5773", 17.9, 45),
    ("EPSG:27572", 3, 47),  # grads, from Paris
    ("EPSG:2193", 174.8, -41.3),  # northing first
    ("EPSG:3031", 166.7, -77.9),
]


def in_crs(crs, longitudes, latitudes):
    own = pyproj.CRS(crs).to_2d()
    return np.column_stack(
        pyproj.Transformer.from_crs(4326, own, always_xy=True).transform(longitudes, latitudes)
    )


@pytest.mark.parametrize(("crs", "longitude", "latitude"), PLACES)
def test_lengths_and_areas_are_geodesic_over_fifty_kilometres(crs, longitude, latitude):
    geod = pyproj.Geod(ellps="WGS84")
    longitudes, latitudes, _ = geod.fwd([longitude] * 3, [latitude] * 3, [70, 250, 340], [25_000] * 3)
    corners = in_crs(crs, longitudes, latitudes)
    ground = pickle.loads(
        pickle.dumps(LocalProjection(pyproj.CRS(crs), in_crs(crs, [longitude], [latitude])[0]))
    )

    assert ground.lengths_m(shapely.LineString(corners[:2])) == pytest.approx(50_000, rel=3e-5)
    area = abs(geod.polygon_area_perimeter(longitudes, latitudes)[0])
    assert ground.areas_m2([shapely.Polygon(corners)]) == pytest.approx([area], rel=6e-5)
    metres = ground.to_metres(corners)
    assert ground.to_metres(ground.from_metres(metres)) == pytest.approx(metres, abs=1e-6)


@pytest.mark.parametrize(("crs", "longitude", "latitude"), PLACES)
def test_axes_follow_the_grid(crs, longitude, latitude):
    centre = in_crs(crs, [longitude], [latitude])[0]
    step = 1e-5 if crs == "EPSG:4326" else 1
    east, north = LocalProjection(pyproj.CRS(crs), centre).to_metres(centre + step * np.eye(2))
    assert east / np.hypot(*east) == pytest.approx([1, 0], abs=1e-5)
    assert north / np.hypot(*north) == pytest.approx([0, 1], abs=1e-5)


def test_a_site_grid_in_feet_is_converted():
    lines = geopandas.GeoSeries(
        [shapely.LineString([(0, 0), (60, 80)])], crs='LOCAL_CS["Site",UNIT["foot",0.3048]]'
    )
    ground = LocalProjection.around(lines)
    assert ground.centre == (30, 40)
    assert list(ground.lengths_m(lines)) == pytest.approx([30.48])
    assert ground.unproject(ground.project(lines[0])).equals_exact(lines[0], 1e-9)


def test_an_empty_layer_has_a_frame():
    nothing = geopandas.GeoSeries([], crs="EPSG:2240")
    assert len(LocalProjection.around(nothing).lengths_m(nothing)) == 0


def test_metres_labelled_as_degrees_are_refused():
    with pytest.raises(CrackgisError, match="--crs"):
        LocalProjection(pyproj.CRS(4326), (680_000, 5_000_000))
