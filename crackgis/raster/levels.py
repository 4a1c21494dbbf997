"""Settling, from one sample of the whole mosaic, what its values are and how they scale."""

from collections.abc import Sequence

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.raster.bands import (
    Bands,
    ImageBands,
    MaskBands,
    finite_values,
    is_featureless,
    looks_like_heights,
    white_level,
)
from crackgis.raster.files import open_dataset, reading
from crackgis.raster.grid import Box
from crackgis.raster.reader import both, read_values

_SIDE = 64
_WINDOWS = 64
_ROUNDS = 8  # a thin road leaves most of its bounding box blank


def image_bands(files: Sequence[Bands], stored: Sequence[np.ndarray], *, vouched: bool) -> list[ImageBands]:
    """`vouched` says that the user named the bands, so they are a picture whatever they look like."""
    whites = {}
    for dtype in {file.source.dtype for file in files if not _is_plain(file)}:
        alike = [
            index for index, file in enumerate(files) if file.source.dtype == dtype and not _is_plain(file)
        ]
        first = files[alike[0]]
        windows = _sample(
            [files[index] for index in alike], [stored[index] for index in alike], skip_flat=True
        )
        values = finite_values(windows)
        whites[dtype] = white_level(first.source, values)
        grey = len(first.indexes) == 1 and not vouched
        if grey and (looks_like_heights(values) or is_featureless(windows, whites[dtype])):
            raise CrackgisError(
                f"{first.source.path} looks like an elevation model, not a photograph; give the orthomosaic "
                "(or --bidx 1, if this is a grey image)"
            )
    return [
        ImageBands(
            file.source,
            file.indexes,
            file.alpha,
            _plain_white(file) if _is_plain(file) else whites[file.source.dtype],
        )
        for file in files
    ]


def mask_bands(files: Sequence[Bands], stored: Sequence[np.ndarray]) -> list[MaskBands]:
    values, path = finite_values(_sample(files, stored, skip_flat=False)), files[0].source.path
    if files[0].source.dtype.kind == "f" and looks_like_heights(values):
        raise CrackgisError(
            f"{path} looks like an elevation model, not a mask; give 0 for background and whole numbers, "
            "or probabilities from 0 to 1, for cracks"
        )
    if files[0].source.dtype.kind != "f" and len(np.unique(values)) > 16 and np.mean(values != 0) > 0.9:
        raise CrackgisError(
            f"{path} is nearly all non-zero, so it is not a crack mask; use `crackgis process` for imagery, "
            "and floats from 0 to 1 for probabilities"
        )
    # JPEG leaves faint ripples round each line.
    return [
        MaskBands(file.source, file.indexes, file.alpha, 127 if file.source.rings else 0) for file in files
    ]


def _is_plain(file: Bands) -> bool:
    return file.source.dtype == np.uint8 or file.source.palette is not None


def _plain_white(file: Bands) -> int:
    if file.source.palette is not None:
        return len(file.source.palette) - 1
    return 2 ** (file.source.bits or 8) - 1


def _sample(files: Sequence[Bands], stored: Sequence[np.ndarray], *, skip_flat: bool) -> list[np.ndarray]:
    """Small windows from seeded random places, as floats, with NaN where nothing was observed."""
    boxes = np.vstack(stored)
    owners = np.repeat(np.arange(len(files)), [len(some) for some in stored])
    sizes = boxes[:, 2:] - boxes[:, :2]
    areas = sizes.prod(axis=1, dtype=float)
    random = np.random.default_rng(0)
    windows: list[np.ndarray] = []
    for _ in range(_ROUNDS):
        picks = random.choice(len(boxes), _WINDOWS, p=areas / areas.sum())
        corners = boxes[picks, :2] + random.integers(np.maximum(sizes[picks] - _SIDE, 0) + 1)
        for owner in np.unique(owners[picks]):
            windows += _windows(files[owner], corners[owners[picks] == owner])
        varied = [window for window in windows if np.nanmin(window) < np.nanmax(window)]
        if not skip_flat or len(varied) >= _WINDOWS // 2:
            break
    return (varied or [window for window in windows if np.nanmax(window)]) if skip_flat else windows


def _windows(file: Bands, corners: np.ndarray) -> list[np.ndarray]:
    source, windows = file.source, []
    with reading(source.path), open_dataset(source.path) as dataset:
        rows = _SIDE if source.tile else 1  # whole rows are dear, and a stream cannot step back
        for top, left in sorted(corners.tolist()):
            box = Box(top, left, top + rows, left + _SIDE**2 // rows).clipped(
                Box(0, 0, source.height, source.width)
            )
            values, valid = read_values(dataset, file, box)
            valid = both(
                valid, file.declared_valid(values) if source.nodata else np.isfinite(values).all(axis=2)
            )
            window = values.astype(float)
            if valid is not None:
                window[~valid] = np.nan
            if valid is None or valid.any():
                windows.append(window)
    return windows
