"""Scenes in ground metres, east and south of a raster's corner."""

import geopandas as gpd
import numpy as np
import shapely
from rasterio.features import rasterize

import crackgis
from tests.scenes import CRS, ORIGIN, grid, write_raster

GSD_M = 0.004


def placed(shapes):
    return shapely.transform(shapes, lambda xy: xy * (1, -1) + ORIGIN)


def line(*points):
    return shapely.LineString(points)


def lattice(left, top, right, bottom, across, down=None):
    xs = np.linspace(left, right, round((right - left) / across) + 1)
    ys = np.linspace(top, bottom, round((bottom - top) / (down or across)) + 1)
    return [line((x, top), (x, bottom)) for x in xs] + [line((left, y), (right, y)) for y in ys]


def crazing(area, piece, gap=0, seed=0):
    """Irregular pieces that fill an area. With `gap`, six in ten of their sides stop short of a corner."""
    random = np.random.default_rng(seed)
    left, top, right, bottom = area.bounds
    seeds = np.mgrid[left + piece / 2 : right : piece, top + piece / 2 : bottom : piece].reshape(2, -1).T
    seeds += random.uniform(-0.3, 0.3, seeds.shape) * piece
    edges = shapely.voronoi_polygons(shapely.multipoints(seeds), only_edges=True, extend_to=area)
    sides = shapely.get_parts(shapely.node(shapely.union(edges & area, area.boundary)))
    return [
        line(side.coords[0], side.interpolate(-gap))
        if gap and side.length > 2 * gap and len(side.coords) == 2 and random.random() < 0.6
        else side
        for side in sides
    ]


def write_features(path, shapes, **fields):
    gpd.GeoDataFrame(fields, geometry=placed(np.array(shapes, object)), crs=CRS).to_file(path)
    return path


def write_mask(path, size, lines_by_width_mm, gsd_m=GSD_M):
    strokes = [
        placed(each.buffer(width / 2000)) for width, lines in lines_by_width_mm.items() for each in lines
    ]
    shape = (round(size[1] / gsd_m), round(size[0] / gsd_m))
    mask = (
        rasterize(strokes, shape, transform=grid(gsd_m), dtype="uint8")
        if strokes
        else np.zeros(shape, "uint8")
    )
    return write_raster(path, mask, gsd_m=gsd_m, tiled=True, compress="deflate")


def surveyed(folder, size, lines_by_width_mm, gsd_m=GSD_M, **options):
    mask = write_mask(folder / "mask.tif", size, lines_by_width_mm, gsd_m)
    return crackgis.vectorize(mask, folder / "survey.gpkg", workers=1, overwrite=True, **options)


def amounts(survey):
    return {field: amount for field, amount in survey.summary().quantities.items() if amount}
