"""Finished tiles, kept beside the output so that a run that stops can carry on."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import safetensors.numpy

from crackgis.errors import CrackgisError
from crackgis.extract.extractor import Arrays
from crackgis.pipeline.jobs import TileResult
from crackgis.raster import Tile

_DONE = ""  # the part that is saved last for each tile
_COMMIT_SECONDS = 0.25
_WORTH_KEEPING_SECONDS = 10.0


class Checkpoint:
    def __init__(self, database: sqlite3.Connection, key: str) -> None:
        self._database = database
        self._committed_at = -math.inf
        # The lock is held until the file closes, so two runs never share it.
        database.executescript(
            """PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 65536; PRAGMA synchronous = NORMAL;
               BEGIN EXCLUSIVE;
               CREATE TABLE IF NOT EXISTS run (key TEXT);
               CREATE TABLE IF NOT EXISTS tiles
                   (part, row, col, height, width, arrays, PRIMARY KEY (part, row, col));
               COMMIT;"""
        )
        if database.execute("SELECT key FROM run").fetchall() != [(key,)]:
            with database:
                database.execute("DELETE FROM tiles")
                database.execute("DELETE FROM run")
                database.execute("INSERT INTO run VALUES (?)", (key,))
        self.resumed = {tile for tile, _ in self.results(_DONE)}
        """The tiles that an earlier run of the same command finished."""

    def add(self, tile: Tile, result: TileResult) -> None:
        place = [int(number) for number in (tile.row, tile.col, tile.height, tile.width)]
        parts: TileResult = {**result, _DONE: {}}
        for part, arrays in parts.items():
            # Plain arrays, so that reading a checkpoint back runs no code.
            packed = safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items()})
            self._database.execute("REPLACE INTO tiles VALUES (?, ?, ?, ?, ?, ?)", (part, *place, packed))
        if time.monotonic() - self._committed_at > _COMMIT_SECONDS:
            self.commit()

    def commit(self) -> None:
        self._database.commit()
        self._committed_at = time.monotonic()

    def results(self, part: str) -> Iterator[tuple[Tile, Arrays]]:
        """One part of the result of each tile that observed any ground, in reading order."""
        query = "SELECT row, col, height, width, arrays FROM tiles WHERE part = ? ORDER BY row, col"
        for *place, packed in self._database.execute(query, [part]):
            yield Tile(*place), safetensors.numpy.load(packed)


@contextmanager
def checkpoint_for(out: Path, key: str) -> Iterator[Checkpoint]:
    """The work so far on `out`, if it was done under the same `key`. It is deleted when the run succeeds."""
    path = out.with_name(f".{out.name}.resume")
    started_at, was_there = time.monotonic(), path.exists()
    try:
        with closing(sqlite3.connect(path, timeout=0)) as database:
            checkpoint = Checkpoint(database, key)
            try:
                yield checkpoint
            finally:
                checkpoint.commit()
    except sqlite3.Error as error:
        raise CrackgisError(_explanation(error, out, path)) from error
    except CrackgisError:
        if not was_there and time.monotonic() - started_at < _WORTH_KEEPING_SECONDS:
            _delete(path)
        raise
    _delete(path)


def _delete(path: Path) -> None:
    path.unlink()
    Path(f"{path}-journal").unlink(missing_ok=True)


def _explanation(error: sqlite3.Error, out: Path, path: Path) -> str:
    if error.sqlite_errorname == "SQLITE_BUSY":
        return f"Another run is writing {out}. Wait for it, or choose another name."
    if error.sqlite_errorname in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
        return f"The work saved in {path} is damaged. Delete that file and run the command again."
    return (
        f"Cannot write in {out.absolute().parent}: {error}. Check that the folder is writable and has room, "
        "then run the same command to carry on."
    )
