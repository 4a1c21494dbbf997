"""Folders beside an output, in which it is written before it takes its place."""

import re
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

_DRAFT = re.compile(r"\.(.+)\.draft-\w+")
# SQLite's locks work on every system and over a share, and they end with the process that holds them.
_LOCK = ".crackgis-lock"


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """A folder for a draft of `path`. If the run is killed, the next to write beside it clears the folder."""
    _clear_abandoned(path)
    with ExitStack() as stack:
        folder = _new_folder(path)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        with suppress(sqlite3.Error):  # Some network drives have no locks.
            lock = stack.enter_context(closing(sqlite3.connect(folder / _LOCK)))
            lock.executescript(
                """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
                   PRAGMA user_version = 1;"""
            )
        yield folder


def try_writing(path: Path) -> None:
    """Raise OSError if no draft can be made. `os.access` cannot tell, for it ignores Windows's ACLs."""
    folder = _new_folder(path)
    with suppress(OSError):
        folder.rmdir()


def _new_folder(path: Path) -> Path:
    # Not `mkdtemp`. On Windows it would leave the output readable by its owner alone, and it retries
    # for hours in a folder that is protected.
    folder = path.with_name(f".{path.name}.draft-{secrets.token_hex(4)}")
    folder.mkdir()
    return folder


def _clear_abandoned(path: Path) -> None:
    with suppress(OSError):
        for folder in path.parent.iterdir():
            if (match := _DRAFT.fullmatch(folder.name)) and _is_abandoned(folder, match[1] == path.name):
                shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path, is_same_output: bool) -> bool:
    try:
        # A lock is taken before it is written, so only an empty one leaves any doubt.
        if not (folder / _LOCK).is_file() or not (folder / _LOCK).stat().st_size:
            return is_same_output
        with closing(sqlite3.connect(folder / _LOCK, timeout=0)) as lock:
            lock.execute("PRAGMA user_version")
    except (OSError, sqlite3.Error):
        return False
    return True
