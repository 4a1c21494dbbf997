"""Maps of areas become polygons that do not show the tiles."""

import numpy as np
import pyproj
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st

from crackgis.extract.areas import AreaExtractor, area_extractors, merge_polygons, polygonize
from crackgis.extract.extractor import Extraction, TileMaps
from crackgis.geometry import LocalProjection
from crackgis.raster import Grid, Tile, TileImage
from crackgis.standards import catalogue
from tests.scenes import CRS, ORIGIN, grid

SIDE, HALO, PIXEL_M2 = 240, 8, 0.003**2
GRID = Grid(grid(), SIDE, SIDE, 3)


def defects(maps, valid, tile_px):
    """From an extractor for each map, whose distress has the map's name."""
    found = Extraction(GRID, LocalProjection(pyproj.CRS(CRS), ORIGIN), 3)
    for name, values in maps.items():
        extractor, kept = AreaExtractor(name, name), []
        for row in range(0, SIDE, tile_px):
            for col in range(0, SIDE, tile_px):
                tile = Tile(row, col, min(tile_px, SIDE - row), min(tile_px, SIDE - col))
                window = np.s_[row : row + tile.height + 2 * HALO, col : col + tile.width + 2 * HALO]
                image = TileImage(None, np.pad(valid, HALO)[window], None, None)
                with_halo = {name: np.pad(values, HALO)[window]}
                kept.append((tile, extractor.from_tile(TileMaps(tile, HALO, image, with_halo))))
        extractor.merge(kept, found)
    return found.layers["defects"]


@example(199)
@given(st.integers(30, SIDE))
def test_an_area_is_one_row_however_the_tiles_cut_it(tile_px):
    puddle, stain = np.zeros((2, SIDE, SIDE), np.uint8)
    puddle[10:110, 20:220] = 128
    puddle[40:80, 100:140] = 127  # a hole
    puddle[200:210, 10:20] = 255  # too small to count
    stain[150:230, 100:200] = 255
    valid = np.ones((SIDE, SIDE), bool)
    valid[180:190, 50:] = False

    found = defects({"puddle": puddle, "stain": stain, "nothing": stain * 0}, valid, tile_px)
    assert list(found["distress"]) == ["puddle", "stain", "stain"]
    assert list(found.area / PIXEL_M2) == pytest.approx([100 * 200 - 40 * 40, 40 * 100, 30 * 100])
    assert found.geometry[0].bounds == pytest.approx((*(grid() @ (20, 110)), *(grid() @ (220, 10))), abs=1e-6)
    assert set(zip(found.geom_type, found["severity"], found["origin"], strict=True)) == {
        ("MultiPolygon", "unknown", "detected")
    }


def test_only_outputs_that_the_catalogue_names_are_extracted(monkeypatch):
    for name, output in [("ponding", "puddle"), ("spillage", "oil")]:
        monkeypatch.setitem(catalogue.DISTRESSES, name, catalogue.Distress(name, name, "m2", output=output))
    assert area_extractors(["mask", "puddle", "leaves"]) == [AreaExtractor("ponding", "puddle")]


def test_thousands_of_specks_of_nodata_stay_unobserved():
    valid = np.random.default_rng(0).random((512, 1024)) > 0.01
    pieces = [polygonize(valid[:, col : col + 512], Tile(0, col, 512, 512)) for col in (0, 512)]
    footprint = merge_polygons(pieces, GRID)
    assert footprint.is_valid
    assert shapely.get_num_interior_rings(footprint.geoms[0]) > 4000
    assert valid.size - footprint.area / PIXEL_M2 == pytest.approx(np.count_nonzero(~valid), rel=0.01)
