"""Where a file may hold something, found without decoding it."""

import numpy as np

from crackgis.raster.files import virtual_layout
from crackgis.raster.source import Source
from crackgis.raster.tiff import Tiff


def whole(source: Source) -> np.ndarray:
    return np.array([[0, 0, source.height, source.width]])


def stored_boxes(source: Source, tiff: Tiff | None) -> np.ndarray:
    """N x 4 boxes (top, left, bottom, right) in the file's pixels, outside which nothing is stored."""
    if tiff:
        boxes = _runs(tiff.image.sizes.any(axis=0)) * np.tile(tiff.image.shape, 2)
    elif source.driver == "VRT":
        boxes = _member_boxes(source)
    else:
        boxes = whole(source)
    boxes = boxes.clip(0, [source.height, source.width] * 2)
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _runs(stored: np.ndarray) -> np.ndarray:
    """One box for each run of set cells in a row."""
    rows, columns = np.nonzero(np.diff(stored, axis=1, prepend=False, append=False))
    return np.column_stack([rows[::2], columns[::2], rows[::2] + 1, columns[1::2]])


def _member_boxes(source: Source) -> np.ndarray:
    layout = virtual_layout(source.path)
    members = [] if layout is None else layout.findall("VRTRasterBand/*[SourceFilename]")
    places = [place for member in members if (place := member.find("DstRect")) is not None]
    if not places or len(places) < len(members):
        return whole(source)
    boxes = np.array(
        [[float(place.get(key, 0)) for key in ("yOff", "xOff", "ySize", "xSize")] for place in places]
    )
    corners = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, :2] + boxes[:, 2:])])
    return np.unique(corners.astype(np.int64), axis=0)
