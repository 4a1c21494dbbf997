"""Very wide files that are stored in whole rows, cached on disk.

A row of tiles of such a file does not fit in GDAL's block cache, so each tile would decode the whole width
again. At 92,000 pixels wide that takes 0.1 CPU seconds a tile instead of 0.015, where all of `process` takes
0.15, and it grows with the width.
"""

import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.raster.grid import Box

Read = Callable[[Box], tuple[np.ndarray, np.ndarray | None]]  # bytes, and which are valid (None: all)

_ROWS = 256
_DECODED_AT_ONCE_PX = 5_000_000
_DISK_BYTES = 4 * 2**30


class StripCache:
    """The most recently read strips of a mosaic's files, none of which is over `widest` pixels wide."""

    def __init__(self, widest: int) -> None:
        self._strip = lru_cache(int(np.clip(_DISK_BYTES // (4 * _ROWS * widest), 12, 48)))(_Strip)
        self._lock = threading.Lock()
        self.clear = self._strip.cache_clear

    def read(self, decode: Read, extent: Box, box: Box) -> tuple[np.ndarray, np.ndarray | None]:
        with self._lock:  # one thread goes down the file, once
            strips = [
                self._strip(decode, Box(top, 0, top + _ROWS, extent.right).clipped(extent))
                for top in range(box.top // _ROWS * _ROWS, box.bottom, _ROWS)
            ]
        pixels, valid = zip(*(strip.crop(box) for strip in strips), strict=True)
        return np.concatenate(pixels), np.concatenate(valid)


class _Strip:
    def __init__(self, decode: Read, box: Box) -> None:
        self._box, width = box, box.shape[1]
        step = max(1, _DECODED_AT_ONCE_PX // width)
        try:
            self._files = [tempfile.TemporaryFile(buffering=0) for _ in range(2)]  # noqa: SIM115
            for file in self._files:
                weakref.finalize(self, file.close)
            for top in range(box.top, box.bottom, step):
                pixels, valid = decode(Box(top, 0, top + step, width).clipped(box))
                pixels.tofile(self._files[0])
                (np.ones(pixels.shape[:2], bool) if valid is None else valid).tofile(self._files[1])
        except OSError as error:
            raise CrackgisError(
                f"No room in {tempfile.gettempdir()} to unpack a wide striped raster; "
                "set TMPDIR to a larger disk, or rewrite the raster with gdal_translate -of COG"
            ) from error
        self._channels = pixels.shape[2:]

    def crop(self, box: Box) -> tuple[np.ndarray, np.ndarray]:
        # Mapped anew each time, so that the pages read do not stay in this process's memory.
        pixels = np.memmap(self._files[0], np.uint8, "r", shape=(*self._box.shape, *self._channels))
        valid = np.memmap(self._files[1], bool, "r", shape=self._box.shape)
        place = box.clipped(self._box).within(self._box)
        return np.array(pixels[place]), np.array(valid[place])
