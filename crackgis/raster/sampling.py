"""A seeded sample of a mosaic's stored values, from which their meaning is settled once for all files."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from crackgis.raster.bands import Bands
from crackgis.raster.datasets import DatasetPool
from crackgis.raster.grid import Box
from crackgis.raster.reader import read_values

_ROUNDS = (64, 128, 256, 512, 1024, 2048)  # a thin road leaves most of its bounding box blank
_MOST_DECODED_PIXELS = 256 * 10**6


class Sample(NamedTuple):
    values: np.ndarray  # H x W x bands, as stored
    opaque: np.ndarray  # by the file's alpha or mask
    file: Bands


def sample_rounds(
    files: Sequence[Bands], stored: Sequence[np.ndarray], side: int
) -> Iterator[Iterator[Sample]]:
    """Windows of about `side` from all over the stored boxes, in rounds, for a caller that stops early."""
    stored = [_stacked(some) for some in stored]
    boxes = np.vstack(stored)
    owners = np.repeat(np.arange(len(files)), [len(some) for some in stored])
    # Whole rows are dear, so a striped file gives fewer and longer ones.
    shapes = np.array([(side, side) if file.source.block else (side // 4, side * 4) for file in files])[
        owners
    ]
    cells = -(-(boxes[:, 2:] - boxes[:, :2]) // shapes)
    starts = np.append(0, cells.prod(axis=1).cumsum())
    widest = max(side if file.source.block else file.source.width // 4 for file in files)
    count = min(starts[-1], _ROUNDS[-1], max(_ROUNDS[0], _MOST_DECODED_PIXELS // (side * max(side, widest))))
    drawn = np.random.default_rng(0).choice(starts[-1], count, replace=False)

    def read(picks: np.ndarray) -> Iterator[Sample]:
        with closing(DatasetPool()) as datasets:
            for pick in np.sort(picks):  # a stream cannot step back
                index = np.searchsorted(starts, pick, "right") - 1
                corner = boxes[index, :2] + shapes[index] * divmod(pick - starts[index], cells[index, 1])
                box = Box(0, 0, *shapes[index].tolist()).moved(*corner.tolist())
                file = files[owners[index]]
                values, opaque = read_values(datasets, file, box.clipped(Box(*boxes[index].tolist())))
                yield Sample(values, np.ones(values.shape[:2], bool) if opaque is None else opaque, file)

    return (read(picks) for picks in np.split(drawn, _ROUNDS[:-1]) if len(picks))


def _stacked(boxes: np.ndarray) -> np.ndarray:
    """Boxes that continue each other downwards, as a file's strips do, joined into one."""
    if not len(boxes):
        return boxes
    boxes = boxes[np.lexsort((boxes[:, 0], boxes[:, 3], boxes[:, 1]))]
    breaks = (boxes[1:, [0, 1, 3]] != boxes[:-1, [2, 1, 3]]).any(axis=1)
    return np.hstack([boxes[np.append(True, breaks), :2], boxes[np.append(breaks, True), 2:]])
