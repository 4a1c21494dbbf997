"""`info` on files that `process` could make nothing of."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import crackgis
from tests.scenes import CRS, write_raster


def test_a_raster_that_shows_nothing_does_not_suit(tmp_path):
    path = write_raster(tmp_path / "black.tif", np.zeros((300, 300, 3), np.uint8))
    with pytest.raises(crackgis.CrackgisError, match="shows no pavement"):
        crackgis.info(path)


def test_another_geopackage_is_not_called_corrupt(tmp_path):
    gpd.GeoDataFrame(geometry=[shapely.box(0, 0, 1, 1)], crs=CRS).to_file(tmp_path / "aoi.gpkg")
    with pytest.raises(crackgis.CrackgisError, match="is not a survey"):
        crackgis.info(tmp_path / "aoi.gpkg")
