"""Writing a file so that it appears whole or not at all, and never costs the user another."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crackgis.errors import CrackgisError

StrPath = str | os.PathLike[str]

_SQLITE_HEADER = b"SQLite format 3\0"


def check_output(path: StrPath, *, overwrite: bool, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse an output that cannot, or must not, be written."""
    path = Path(path)
    if not path.parent.is_dir():
        raise CrackgisError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")
    if not os.access(path.resolve().parent, os.W_OK):
        raise CrackgisError(f"Cannot write {path}: its folder is read-only. Choose another.")
    if not path.exists():
        return
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise CrackgisError(f"{path} is also an input. Choose another output.")
    if not path.is_file():
        raise CrackgisError(f"{path} is not a file. Give the name of the file to write.")
    if not overwrite:
        raise CrackgisError(f"{path} already exists. Choose another name, or pass --overwrite.")
    if is_database(path):
        _check_database(path)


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
        with tempfile.TemporaryDirectory(prefix=_draft_prefix(path), dir=path.parent) as folder:
            draft = Path(folder) / path.name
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


def remove_drafts(path: Path) -> None:
    """Clear what a killed run left of its drafts. The caller knows that no live run is writing `path`."""
    for folder in path.parent.iterdir():
        if folder.name.startswith(_draft_prefix(path)):
            shutil.rmtree(folder, ignore_errors=True)


def vector_path(path: StrPath, *, writing: bool = False) -> str:
    """The path to hand to pyogrio, which reads some names as an address and would then open another file."""
    from pyogrio.util import vsi_path

    whole, name = str(Path(path).absolute()), Path(path).name
    if vsi_path(whole) not in (whole, f"/vsizip/{whole}"):
        raise CrackgisError(f"{name} has ! or ; in its name or its folder's. Use another name or folder.")
    if writing and name.lower().endswith(".zip"):
        raise CrackgisError(f"A GeoPackage cannot be written as {name}. End its name with .gpkg.")
    return whole


def is_database(path: StrPath) -> bool:
    try:
        with Path(path).open("rb") as file:
            return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False


def seal(database: sqlite3.Connection) -> None:
    """Record the state of a GeoPackage's layers, so that a person's later edits to them can be told."""
    database.execute("CREATE TABLE IF NOT EXISTS crackgis_seal (layers TEXT)")
    database.execute("DELETE FROM crackgis_seal")
    database.execute("INSERT INTO crackgis_seal VALUES (?)", (repr(layer_states(database)),))


def is_edited(database: sqlite3.Connection) -> bool:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'crackgis_seal'").fetchone():
        return False
    return not database.execute(
        "SELECT 1 FROM crackgis_seal WHERE layers = ?", (repr(layer_states(database)),)
    ).fetchone()


def layer_states(database: sqlite3.Connection) -> list[tuple]:
    """Each layer's name, GDAL's stamp of its last edit, and its count. Review is judged by its values."""
    rows = database.execute(
        """SELECT table_name, last_change, feature_count
           FROM gpkg_contents LEFT JOIN gpkg_ogr_contents USING (table_name)
           WHERE data_type = 'features' AND table_name != 'review' ORDER BY table_name"""
    )
    return [tuple(row) for row in rows]


def _draft_prefix(path: Path) -> str:
    return f".{path.name}.draft-"


def _check_database(path: Path) -> None:
    """Refuse to replace a GeoPackage that is in use, or that holds an inspector's work."""
    try:
        with closing(sqlite3.connect(path, timeout=0.2)) as database:
            reviewed = _holds_decisions(database) or is_edited(database)
    except sqlite3.OperationalError as error:
        raise CrackgisError(f"{path} is in use ({error}). Close it, or choose another name.") from error
    except sqlite3.DatabaseError:
        return  # Damaged beyond reading, so there is nothing left to protect.
    if reviewed:
        raise CrackgisError(
            f"{path} holds an inspector's decisions or edits and is never overwritten. Choose another name."
        )
    # The last connection to close removes the log, so one that remains belongs to another program.
    if Path(f"{path}-wal").exists():
        raise CrackgisError(
            f"{path} is open in another program, such as QGIS. Close it, or choose another name."
        )


def _holds_decisions(database: sqlite3.Connection) -> bool:
    columns = {name for (name,) in database.execute("SELECT name FROM pragma_table_info('review')")}
    if not {"status", "note"} <= columns:
        return False
    return bool(database.execute("SELECT 1 FROM review WHERE status != 'open' OR note != ''").fetchone())
