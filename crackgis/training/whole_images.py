"""Running a model over a labelled image of any size, as `process` would."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from crackgis.extract.branches import centreline_pixels
from crackgis.models import Maps, ModelSpec
from crackgis.training.samples import Sample

NOMINAL_GSD_MM = 3.0
"""For photographs, which have no scale: spurs and gaps are judged in ground units."""


def predict_whole(predict: Callable[[np.ndarray], Maps], spec: ModelSpec, image: np.ndarray) -> Maps:
    maps = np.empty((len(spec.outputs), *image.shape[:2]), np.uint8)
    for rows, columns in product(*(_spans(side, spec) for side in image.shape[:2])):
        window, kept, place = zip(rows, columns, strict=True)
        maps[:, *place] = np.array(list(predict(image[window]).values()))[:, *kept]
    return dict(zip(spec.outputs, maps, strict=True))


def centreline_of(sample: Sample, maps: Maps, spec: ModelSpec) -> np.ndarray:
    gsd_mm = sample.gsd_mm or NOMINAL_GSD_MM
    return centreline_pixels(maps["skeleton"], spec.skeleton_low, spec.skeleton_high, gsd_mm)


def _spans(side: int, spec: ModelSpec) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: what a tile reads, the part of that which it keeps, and where that part belongs."""
    start = 0
    while start < side:
        first = max(start - spec.halo, 0)
        last = min(first + spec.tile + 2 * spec.halo, side)
        stop = side if last == side else last - spec.halo
        yield slice(first, last), slice(start - first, stop - first), slice(start, stop)
        start = stop
