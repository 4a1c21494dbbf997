"""Telling whether a raster would read as it did before, without reading it.

Merely viewing a raster makes GDAL rewrite its XML documents (a VRT, or an .aux.xml) with statistics.
So those count by what GDAL makes of them, and every other file by its size and time.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

_GDAL_DOCUMENT = re.compile(rb"\s*(<\?xml[^>]*>)?\s*<(VRT|PAM)Dataset\b")
_NO_BEARING_ON_PIXELS = ("Metadata", "Histograms", "SourceProperties")


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def dataset_fingerprint(dataset: DatasetReader) -> str:
    """Of where the dataset's pixels come from, and of all that it declares about their meaning."""
    palettes = [
        dataset.colormap(band)
        for band, colour in enumerate(dataset.colorinterp, 1)
        if colour == ColorInterp.palette
    ]
    return digest(
        [_stamp(Path(name)) for name in dataset.files if not _is_gdal_document(Path(name))],
        [_recipe(xml) for xml in dataset.tags(ns="xml:VRT").values()],
        (dataset.transform[:6], dataset.nodatavals, dataset.mask_flag_enums, dataset.colorinterp, palettes),
        (dataset.scales, dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS")),
    )


def _is_gdal_document(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(_GDAL_DOCUMENT.match(file.read(256)))
    return False


def _stamp(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns


def _recipe(xml: str) -> str:
    """A VRT's instructions for making its pixels."""
    layout = ElementTree.fromstring(xml)
    for parent in list(layout.iter()):
        parent[:] = [child for child in parent if child.tag not in _NO_BEARING_ON_PIXELS]
    return ElementTree.canonicalize(ElementTree.tostring(layout, "unicode"), strip_text=True)
