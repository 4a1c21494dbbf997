"""True ground metres, whatever the coordinate system."""

import math
from typing import Any, Self

import numpy as np
import pyproj
import shapely
from numpy.typing import ArrayLike

from crackgis.errors import CrackgisError


class LocalProjection:
    """A local projection in ground metres around `centre`, with y along the CRS's own grid north there.

    It is a transverse Mercator projection through the centre, so its scale is true to 8 parts in a million
    at 25 km. A site grid has no ellipsoid, and its own units are taken as true.
    """

    def __init__(self, crs: pyproj.CRS, centre: tuple[float, float]) -> None:
        self.crs = pyproj.CRS.from_user_input(crs)
        self.centre = (float(centre[0]), float(centre[1]))
        flat = self.crs.to_2d()
        self._unit = flat.axis_info[0].unit_conversion_factor if flat.axis_info else 1.0
        self._rotation = np.eye(2)
        self._to_angles = None
        if flat.geodetic_crs is None or flat.ellipsoid is None:
            return

        self._to_angles = pyproj.Transformer.from_crs(flat, flat.geodetic_crs, always_xy=True)
        self._degrees = math.degrees(flat.geodetic_crs.axis_info[0].unit_conversion_factor)
        longitude, latitude = (angle * self._degrees for angle in self._to_angles.transform(*self.centre))
        if not (abs(latitude) <= 90 and abs(longitude) <= 360):
            raise CrackgisError(
                f"({centre[0]:.10g}, {centre[1]:.10g}) is not on the Earth in {self.crs.name}.",
                "Give the right coordinate system with --crs.",
                code="no_crs",
                option="crs",
            )
        self._to_mercator = pyproj.Transformer.from_pipeline(
            f"+proj=tmerc +lat_0={latitude:.12f} +lon_0={longitude:.12f} "
            f"+a={flat.ellipsoid.semi_major_metre} +b={flat.ellipsoid.semi_minor_metre}"
        )
        step = (1e-6 if flat.is_geographic else 10.0) / self._unit
        behind, ahead = self.to_metres(np.add(self.centre, [(0, -step), (0, step)]))
        east, north = (ahead - behind) / math.dist(ahead, behind)
        self._rotation = np.array([[north, east], [-east, north]])

    def __reduce__(self) -> tuple[type[Self], tuple[pyproj.CRS, tuple[float, float]]]:
        return type(self), (self.crs, self.centre)

    @classmethod
    def around(cls, features: Any) -> Self:
        """The frame at the middle of a GeoDataFrame or GeoSeries."""
        left, bottom, right, top = features.total_bounds
        if math.isnan(left):
            return cls(features.crs, _somewhere_in(features.crs))
        return cls(features.crs, ((left + right) / 2, (bottom + top) / 2))

    def to_metres(self, xy: ArrayLike) -> np.ndarray:
        """N x 2 CRS coordinates as metres from the centre."""
        points = np.asarray(xy, dtype=float).reshape(-1, 2)
        if self._to_angles is None:
            return (points - self.centre) * self._unit
        angles = _transformed(self._to_angles, points) * self._degrees
        return _transformed(self._to_mercator, angles) @ self._rotation

    def from_metres(self, xy: ArrayLike) -> np.ndarray:
        """N x 2 metres from the centre as CRS coordinates."""
        points = np.asarray(xy, dtype=float).reshape(-1, 2)
        if self._to_angles is None:
            return points / self._unit + self.centre
        angles = _transformed(self._to_mercator, points @ self._rotation.T, "INVERSE") / self._degrees
        return _transformed(self._to_angles, angles, "INVERSE")

    def project(self, geometries: Any) -> Any:
        """A geometry, or an array of them, from the CRS into metres."""
        return shapely.transform(geometries, self.to_metres)

    def unproject(self, geometries: Any) -> Any:
        """A geometry, or an array of them, from metres into the CRS."""
        return shapely.transform(geometries, self.from_metres)

    def lengths_m(self, geometries: Any) -> Any:
        return shapely.length(self.project(geometries))

    def areas_m2(self, geometries: Any) -> Any:
        return shapely.area(self.project(geometries))


def _transformed(transformer: pyproj.Transformer, xy: np.ndarray, direction: str = "FORWARD") -> np.ndarray:
    return np.column_stack(transformer.transform(xy[:, 0], xy[:, 1], direction=direction))


def _somewhere_in(crs: pyproj.CRS) -> tuple[float, float]:
    """A valid centre for a layer with nothing in it: the false origin."""
    conversion = crs.to_2d().coordinate_operation
    origin = {"easting": 0.0, "northing": 0.0}
    for parameter in conversion.params if conversion else []:
        for axis in origin:
            if axis in parameter.name.lower():
                origin[axis] = float(parameter.value)
    return origin["easting"], origin["northing"]
