"""Where a file may hold something, found without decoding it."""

import math
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from crackgis.raster.bands import Bands, valid_in_both
from crackgis.raster.collar import is_white
from crackgis.raster.datasets import DatasetPool
from crackgis.raster.grid import Box
from crackgis.raster.reader import read_values
from crackgis.raster.source import Source
from crackgis.raster.tiff import BlockTable
from crackgis.raster.vrt import vrt_xml

_SMALLEST_BLANK_BLOCK = 128  # wider than any crack


def whole(source: Source) -> np.ndarray:
    return np.array([[0, 0, source.height, source.width]])


def stored_boxes(source: Source, imagery: Bands | None = None) -> np.ndarray:
    """N x 4 boxes (top, left, bottom, right) of the pixels that are stored.

    For `imagery`, blocks that are all collar are left out: most of a diagonal road's rectangle.
    """
    if table := source.block_table:
        stored = table.sizes.max(axis=0) > 0
        if imagery and min(table.shape) >= _SMALLEST_BLANK_BLOCK and source.palette is None:
            stored &= ~_blank_blocks(table, imagery)
        boxes = _runs(stored) * np.tile(table.shape, 2)
    else:
        boxes = _member_boxes(source)
    boxes = boxes.clip(0, [source.height, source.width] * 2)
    return boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]


def _blank_blocks(table: BlockTable, bands: Bands) -> np.ndarray:
    """The copies of the commonest nearly empty block, if that block is collar."""
    source, sizes = bands.source, table.sizes[0]
    small = sizes[(sizes > 0) & (sizes < math.prod(table.shape) // 8)]
    if len(table.sizes) > 1 or not small.size:
        return np.zeros(sizes.shape, bool)
    size = int(np.bincount(small).argmax())
    alike, contents = sizes == size, set()
    # No detail fits in so few bytes, so a sample is enough to tell whether they are all one colour.
    with table.path.open("rb") as file:
        for offset in table.offsets[0][alike][:: 1 + alike.sum() // 2000]:
            file.seek(offset)
            contents.add(file.read(size))
    corner = np.multiply(np.unravel_index(alike.argmax(), alike.shape), table.shape).tolist()
    box = Box(0, 0, *table.shape).moved(*corner).clipped(Box(0, 0, source.height, source.width))
    with closing(DatasetPool()) as datasets:
        # Without the mask, which is stored apart and may differ between blocks that are alike.
        values, opaque = read_values(datasets, replace(bands, source=replace(source, has_mask=False)), box)
    observed = valid_in_both(opaque, bands.declared_valid(values))
    is_blank = (
        (observed is not None and not observed.any())
        or not (values.any() or source.is_ink)
        or (values.dtype == np.uint8 and is_white(values) and alike[[0, 0, -1, -1], [0, -1, 0, -1]].any())
    )
    return alike & (is_blank and len(contents) == 1)


def _runs(stored: np.ndarray) -> np.ndarray:
    """One box for each run of set cells in a row."""
    rows, columns = np.nonzero(np.diff(stored, axis=1, prepend=False, append=False))
    return np.column_stack([rows[::2], columns[::2], rows[::2] + 1, columns[1::2]])


def _member_boxes(source: Source) -> np.ndarray:
    """Where a VRT places its members. Any other file, and a warped VRT, may hold something anywhere."""
    layout = vrt_xml(source.path) if source.driver == "VRT" and isinstance(source.path, Path) else None
    if layout is None or layout.get("subClass"):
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
