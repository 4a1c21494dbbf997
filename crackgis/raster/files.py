"""Opening files with GDAL: local ones only, quietly, and never too many at once."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from xml.etree import ElementTree

import rasterio
from rasterio.env import set_gdal_config
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from crackgis.errors import CrackgisError

# Formats that hold their own pixels. GDAL has others that describe a web service, and would call it.
_DRIVERS = ["GTiff", "VRT", "JP2OpenJPEG", "PNG", "JPEG", "WEBP", "BMP", "GIF", "HFA", "GPKG", "ENVI"]
_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # or a folder of tiles is listed once for each of them
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that shortcut does not notice a truncated file
}
_VRT_LINKS = {"sourcefilename", "sourcedataset", "srcdatasource"}
_MOST_IDLE_HANDLES = 64
_GDAL_CACHE_BYTES = 64 * 2**20  # decoded pixels are kept elsewhere, and the default is 5% of all memory
_filtering = threading.Lock()
_this_thread = threading.local()


def _note_lost_pixels(record: logging.LogRecord) -> bool:
    """GDAL paints a broken JPEG grey and only warns, which would pass for sound pavement."""
    if re.search("premature end|bad huffman code|instead of RST", record.getMessage(), re.IGNORECASE):
        _this_thread.lost_pixels = True
    return True


for _logger in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_logger).addFilter(_note_lost_pixels)


@contextmanager
def quietly() -> Iterator[None]:
    """Without rasterio's warning about georeferencing. One thread at a time: they share the filters."""
    with _filtering, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Keeps GDAL off stderr in this thread, and turns its failures into one line that names the file."""
    _this_thread.lost_pixels = False
    try:
        with rasterio.Env(**_SETTINGS):
            yield
    except RasterioError as error:
        raise _unreadable(path, error) from error
    if _this_thread.lost_pixels:
        raise damaged(path)


def damaged(path: Path) -> CrackgisError:
    return CrackgisError(f"{path} is truncated or corrupt; copy or export it again")


def open_dataset(path: Path) -> DatasetReader:
    """Call inside `reading`."""
    if "GDAL_CACHEMAX" not in os.environ:
        set_gdal_config("GDAL_CACHEMAX", _GDAL_CACHE_BYTES)
    try:
        with quietly():
            return DatasetReader(str(path.absolute()), driver=_DRIVERS)
    except Exception as error:  # GDAL's own errors have no public base class
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: BaseException) -> CrackgisError:
    """Only a file that GDAL knows how to read, and cannot, is damaged."""
    reason = f"{error} {error.__cause__}"
    if re.search("missing codec|support is not configured", reason):
        return CrackgisError(
            f"{path} uses a compression that crackgis cannot decode; export it from QGIS as a GeoTIFF "
            "with JPEG or DEFLATE"
        )
    if "not recognized as" not in reason:
        return damaged(path)
    if path.is_file() and not path.stat().st_size:
        return CrackgisError(f"{path} is empty; copy or export it again")
    return CrackgisError(
        f"{path} is not in a raster format that crackgis reads; export it from QGIS as a GeoTIFF"
    )


def colour_table(dataset: DatasetReader, band: int) -> dict[int, tuple[int, ...]]:
    """Empty for a band that is tagged as a palette but has none, as in some VRTs."""
    try:
        return dataset.colormap(band)
    except ValueError:
        return {}


def virtual_layout(path: Path) -> ElementTree.Element | None:
    """The XML of a GDAL virtual file (VRT), or None for any other file."""
    try:
        with path.open("rb") as file:
            head = file.read(1024)
        return ElementTree.parse(path).getroot() if b"<VRTDataset" in head or b"<OGRVRT" in head else None
    except ElementTree.ParseError as error:
        raise damaged(path) from error
    except FileNotFoundError as error:
        raise CrackgisError(f"{path} does not exist; check the path") from error
    except OSError as error:
        raise CrackgisError(f"{path} cannot be read ({error.strerror}); give a readable file") from error


def files_behind(path: Path) -> list[Path]:
    """The file, then all that it draws on if it is a VRT. Checked before GDAL can follow a link anywhere."""
    found = {path.resolve(): path}
    queue = [path]
    for parent in queue:
        layout = virtual_layout(parent)
        for link in layout.iter() if layout is not None else []:
            if link.tag.rpartition("}")[2].lower() not in _VRT_LINKS:
                continue
            name = link.text or ""
            relative = any(key.lower() == "relativetovrt" and value != "0" for key, value in link.items())
            child = parent.parent / name if relative else Path(name)
            if "://" in name or not child.is_file():
                raise CrackgisError(f"{parent} draws on {name}, which is not a local file; rebuild the VRT")
            if child.resolve() not in found:
                found[child.resolve()] = child
                queue.append(child)
    return list(found.values())


class Handles:
    """Open datasets, each lent to one thread at a time. The longest idle are closed."""

    def __init__(self) -> None:
        self._idle: list[tuple[Path, DatasetReader]] = []
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, path: Path) -> Iterator[DatasetReader]:
        with ExitStack() as on_failure:
            with reading(path):
                dataset = self._take(path) or open_dataset(path)
                on_failure.callback(dataset.close)
                yield dataset
            on_failure.pop_all()
        with self._lock:
            self._idle.append((path, dataset))
            if len(self._idle) > _MOST_IDLE_HANDLES:
                self._idle.pop(0)[1].close()

    def _take(self, path: Path) -> DatasetReader | None:
        with self._lock:
            for index in reversed(range(len(self._idle))):
                if self._idle[index][0] == path:
                    return self._idle.pop(index)[1]
        return None

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop()[1].close()
