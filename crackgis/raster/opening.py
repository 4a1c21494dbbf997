"""Opening the user's rasters, or saying in one line why not."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.raster.area import area_of_interest
from crackgis.raster.bands import ImageBands, MaskBands, choose_bands
from crackgis.raster.coverage import pictured_boxes, stored_boxes, whole
from crackgis.raster.fingerprint import digest
from crackgis.raster.grid import mapped_boxes
from crackgis.raster.levels import image_bands
from crackgis.raster.mask_levels import mask_bands
from crackgis.raster.mosaic import Member, Mosaic
from crackgis.raster.placement import Placement, place
from crackgis.raster.source import Source, describe
from crackgis.raster.tiff import Tiff

Paths = StrPath | Iterable[StrPath]

_LARGEST_DENSE_MASK = 2 * 10**9  # pixels


def open_imagery(
    paths: Paths,
    *,
    bidx: Sequence[int] | None = None,
    crs: Any = None,
    gsd_mm: float | None = None,
    aoi: StrPath | None = None,
    bounds: Sequence[float] | None = None,
) -> Mosaic:
    """One orthomosaic, from one file or many.

    `bidx` names one grey band, or red, green and blue, counted from 1. `crs` replaces the files' own.
    `gsd_mm` places a photo that has no georeferencing. `aoi` (a vector file) and `bounds` (left, bottom,
    right, top in the raster's CRS) limit what counts as observed.
    """
    sources = _describe_all(paths)
    placement = place(sources, crs, gsd_mm)
    tiffs = [Tiff.open(source) for source in sources]
    chosen = [choose_bands(source, bidx) for source in sources]
    stored = [pictured_boxes(bands, tiff) for bands, tiff in zip(chosen, tiffs, strict=True)]
    _check_not_empty(sources, stored)
    return _mosaic(image_bands(chosen, stored, vouched=bool(bidx)), tiffs, stored, placement, aoi, bounds)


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
    tiffs = [Tiff.open(source) for source in sources]
    stored = [
        whole(source) if _gaps_are_background(source) else stored_boxes(source, tiff)
        for source, tiff in zip(sources, tiffs, strict=True)
    ]
    _check_not_empty(sources, stored)
    bands = mask_bands(sources, stored, bidx, threshold, invert)
    return _mosaic(bands, tiffs, stored, placement, aoi, bounds)


def _describe_all(paths: Paths) -> list[Source]:
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not names:
        raise CrackgisError("No raster was given; name at least one file")
    return [describe(path) for path in dict.fromkeys(map(Path, names))]


def _gaps_are_background(source: Source) -> bool:
    """Tiles never written read as zero. In a vast mask they are the land beside the road instead."""
    return not source.nodata and source.width * source.height <= _LARGEST_DENSE_MASK


def _check_not_empty(sources: Sequence[Source], stored: Sequence[np.ndarray]) -> None:
    if not any(len(boxes) for boxes in stored):
        raise CrackgisError(f"{sources[0].path} holds nothing but nodata; check how it was exported")


def _mosaic(
    bands: Sequence[ImageBands | MaskBands],
    tiffs: Sequence[Tiff | None],
    stored: Sequence[np.ndarray],
    placement: Placement,
    aoi: StrPath | None,
    bounds: Sequence[float] | None,
) -> Mosaic:
    members = [Member(*parts) for parts in zip(bands, tiffs, placement.to_files, strict=True)]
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
