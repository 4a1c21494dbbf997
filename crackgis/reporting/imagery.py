"""The orthomosaic under a view, for crops and for the maps' backdrop."""

import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import geopandas as gpd
import numpy as np
import shapely
from affine import Affine, identity

from crackgis.geometry import LocalProjection, transformed
from crackgis.raster import Mosaic, Tile
from crackgis.reporting.views import View

_TILE_SOURCE_PX = 2048
_HALO = 4
_READERS = 2


class Imagery:
    def __init__(self, mosaic: Mosaic, projection: LocalProjection, error: Affine = identity) -> None:
        """`error` moves a place on the ground to where the mosaic's georeferencing has it."""
        self.mosaic, self._projection, self._error = mosaic, projection, error

    def megapixels(self, area_m2: float) -> float:
        return area_m2 / self.mosaic.gsd_mm**2

    def under(self, view: View, width: int) -> np.ndarray:
        """RGBA, `width` pixels across, and clear where nothing was observed."""
        height = round(width * view.height / view.width)
        pixel_mm = max(1000 * view.width / width, self.mosaic.gsd_mm)
        grid = self.mosaic.grid((pixel_mm, pixel_mm))
        # Over one view, any two coordinate systems differ by an affine transform.
        corners = self._to_crs(np.array([view.to_ground @ corner for corner in [(0, 0), (1, 0), (0, 1)]]))
        origin, *ends = (np.array(~grid.transform @ tuple(corner)) for corner in corners)
        across, down = (ends - origin) / [[width], [height]]
        to_grid = Affine(*np.column_stack([across, down, origin]).ravel())

        wanted = transformed(shapely.box(0, 0, width, height), to_grid).buffer(_HALO, join_style="mitre")
        left, top, right, bottom = map(math.floor, wanted.bounds)
        pixels = np.zeros((bottom - top, right - left, 4), np.uint8)
        step = math.ceil(_TILE_SOURCE_PX / max(grid.scale))
        tiles = [
            Tile(row, column, min(step, bottom - row), min(step, right - column))
            for row in range(top, bottom, step)
            for column in range(left, right, step)
            if wanted.intersects(shapely.box(column, row, column + step, row + step))
        ]
        with ThreadPoolExecutor(_READERS) as pool:
            images = pool.map(lambda tile: self.mosaic.read(grid, tile, 0), tiles)
            for tile, image in zip(tiles, images, strict=True):
                if image:
                    place = pixels[tile.row - top :, tile.col - left :][: tile.height, : tile.width]
                    place[..., :3], place[..., 3] = image.pixels, image.valid * 255
        # OpenCV counts from pixel centres.
        matrix = Affine.translation(-left - 0.5, -top - 0.5) @ to_grid @ Affine.translation(0.5, 0.5)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(pixels, np.reshape(matrix[:6], (2, 3)), (width, height), flags=flags)

    def _to_crs(self, metres: np.ndarray) -> np.ndarray:
        metres = np.column_stack(self._error @ metres.T)
        points = gpd.GeoSeries(shapely.points(self._projection.from_metres(metres)), crs=self._projection.crs)
        if self._projection.crs.geodetic_crs and self.mosaic.crs.geodetic_crs:
            points = points.to_crs(self.mosaic.crs)
        return shapely.get_coordinates(points)
