"""Writing a file so that it appears whole or not at all, and never costs the user another."""

import errno
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.files.drafts import draft_folder, try_writing
from crackgis.files.in_use import is_in_use
from crackgis.files.paths import StrPath, file_of, is_database
from crackgis.files.seal import edited_tables

_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def check_output(path: StrPath, *, overwrite: bool, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output that cannot, or must not, be written."""
    path = Path(path)
    if not path.parent.is_dir():
        raise CrackgisError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
    try:
        try_writing(path.resolve())
    except OSError as error:
        cause = "its folder is read-only" if error.errno in _READ_ONLY else error.strerror
        raise CrackgisError(f"Cannot write {path}: {cause}. Choose another.") from error
    if not path.exists():
        if path.suffix.lower() == ".gpkg" and is_in_use(path):
            raise _open_elsewhere(path)
        return
    if any(file.exists() and path.samefile(file) for file in map(file_of, inputs)):
        raise CrackgisError(f"{path} is also an input. Choose another output.")
    if not path.is_file():
        raise CrackgisError(f"{path} is not a file. Give the name of the file to write.")
    if not overwrite:
        raise already_exists(path)
    if is_database(path):
        _check_database(path)


def already_exists(path: Path) -> CrackgisError:
    fix = "Choose another name, or pass --overwrite."
    return CrackgisError(f"{path} already exists.", fix, code="exists", option="out")


@contextmanager
def replacing(path: StrPath, *, overwrite: bool, inputs: Iterable[StrPath] = ()) -> Iterator[Path]:
    """Yield a draft path, which becomes `path` if the block succeeds.

    Enter it before the long work: the checks run on the way in, and again just before the swap.
    """
    path, inputs = Path(path), list(inputs)
    if path.is_symlink():
        path = path.resolve()
    try:
        check_output(path, overwrite=overwrite, inputs=inputs)
        with draft_folder(path) as folder:
            draft = folder / path.name
            yield draft
            check_output(path, overwrite=overwrite, inputs=inputs)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            # SQLite would replay the journal of an earlier file of this name into the new one.
            for suffix in ("-wal", "-shm", "-journal"):
                Path(f"{path}{suffix}").unlink(missing_ok=True)
            draft.replace(path)
    except OSError as error:
        raise CrackgisError(f"Cannot write {path}: {error.strerror or error}.") from error


def _check_database(path: Path) -> None:
    """Refuse to replace a GeoPackage that is in use, or that may hold anyone's work."""
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as database:
            reason = _protection(edited_tables(database))
    except sqlite3.Error as error:
        if "locked" in str(error):
            raise _open_elsewhere(path) from error
        reason = f"cannot be checked for edits ({error})"
    if reason:
        raise CrackgisError(
            f"{path} {reason}, and is never overwritten. Choose another name, or delete it yourself."
        )
    # The last connection to close removes the log, so one that remains belongs to another program.
    if Path(f"{path}-wal").exists() or is_in_use(path):
        raise _open_elsewhere(path)


def _protection(edited: list[str] | None) -> str | None:
    if edited is None:
        return "is not a survey or a trend with crackgis's checksums, so may hold someone's edits"
    names = [name for name in edited if not name.startswith("gpkg_")] or edited
    return f"holds someone's decisions or edits (in {', '.join(names)})" if edited else None


def _open_elsewhere(path: Path) -> CrackgisError:
    return CrackgisError(
        f"{path} is open in another program, such as QGIS. Close it or remove its layers there, "
        "or choose another name."
    )
