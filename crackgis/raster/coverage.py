"""Where a file may hold something, found without decoding it."""

from dataclasses import replace

import numpy as np

from crackgis.raster.bands import Bands, both
from crackgis.raster.collar import is_white
from crackgis.raster.files import open_dataset, reading, virtual_layout
from crackgis.raster.grid import Box
from crackgis.raster.reader import read_values
from crackgis.raster.source import Source
from crackgis.raster.tiff import Tiff

_SMALLEST_BLANK_TILE = 128  # wider than any crack


def whole(source: Source) -> np.ndarray:
    return np.array([[0, 0, source.height, source.width]])


def stored_boxes(source: Source, tiff: Tiff | None, blank: np.ndarray | np.bool_ = np.False_) -> np.ndarray:
    """N x 4 boxes (top, left, bottom, right) of the file's pixels that are stored, and not `blank`."""
    if tiff:
        boxes = _runs((tiff.image.sizes.max(axis=0) > 0) & ~blank) * np.tile(tiff.image.shape, 2)
    elif source.driver == "VRT":
        boxes = _member_boxes(source)
    else:
        boxes = whole(source)
    boxes = boxes.clip(0, [source.height, source.width] * 2)
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def pictured_boxes(bands: Bands, tiff: Tiff | None) -> np.ndarray:
    """As `stored_boxes`, without the tiles that are all collar: most of a diagonal road's rectangle."""
    source = bands.source
    if not tiff or min(tiff.image.shape) < _SMALLEST_BLANK_TILE or source.palette is not None:
        return stored_boxes(source, tiff)
    repeated = tiff.repeated_tiles()
    if not repeated.any():
        return stored_boxes(source, tiff)
    top, left = (np.array(np.unravel_index(repeated.argmax(), repeated.shape)) * tiff.image.shape).tolist()
    box = Box(0, 0, *tiff.image.shape).moved(top, left).clipped(Box(0, 0, source.height, source.width))
    with reading(source.path), open_dataset(source.path) as dataset:
        # Without the mask, which is stored apart and may differ between tiles that are alike.
        values, opaque = read_values(dataset, replace(bands, source=replace(source, has_mask=False)), box)
    observed = both(opaque, bands.declared_valid(values))
    is_blank = (
        (observed is not None and not observed.any())
        or not (values.any() or source.is_ink)
        or (values.dtype == np.uint8 and is_white(values) and repeated[[0, 0, -1, -1], [0, -1, 0, -1]].any())
    )
    return stored_boxes(source, tiff, repeated & is_blank)


def _runs(stored: np.ndarray) -> np.ndarray:
    """One box for each run of set cells in a row."""
    rows, columns = np.nonzero(np.diff(stored, axis=1, prepend=False, append=False))
    return np.column_stack([rows[::2], columns[::2], rows[::2] + 1, columns[1::2]])


def _member_boxes(source: Source) -> np.ndarray:
    layout = virtual_layout(source.path)
    if layout is None or layout.get("subClass"):  # warped
        return whole(source)
    members = layout.findall("VRTRasterBand/*[SourceFilename]")
    places = [place for member in members if (place := member.find("DstRect")) is not None]
    if len(places) < len(members):
        return whole(source)
    boxes = np.array(
        [[float(place.get(key, 0)) for key in ("yOff", "xOff", "ySize", "xSize")] for place in places]
    )
    boxes = boxes.reshape(-1, 4)
    corners = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, :2] + boxes[:, 2:])])
    return np.unique(corners.astype(np.int64), axis=0)
