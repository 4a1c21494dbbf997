"""Opening the user's rasters, or saying in one line why not."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.raster.address import location_of
from crackgis.raster.area import area_of_interest
from crackgis.raster.bands import ImageBands, MaskBands, choose_bands
from crackgis.raster.coverage import stored_boxes, whole
from crackgis.raster.fingerprint import digest
from crackgis.raster.grid import mapped_boxes
from crackgis.raster.mask_rule import mask_bands
from crackgis.raster.mosaic import Member, Mosaic
from crackgis.raster.placement import Placement, place
from crackgis.raster.source import Source, describe
from crackgis.raster.tone import image_bands

Paths = StrPath | Iterable[StrPath]

_LARGEST_DENSE_MASK = 2 * 10**9  # pixels


def open_imagery(
    paths: Paths,
    *,
    bidx: Sequence[int] | None = None,
    linear: bool | None = None,
    crs: Any = None,
    gsd_mm: float | None = None,
    aoi: StrPath | None = None,
    bounds: Sequence[float] | None = None,
) -> Mosaic:
    """One orthomosaic, from one file or many. A string may be an http(s) URL or a GDAL /vsi path.

    `bidx` names one grey band, or red, green and blue, counted from 1. `crs` replaces the files' own.
    `gsd_mm` places a photo that has no georeferencing. `aoi` (a vector file) and `bounds` (left, bottom,
    right, top in the raster's CRS) limit what counts as observed. `linear` says whether the values are in
    proportion to light.
    """
    sources = _describe_all(paths)
    placement = place(sources, crs, gsd_mm)
    chosen = [choose_bands(source, bidx) for source in sources]
    stored = [stored_boxes(bands.source, bands) for bands in chosen]
    _check_not_empty(sources, stored)
    return _mosaic(
        image_bands(chosen, stored, vouched=bool(bidx), linear=linear), stored, placement, aoi, bounds
    )


def open_mask(
    paths: Paths,
    *,
    bidx: int | None = None,
    threshold: float | None = None,
    invert: bool = False,
    crs: Any = None,
    gsd_mm: float | None = None,
    aoi: StrPath | None = None,
    bounds: Sequence[float] | None = None,
) -> Mosaic:
    """A crack mask, of labels or of probabilities.

    `bidx` names the cracks' band and `threshold` the least value that is crack. With `invert`, the values
    below it are.
    """
    sources = _describe_all(paths)
    placement = place(sources, crs, gsd_mm)
    stored = [stored_boxes(source) for source in sources]
    stored = [
        whole(s) if _gaps_are_background(s) else boxes for s, boxes in zip(sources, stored, strict=True)
    ]
    _check_not_empty(sources, stored)
    bands = mask_bands(sources, stored, bidx, threshold, invert)
    return _mosaic(bands, stored, placement, aoi, bounds)


def _describe_all(paths: Paths) -> list[Source]:
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not names:
        raise CrackgisError("No raster was given; name at least one file")
    return [describe(path) for path in dict.fromkeys(map(location_of, names))]


def _gaps_are_background(source: Source) -> bool:
    """Blocks never written read as zero. In a vast mask they are the land beside the road instead."""
    return not source.nodata and source.width * source.height <= _LARGEST_DENSE_MASK


def _check_not_empty(sources: Sequence[Source], stored: Sequence[np.ndarray]) -> None:
    if not any(len(boxes) for boxes in stored):
        raise CrackgisError(f"{sources[0].path} holds nothing but nodata; check how it was exported")


def _mosaic(
    bands: Sequence[ImageBands | MaskBands],
    stored: Sequence[np.ndarray],
    placement: Placement,
    aoi: StrPath | None,
    bounds: Sequence[float] | None,
) -> Mosaic:
    members = [Member(*parts) for parts in zip(bands, placement.to_files, strict=True)]
    covered = np.vstack(
        [mapped_boxes(boxes, ~member.to_file) for boxes, member in zip(stored, members, strict=True)]
    )
    area = area_of_interest(aoi, bounds, placement.projection.crs, placement.transform, covered)

    fingerprint = digest(
        (placement.projection.crs.to_wkt(), placement.transform[:6], area and area.wkb_hex),
        [
            (file.tone if isinstance(file, ImageBands) else file.rule, file.indexes, file.source.fingerprint)
            for file in bands
        ],
    )
    return Mosaic(members, placement, covered, area, fingerprint)
