"""Opening rasters with GDAL: quietly, with plain errors, and never too many at once."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager

import rasterio
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from crackgis.errors import CrackgisError
from crackgis.raster.address import Address, Location

# Formats that hold their own pixels. GDAL has others that describe a web service, and would call it.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "WEBP", "BMP", "GIF", "HFA", "GPKG", "ENVI"]
_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # or a folder of tiles is listed once for each of them
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that shortcut does not notice a truncated file
    "GDAL_HTTP_CONNECTTIMEOUT": 20,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 1,
}
_MOST_IDLE_DATASETS = 64
_LEAST_CACHE_BYTES = 64 * 2**20  # GDAL's default is 5% of all memory
_filtering = threading.Lock()
_this_thread = threading.local()


def _screen(record: logging.LogRecord) -> bool:
    # GDAL paints a broken JPEG grey and only warns, which would pass for sound pavement.
    if re.search("premature end|bad huffman code|instead of RST", record.getMessage(), re.IGNORECASE):
        _this_thread.lost_pixels = True
    return not getattr(_this_thread, "is_secret", False)


for _module in ("_env", "_err", "_base", "_io"):
    logging.getLogger(f"rasterio.{_module}").addFilter(_screen)


@contextmanager
def quietly() -> Iterator[None]:
    """Without rasterio's warning about georeferencing. One thread at a time: they share the filters."""
    with _filtering, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


@contextmanager
def reading(path: Location) -> Iterator[None]:
    """Keeps GDAL off stderr in this thread, and turns its failures into one line that names the file.

    What GDAL says of an address quotes it whole, so that is neither logged nor kept as an error's cause.
    """
    _this_thread.lost_pixels, _this_thread.is_secret = False, isinstance(path, Address)
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    except RasterioError as error:
        raise _unreadable(path, f"{error} {error.__cause__}") from (None if _this_thread.is_secret else error)
    finally:
        _this_thread.is_secret = False
    if _this_thread.lost_pixels:
        raise damaged(path)


def damaged(path: Location) -> CrackgisError:
    return CrackgisError(f"{path} is truncated or corrupt; copy or export it again")


def open_dataset(path: Location) -> DatasetReader:
    """Call inside `reading`. A VRT must be local: only then can what it draws on be checked first."""
    try:
        with quietly():
            if isinstance(path, Address):
                return DatasetReader(path.for_gdal, driver=_DRIVERS)
            return DatasetReader(str(path.absolute()), driver=[*_DRIVERS, "VRT"])
    except Exception as error:  # GDAL's own errors have no public base class
        raise RasterioError from error


def _unreadable(path: Location, reason: str) -> CrackgisError:
    if re.search("missing codec|support is not configured", reason):
        return CrackgisError(
            f"{path} uses a compression that crackgis cannot decode; export it from QGIS as a GeoTIFF "
            "with JPEG or DEFLATE"
        )
    if "not recognized as" in reason:
        if not isinstance(path, Address) and path.is_file() and not path.stat().st_size:
            return CrackgisError(f"{path} is empty; copy or export it again")
        return CrackgisError(
            f"{path} is not in a raster format that crackgis reads; export it from QGIS as a GeoTIFF"
        )
    if not isinstance(path, Address):
        return damaged(path)
    status = re.search(r"HTTP response code\b.*?: (\d{3})\b", reason)
    return CrackgisError(
        f"{path} cannot be read{f' (HTTP {status[1]})' if status else ''}; check the address and the "
        "connection, that the link has not expired, and that the server takes range requests"
    )


def colour_table(dataset: DatasetReader, band: int) -> dict[int, tuple[int, ...]]:
    """Empty for a band that is tagged as a palette but has none, as in some VRTs."""
    try:
        return dataset.colormap(band)
    except ValueError:
        return {}


class DatasetPool:
    """Open datasets, each lent to one thread at a time. The longest idle are closed."""

    def __init__(self, cache_bytes: int = 0) -> None:
        self._cache_bytes = max(cache_bytes, _LEAST_CACHE_BYTES)
        self._idle: dict[Hashable, DatasetReader] = {}
        self._lock = threading.Lock()
        self._in_use: dict[Hashable, threading.Lock] = {}

    @contextmanager
    def borrow(self, path: Location, shard: Hashable = None) -> Iterator[DatasetReader]:
        """Waits for any other thread that has the same shard of this file."""
        key = (path, shard)
        with self._in_use.setdefault(key, threading.Lock()):
            with self._lock:
                dataset = self._idle.pop(key, None)
            with ExitStack() as on_failure:
                with reading(path):
                    dataset = dataset or self._open(path)
                    on_failure.callback(dataset.close)
                    yield dataset
                on_failure.pop_all()
            with self._lock:
                self._idle[key] = dataset
        self.close(keep=_MOST_IDLE_DATASETS)

    def _open(self, path: Location) -> DatasetReader:
        if "GDAL_CACHEMAX" not in os.environ:
            set_gdal_config("GDAL_CACHEMAX", self._cache_bytes)
        return open_dataset(path)

    def close(self, keep: int = 0) -> None:
        with self._lock:
            while len(self._idle) > keep:
                self._idle.pop(next(iter(self._idle))).close()
