"""One synthetic scene, written in the ways that users' files are, and read back whole."""

from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio.enums import ColorInterp

from crackgis.extract.areas import merge_polygons, polygonize
from tests.scenes import CRS, grid, write_raster

TILED = {"tiled": True, "blockxsize": 128, "blockysize": 128}
JPEG = TILED | {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 85}
SITE_GRID = 'LOCAL_CS["Site",UNIT["metre",1]]'


@cache
def pavement(height=300, width=420):
    """Tinted, grainy grey with two dark cracks that run to its edges."""
    grain = cv2.GaussianBlur(np.random.default_rng(1).normal(130, 25, (height, width)), None, 1.0)
    cv2.line(grain, (0, height // 3), (width, height // 2), 60, 3)
    cv2.line(grain, (width // 2, 0), (width // 3, height), 60, 3)
    pixels = (cv2.GaussianBlur(grain, None, 0.7)[..., None] + [12, 0, -12]).astype(np.uint8)
    pixels.flags.writeable = False
    return pixels


def diamond(shape):
    """An outline as a flight leaves it: slanting sides, a bite, and a thin strip along the bottom."""
    rows, columns = np.indices(shape[:2]) / np.reshape(shape[:2], (2, 1, 1))
    inside = (np.abs(rows - 0.5) + np.abs(columns - 0.5) < 0.7) & (np.hypot(rows - 0.5, columns - 1) > 0.15)
    inside[-3:] = False
    return inside


def write(path, pixels, *, colours=None, mask=None, palette=None, tags=None, **profile):
    """A GeoTIFF, or by `driver` a copy of one in another format."""
    driver = profile.pop("driver", None)
    if driver:
        place = {key: profile.pop(key) for key in ("crs", "transform", "nodata") if key in profile}
        plain = write(path.with_name(f"{path.name}.source.tif"), pixels, colours=colours, **place)
        rasterio.shutil.copy(plain, path, driver=driver, **profile)
        return path
    write_raster(path, pixels, **profile)
    if colours or palette or tags or mask is not None:
        with rasterio.open(path, "r+") as raster:
            if colours:
                raster.colorinterp = [ColorInterp[name] for name in colours.split()]
            if palette:
                raster.write_colormap(1, palette)
            if mask is not None:
                raster.write_mask(mask)
            raster.update_tags(**tags or {})
    return path


def write_with_collar(path, pixels, inside, kind):
    lossy = JPEG if kind.startswith("jpeg") else {}
    collared = np.where(inside[..., None], pixels, np.uint8(255 if "white" in kind or "255" in kind else 0))
    if kind.endswith("alpha"):
        layout = TILED | {"compress": "jpeg", "jpeg_quality": 85} if lossy else {}
        with_alpha = np.dstack([collared, inside * np.uint8(255)])
        return write(path, with_alpha, photometric="rgb", alpha="yes", **layout)
    if kind.endswith("mask"):
        return write(path, collared, mask=inside, **lossy)
    return write(path, collared, nodata=int(kind.split()[-1]) if "nodata" in kind else None, **lossy)


COLLARS = [
    f"{compression}{kind}"
    for compression in ("", "jpeg ")
    for kind in ("alpha", "mask", "nodata 0", "nodata 255", "black", "white")
]


def write_tiles(folder, pixels, size, overlap=0, **profile):
    return [
        write(
            folder / f"tile_{top}_{left}.tif",
            pixels[top : top + size + overlap, left : left + size + overlap],
            transform=grid() @ Affine.translation(left, top),
            **profile,
        )
        for top in range(0, pixels.shape[0], size)
        for left in range(0, pixels.shape[1], size)
    ]


def write_photo(path, pixels, world=None):
    """A PNG or JPEG from a program that knows nothing of maps, with a world file if given a transform."""
    path.write_bytes(cv2.imencode(path.suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1])
    if world:
        terms = world.a, world.d, world.b, world.e, *(world @ (0.5, 0.5))
        path.with_suffix(f".{path.suffix[1]}{path.suffix[-1]}w").write_text("\n".join(map(repr, terms)))
    return path


def placed_in(crs, longitude, latitude, across_m=0.003, down_m=0.003):
    """A north-up profile whose pixels have a true size, worked out along geodesics."""
    geod = pyproj.Geod(ellps="WGS84")
    to_crs = pyproj.Transformer.from_crs(4326, pyproj.CRS(crs).to_2d(), always_xy=True)
    x, y = to_crs.transform(longitude, latitude)
    step = 1e-4 if pyproj.CRS(crs).is_geographic else 10
    east_m, south_m = (
        geod.inv(longitude, latitude, *to_crs.transform(*point, direction="INVERSE"))[2]
        for point in ((x + step, y), (x, y - step))
    )
    return {"crs": crs, "transform": Affine(step * across_m / east_m, 0, x, 0, -step * down_m / south_m, y)}


PLACES = {
    "degrees": placed_in("EPSG:4326", 10, 60),
    "web mercator": placed_in("EPSG:3857", 10, 60),
    "feet": placed_in("EPSG:2240", -84.4, 33.7),
    "compound": placed_in("EPSG:32633+5773", 15, 45),
    "site grid": {"crs": SITE_GRID, "transform": Affine(0.003, 0, 100, 0, -0.003, 200)},
    "rotated": {"crs": CRS, "transform": grid() @ Affine.rotation(30)},
}


def read_whole(mosaic, gsd_range_mm=None, size=128, halo=16, shape=None):
    """The cores of all the tiles, put back together. `shape` is the file's, if it ends in a blank margin."""
    working = mosaic.grid(gsd_range_mm)
    pixels, valid, pieces = None, np.zeros(shape[:2] if shape else (working.height, working.width), bool), []
    with mosaic:
        for tile in mosaic.tiles(working, size):
            if (image := mosaic.read(working, tile, halo)) is None:
                continue
            if pixels is None:
                pixels = np.zeros(valid.shape + image.pixels.shape[2:], np.uint8)
            core = np.s_[halo : halo + tile.height, halo : halo + tile.width]
            place = np.s_[tile.row : tile.row + tile.height, tile.col : tile.col + tile.width]
            pixels[place], valid[place] = image.pixels[core], image.valid[core]
            pieces.append(polygonize(image.valid[core], tile))
    return SimpleNamespace(
        pixels=pixels, valid=valid, grid=working, footprint=merge_polygons(pieces, working)
    )


def difference(first, second):
    return np.abs(first.astype(int) - second)
