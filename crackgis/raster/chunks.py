"""Decoded pieces of files, kept so that neighbouring blocks and their halos share them."""

import math
import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache
from rasterio.errors import RasterioError

from crackgis.errors import CrackgisError

_MEMORY_BYTES = 256 * 2**20
_DISK_BYTES = 4 * 2**30
_MOST_SPOOLS = 64


@dataclass(frozen=True)
class Chunk:
    pixels: np.ndarray
    valid: np.ndarray | None  # None: all

    @property
    def nbytes(self) -> int:
        return self.pixels.nbytes + (0 if self.valid is None else self.valid.nbytes)

    def crop(self, rows: slice, columns: slice) -> "Chunk":
        return Chunk(self.pixels[rows, columns], None if self.valid is None else self.valid[rows, columns])


class Spool:
    """Whole rows of a file too wide for memory, in a temporary file that has no name to leave behind."""

    def __init__(self, slices: Iterable[Chunk]) -> None:
        self._valid: list[np.ndarray | None] = []  # for each row, as bits
        self._lock = threading.Lock()
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            for piece in slices:
                piece.pixels.tofile(self._file)
                rows, self._width, *self._channels = piece.pixels.shape
                self._valid += (
                    [None] * rows if piece.valid is None else list(np.packbits(piece.valid, axis=1))
                )
        except RasterioError:  # also an OSError, but about the raster
            raise
        except OSError as error:
            raise CrackgisError(
                f"No room in {tempfile.gettempdir()} to unpack a wide striped raster; "
                "set TMPDIR to a larger disk, or rewrite the raster with gdal_translate -of COG"
            ) from error
        self.nbytes = len(self._valid) * self._width * math.prod(self._channels)

    def crop(self, rows: slice, columns: slice) -> Chunk:
        pixels = np.empty((rows.stop - rows.start, columns.stop - columns.start, *self._channels), np.uint8)
        valid = np.ones(pixels.shape[:2], bool)
        byte, bit = divmod(columns.start, 8)
        with self._lock:
            for index, row in enumerate(range(rows.start, rows.stop)):
                self._file.seek((row * self._width + columns.start) * math.prod(self._channels))
                self._file.readinto(pixels[index].data)
                if (bits := self._valid[row]) is not None:
                    valid[index] = np.unpackbits(bits[byte:], count=bit + valid.shape[1])[bit:]
        return Chunk(pixels, None if valid.all() else valid)


class ChunkCache:
    """The most recently used chunks. Threads that want the same one wait for one of them to decode it."""

    def __init__(self, wanted_bytes: int) -> None:
        room = min(wanted_bytes, _MEMORY_BYTES)
        self._memory: LRUCache = LRUCache(room, lambda chunk: min(chunk.nbytes, room // 4))
        self._disk: LRUCache = LRUCache(
            _DISK_BYTES, lambda spool: np.clip(spool.nbytes, _DISK_BYTES // _MOST_SPOOLS, _DISK_BYTES // 12)
        )
        self._lock = threading.Lock()
        self._decoding = [threading.Lock() for _ in range(251)]

    def get(self, key: Hashable, turn: Hashable, decode: Callable[[], Chunk | Spool]) -> Chunk | Spool:
        """Chunks with the same `turn` are never decoded at the same time."""
        if found := self._find(key):
            return found
        with self._decoding[hash(turn) % len(self._decoding)]:
            if found := self._find(key):
                return found
            chunk = decode()
            with self._lock:
                (self._disk if isinstance(chunk, Spool) else self._memory)[key] = chunk
            return chunk

    def _find(self, key: Hashable) -> Chunk | Spool | None:
        with self._lock:
            return self._memory.get(key) or self._disk.get(key)

    def clear(self) -> None:
        with self._lock:
            self._memory.clear()
            self._disk.clear()
