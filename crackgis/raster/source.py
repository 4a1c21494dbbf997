"""What one raster file declares about itself."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyproj
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader

from crackgis.errors import CrackgisError
from crackgis.raster.address import Address, Location
from crackgis.raster.datasets import colour_table, damaged, open_dataset, reading
from crackgis.raster.fingerprint import dataset_fingerprint, digest
from crackgis.raster.tiff import BlockTable, read_block_table
from crackgis.raster.vrt import files_behind, vrt_xml

MOST_PIXELS = 500 * 10**9
LONGEST_SIDE = 4_000_000
_LARGEST_BLOCK = 2**30  # values that GDAL must decode in one piece
_STREAMS = {"PNG", "JPEG", "GIF"}
_DATE_TAGS = ("ACQUISITIONDATETIME", "ACQUISITIONDATE", "EXIFDATETIMEORIGINAL", "CAPTUREDATE", "FLIGHTDATE")


@dataclass(frozen=True, eq=False)
class Source:
    path: Location
    files: tuple[Path, ...]  # the local ones, with its sidecars, and a VRT's members
    driver: str
    width: int
    height: int
    transform: Affine | None
    crs: pyproj.CRS | None
    has_control_points: bool
    dtype: np.dtype
    bits: int | None  # when fewer than the type holds are declared
    colours: tuple[ColorInterp, ...]
    names: tuple[str, ...]  # the bands' descriptions, in lower case
    is_ink: bool  # higher values are darker
    palette: np.ndarray | None  # RGBA rows
    nodata: float | None
    scale: float  # what the first band declares that a stored 1 is worth
    offset: float
    has_mask: bool
    lossy: bool
    is_jpeg: bool  # which rings round sharp edges
    block: tuple[int, int] | None  # rows and columns as stored; None when whole rows must be decoded
    streamed: bool  # can only be decoded from the top
    dates: dict[Location, tuple[datetime.date, ...]]  # its own tags, or else those of a VRT's members
    block_table: BlockTable | None
    fingerprint: str

    @property
    def pixel_bytes(self) -> int:
        return len(self.colours) * self.dtype.itemsize + self.has_mask


def describe(path: Location) -> Source:
    linked = [] if isinstance(path, Address) else files_behind(path)
    # Each member of a VRT must pass as a file of its own, and the VRT is stored however they are.
    nested = {file for file in linked[1:] if vrt_xml(file) is not None}
    members = [describe(file) for file in linked[1:] if file not in nested]
    if len(linked) > 1 and not members:
        raise damaged(path)
    inner = members[0] if members else None
    with reading(path), open_dataset(path) as dataset:
        _check_size(path, dataset)
        sidecars = map(Path, dataset.files if linked else [])
        files = [*linked, *sidecars, *(file for member in members for file in member.files)]
        streamed = inner.streamed if inner else dataset.driver in _STREAMS
        rows, columns = dataset.block_shapes[0]
        if inner:
            striped = inner.block is None and inner.width > 1024
        else:
            striped = streamed or (columns == dataset.width and rows != columns)
        compression = dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", dataset.driver)
        white_is_zero = dataset.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES"
        dates: dict[Location, tuple[datetime.date, ...]] = (
            {path: own} if (own := _acquisition_dates(dataset)) else {}
        )
        bits = dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS")
        has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
        is_local_tiff = dataset.driver == "GTiff" and isinstance(path, Path)
        return Source(
            # A copy may be read from another working directory.
            path=path.absolute() if isinstance(path, Path) else path,
            files=tuple(dict.fromkeys(file.absolute() for file in files)),
            driver=dataset.driver,
            width=dataset.width,
            height=dataset.height,
            transform=None if dataset.transform.is_identity else dataset.transform,
            crs=_crs(path, dataset),
            has_control_points=bool(dataset.gcps[0]),
            dtype=np.dtype(dataset.dtypes[0]),
            bits=int(bits) if bits else None,
            colours=dataset.colorinterp,
            names=tuple((name or "").strip().lower() for name in dataset.descriptions),
            is_ink=white_is_zero or ColorInterp.cyan in dataset.colorinterp,
            palette=_palette(dataset),
            nodata=dataset.nodata,
            scale=dataset.scales[0],
            offset=dataset.offsets[0],
            has_mask=has_mask,
            lossy=inner.lossy if inner else bool(re.search("JPEG|JP2|WEBP|JXL", compression)),
            is_jpeg=inner.is_jpeg if inner else compression.endswith("JPEG"),
            block=None if striped else (rows, columns),
            streamed=streamed,
            dates=dates or {file: tags for member in members for file, tags in member.dates.items()},
            block_table=read_block_table(linked[0].absolute(), has_mask) if is_local_tiff else None,
            fingerprint=digest(
                dataset_fingerprint(path, dataset),
                [member.fingerprint for member in members],
                [_fingerprint(file) for file in sorted(nested)],
            ),
        )


def _fingerprint(path: Path) -> str:
    with open_dataset(path) as dataset:
        return dataset_fingerprint(path, dataset)


def _check_size(path: Location, dataset: DatasetReader) -> None:
    if dataset.count == 0 or "complex" in dataset.dtypes[0]:
        raise CrackgisError(f"{path} holds no single image; export the orthomosaic as a GeoTIFF")
    rows, columns = dataset.block_shapes[0]
    if dataset.width * dataset.height > MOST_PIXELS or max(dataset.shape) > LONGEST_SIDE:
        raise CrackgisError(
            f"{path} declares {dataset.width:,} x {dataset.height:,} pixels, over the limit of "
            f"{MOST_PIXELS // 10**9} gigapixels or {LONGEST_SIDE:,} a side; if that is true, give it as tiles"
        )
    if rows * columns * dataset.count > _LARGEST_BLOCK:
        raise CrackgisError(
            f"{path} is stored in blocks of {columns:,} x {rows:,} pixels, too large to read; "
            "rewrite it with gdal_translate -of COG"
        )


def _crs(path: Location, dataset: DatasetReader) -> pyproj.CRS | None:
    if dataset.crs:
        return _parsed_crs(dataset.crs.to_wkt(version="WKT2_2019"))
    if isinstance(path, Path):  # GDAL reads the world file next to an image, but not its .prj
        with suppress(OSError, pyproj.exceptions.CRSError):
            return _parsed_crs(path.with_suffix(".prj").read_text(encoding="utf-8-sig", errors="replace"))
    return None


@lru_cache(maxsize=8)
def _parsed_crs(text: str) -> pyproj.CRS:
    """Shared, so that thousands of tiles hold and compare one object."""
    return pyproj.CRS.from_user_input(text)


def _palette(dataset: DatasetReader) -> np.ndarray | None:
    if dataset.colorinterp[0] != ColorInterp.palette or dataset.dtypes[0] not in ("uint8", "uint16"):
        return None
    if not (entries := colour_table(dataset, 1)):
        return None
    palette = np.zeros((np.iinfo(dataset.dtypes[0]).max + 1, 4), np.uint8)
    palette[list(entries)] = list(entries.values())
    return palette


def _acquisition_dates(dataset: DatasetReader) -> tuple[datetime.date, ...]:
    tags = dataset.tags() | dataset.tags(ns="EXIF") | dataset.tags(ns="IMAGERY")
    tags = {name.upper().replace("_", ""): value for name, value in tags.items()}
    stamps = [tags.get(name, "") for name in _DATE_TAGS]
    # TIFF's own date is when the file was saved, except that OpenDroneMap puts the mean capture time there.
    if tags.get("TIFFTAGSOFTWARE", "").startswith("ODM "):
        stamps.append(tags.get("TIFFTAGDATETIME", ""))
    dates = []
    for stamp in stamps:
        with suppress(ValueError):
            dates.append(datetime.date.fromisoformat(re.sub("[-:/]", "", stamp)[:8]))
    return tuple(dates)
