"""From a layer's own coordinates to the imagery's."""

import geopandas as gpd
import numpy as np
import pyproj
import shapely

from crackgis.errors import CrackgisError

_LONGEST_EDGE_M = 50.0  # a straight edge in one CRS is a curve in another
_EARTH_RADIUS_M = 6.4e6


def reprojected(
    layer: gpd.GeoDataFrame, crs: pyproj.CRS, extent: shapely.Geometry | None, name: object
) -> gpd.GeoDataFrame:
    """Features so far off that `crs` has no coordinates for them are left out."""
    own = _true_crs(layer, crs, extent)
    if own.to_2d().equals(crs.to_2d(), ignore_axis_order=True):
        return layer.set_crs(crs, allow_override=True)
    if crs.geodetic_crs is None:
        raise CrackgisError(
            f"{name} is in {own.name}, which has no known tie to {crs.name}. "
            "Draw it in the imagery's own coordinates."
        )
    unit_m = own.axis_info[0].unit_conversion_factor * (_EARTH_RADIUS_M if own.is_geographic else 1)
    shapes = layer.geometry.to_numpy()
    step = np.maximum(_LONGEST_EDGE_M / unit_m, shapely.length(shapes) / 10_000)
    layer = layer.set_geometry([*map(_densified, shapes, step)]).set_crs(own, allow_override=True).to_crs(crs)
    layer = layer[np.isfinite(layer.bounds).all(axis=1)]
    if layer.empty:
        raise CrackgisError(f"{name} lies outside the range of {crs.name}. Check its coordinate system.")
    return layer


def _true_crs(layer: gpd.GeoDataFrame, crs: pyproj.CRS, extent: shapely.Geometry | None) -> pyproj.CRS:
    """GeoJSON claims degrees whatever it holds, and a CSV or a drawing claims nothing."""
    if layer.crs is not None and layer.crs.is_projected:
        return layer.crs
    if crs.geodetic_crs is None or (layer.crs is not None and layer.crs.geodetic_crs is None):
        return crs  # Nothing ties a site grid to the Earth.
    # The median, so that one stray feature does not decide.
    if np.median(layer.bounds.abs().max(axis=1)) > 360:
        return crs
    if layer.crs is not None:
        return layer.crs
    fits_as_it_is = extent is not None and layer.envelope.intersects(extent.envelope).any()
    return crs if fits_as_it_is or crs.is_geographic else pyproj.CRS.from_epsg(4326)


def _densified(shape: shapely.Geometry, step: float) -> shapely.Geometry:
    """Ring by ring, because GEOS would mend an invalid polygon by dropping part of it."""
    if shape.geom_type == "MultiPolygon":
        return shapely.multipolygons([_densified(part, step) for part in shape.geoms])
    if shape.geom_type == "Polygon":
        shell, *holes = shapely.segmentize(shapely.get_rings(shape), step)
        return shapely.Polygon(shell, holes)
    return shapely.segmentize(shape, step)
