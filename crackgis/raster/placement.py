"""Putting files on the ground, and on one lattice of pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyproj
from affine import Affine

from crackgis.errors import CrackgisError
from crackgis.geometry.projection import LocalProjection
from crackgis.raster.grid import Box, mapped_boxes
from crackgis.raster.source import Source

FINEST_MM, COARSEST_MM = 0.1, 30.0
WIDEST_KM = 500
_ON_LATTICE_PX = 0.05
_LOCAL_METRES = 'LOCAL_CS["Local metres",UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'


@dataclass(frozen=True)
class Placement:
    """A north-up lattice, with the finest file's pixels, that covers every file."""

    projection: LocalProjection
    transform: Affine
    shape: tuple[int, int]
    pixel_mm: tuple[float, float]  # across, down
    to_files: list[Affine]  # from the lattice to each file's pixels


def place(sources: Sequence[Source], crs: Any, gsd_mm: float | None) -> Placement:
    crs, transforms = _georeferencing(sources, None if crs is None else _parsed(crs), gsd_mm)
    finest = min(transforms, key=lambda transform: float(f"{abs(transform.determinant):.4g}"))
    lattice = _north_up(finest)
    boxes = np.vstack(
        [
            mapped_boxes(
                np.array([0, 0, source.height, source.width]), _snapped(~lattice @ transform, source)
            )
            for source, transform in zip(sources, transforms, strict=True)
        ]
    )
    extent = Box(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())
    lattice @= Affine.translation(extent.left, extent.top)
    height, width = extent.shape
    with np.errstate(all="ignore"):  # a wrong CRS gives infinities
        projection = LocalProjection(crs, lattice @ (width / 2, height / 2))
        across, down = _pixel_mm(projection, lattice)
    if not math.isfinite(across + down):
        raise CrackgisError(
            f"The coordinates of {sources[0].path} are not on the Earth in {crs.name}.",
            "Give the right coordinate system with --crs.",
            code="no_crs",
            option="crs",
        )
    for source, transform in zip(sources, transforms, strict=True):
        coarser = math.sqrt(abs(transform.determinant / lattice.determinant))
        _check_pixel_size(source, (across * coarser, down * coarser), gsd_mm)
    if max(width * across, height * down) > WIDEST_KM * 1e6:
        raise CrackgisError(f"The files span more than {WIDEST_KM} km; process each site on its own")
    to_files = [
        ~_snapped(~lattice @ transform, source) for source, transform in zip(sources, transforms, strict=True)
    ]
    return Placement(projection, lattice, extent.shape, (across, down), to_files)


def _parsed(crs: Any) -> pyproj.CRS:
    try:
        return pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise CrackgisError(
            f"--crs {str(crs)[:60]!r} is not a known CRS; give one such as EPSG:32633"
        ) from error


def _georeferencing(
    sources: Sequence[Source], crs: pyproj.CRS | None, gsd_mm: float | None
) -> tuple[pyproj.CRS, list[Affine]]:
    if gsd_mm is not None and not 0 < gsd_mm < math.inf:
        raise CrackgisError(f"--gsd {gsd_mm:g} is not a pixel size; give millimetres, above 0")
    first = sources[0]
    if gsd_mm and len(sources) == 1 and not (first.transform and (crs or first.crs)):
        size = gsd_mm / 1000
        return pyproj.CRS(_LOCAL_METRES), [Affine(size, 0, 0, 0, -size, first.height * size)]

    transforms = [_transform_of(source, alone=len(sources) == 1) for source in sources]
    if crs:
        return crs, transforms
    for source in sources:
        if source.crs is None:
            raise CrackgisError(
                f"{source.path} has coordinates but no CRS.",
                "Name it with --crs, such as EPSG:32633.",
                code="no_crs",
                option="crs",
            )
        crs = crs or source.crs
        if source.crs is not crs and not source.crs.to_2d().equals(crs.to_2d(), ignore_axis_order=True):
            raise CrackgisError(
                f"{source.path} is in {source.crs.name} but {first.path} is in {crs.name}; "
                "process them separately, or reproject one with gdalwarp"
            )
    return pyproj.CRS(crs), transforms


def _transform_of(source: Source, *, alone: bool) -> Affine:
    if source.transform and np.isfinite(source.transform[:6]).all() and not source.transform.is_degenerate:
        return source.transform
    if source.has_control_points:
        fix = "it has only control points, so rectify it with gdalwarp, or give its pixel size with --gsd"
    else:
        fix = (
            "stitch a flight's photographs into an orthomosaic first (see docs/flying.md), "
            f"or give {'its' if alone else 'one at a time, and its'} pixel size in millimetres with --gsd"
        )
    raise CrackgisError(f"{source.path} has no georeferencing; {fix}")


def _north_up(transform: Affine) -> Affine:
    """The same lattice, with its axes swapped and flipped to come closest to east and south."""
    if abs(transform.b * transform.d) > abs(transform.a * transform.e):
        transform @= Affine.permutation()
    return transform @ Affine.scale(math.copysign(1, transform.a), -math.copysign(1, transform.e))


def _snapped(to_lattice: Affine, source: Source) -> Affine:
    """Whole numbers, if they move no pixel noticeably: world files round their coordinates."""
    rounded = Affine(*(round(term) for term in to_lattice[:6]))
    corners = [(0, 0), (source.width, 0), (0, source.height), (source.width, source.height)]
    close = all(math.dist(to_lattice @ corner, rounded @ corner) < _ON_LATTICE_PX for corner in corners)
    return rounded if close else to_lattice


def _pixel_mm(projection: LocalProjection, transform: Affine) -> tuple[float, float]:
    steps = 500 * np.array([(transform.a, transform.d), (transform.b, transform.e)])
    spans = projection.to_metres(projection.centre + steps) - projection.to_metres(projection.centre - steps)
    across, down = np.hypot(*spans.T).tolist()  # a thousand pixels in metres is one in millimetres
    return across, down


def _check_pixel_size(source: Source, pixel_mm: tuple[float, float], claimed_mm: float | None) -> None:
    size = max(pixel_mm)
    if not size <= COARSEST_MM * 1.001:
        raise CrackgisError(
            f"{source.path} has pixels of {size:,.0f} mm, too coarse to show cracks; use imagery of "
            f"{COARSEST_MM:.0f} mm or finer (3 mm is good), or correct its CRS with --crs"
        )
    if min(pixel_mm) < FINEST_MM * 0.999:
        raise CrackgisError(
            f"{source.path} has pixels of {min(pixel_mm):.2g} mm, under the limit of {FINEST_MM} mm; "
            "check its CRS (--crs), and that --gsd is in millimetres"
        )
    if claimed_mm and not min(pixel_mm) / 1.05 <= claimed_mm <= size * 1.05:
        raise CrackgisError(
            f"{source.path} is georeferenced at {size:.3g} mm a pixel, not {claimed_mm:g}; "
            "leave out --gsd, which is for photos without georeferencing"
        )
