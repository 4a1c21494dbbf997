"""Telling whether a raster would read as it did before, without reading it.

Merely viewing a raster makes GDAL rewrite its XML documents (a VRT, or an .aux.xml) with statistics.
So those count by what GDAL makes of them, and every other file by its size, time and a sample.
"""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from crackgis.raster.address import Address, Location
from crackgis.raster.datasets import colour_table

_GDAL_DOCUMENT = re.compile(rb"\s*(<\?xml[^>]*>)?\s*<(VRT|PAM)Dataset\b")
_NO_BEARING_ON_PIXELS = ("Metadata", "Histograms", "SourceProperties")
_SAMPLES, _SAMPLE_BYTES = 8, 4096


def digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def dataset_fingerprint(path: Location, dataset: DatasetReader) -> str:
    """Of where the dataset's pixels come from, and of all that it declares about their meaning."""
    palettes = [
        colour_table(dataset, band)
        for band, colour in enumerate(dataset.colorinterp, 1)
        if colour == ColorInterp.palette
    ]
    if isinstance(path, Address):  # GDAL tells neither its size nor its time, so some pixels stand in
        row, column = dataset.height // 2, dataset.width // 2
        middle = dataset.read(1, window=((row, row + 16), (column, column + 256)))
        stamps: object = (path.for_gdal, dataset.shape, middle.tobytes())
    else:
        stamps = [_stamp(Path(name)) for name in dataset.files if not _is_gdal_document(Path(name))]
    return digest(
        stamps,
        [_recipe(xml) for xml in dataset.tags(ns="xml:VRT").values()],
        (dataset.transform[:6], dataset.nodatavals, dataset.mask_flag_enums, dataset.colorinterp, palettes),
        (dataset.scales, dataset.offsets, dataset.descriptions),
        dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS"),
    )


def _is_gdal_document(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return bool(_GDAL_DOCUMENT.match(file.read(256)))
    return False


def _stamp(path: Path) -> tuple[str, int, int, str]:
    """Uncompressed rasters of one shape are all one size, and an archive can give them all one time."""
    status, sample = path.stat(), hashlib.sha256()
    with suppress(OSError), path.open("rb", buffering=0) as file:
        for index in range(_SAMPLES):
            file.seek(status.st_size * index // _SAMPLES)
            sample.update(file.read(_SAMPLE_BYTES))
    return str(path), status.st_size, status.st_mtime_ns, sample.hexdigest()


def _recipe(xml: str) -> str:
    """A VRT's instructions for making its pixels."""
    layout = ElementTree.fromstring(xml)
    # A warp's metadata is its camera model, which does move pixels.
    for parent in [element for element in layout.iter() if not element.tag.endswith("Transformer")]:
        parent[:] = [child for child in parent if child.tag not in _NO_BEARING_ON_PIXELS]
    return ElementTree.canonicalize(ElementTree.tostring(layout, "unicode"), strip_text=True)
