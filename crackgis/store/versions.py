"""The format versions of surveys and trends, and the migrations between them.

A new format raises its number here. Layers that it adds are optional in the schema, and fields that it adds
read as null in an older file, so an older file opens as it is. `update` then runs the migrations below and
writes what is missing. A trend is never changed in place.
"""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crackgis.errors import CrackgisError
from crackgis.store.locations import without_paths

FORMATS = {"survey": 1, "trend": 1}
"""The format that this release writes, and the newest that it reads."""

_VERSION_TABLES = {"survey": "survey", "trend": "surveys"}


def stored_format(database: sqlite3.Connection, path: Path, kind: str) -> int:
    """A file's format, or 0 if it is not of this kind. A newer format than this release reads is refused."""
    table = _VERSION_TABLES[kind]
    query = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'format_version'"
    if not database.execute(query, [table]).fetchone():
        return 0
    (version,) = database.execute(f"SELECT max(CAST(format_version AS INTEGER)) FROM {table}").fetchone()
    if version and version > FORMATS[kind]:
        raise CrackgisError(
            f"{path} was made by a newer crackgis. It is a {kind} in format {version}, and this release "
            f"reads up to format {FORMATS[kind]}. Upgrade crackgis to open it."
        )
    return version or 0


def migrate_survey(database: sqlite3.Connection, path: Path) -> dict[str, Any]:
    """Bring a survey to the current format, inside the caller's transaction. Returns its settings."""
    version = stored_format(database, path, "survey")
    for last_version, migration in MIGRATIONS:
        if version <= last_version:
            migration(database, path)
    database.execute("UPDATE survey SET format_version = ?", [FORMATS["survey"]])
    return _settings(database)


def _settings(database: sqlite3.Connection) -> dict[str, Any]:
    return json.loads(database.execute("SELECT settings FROM survey").fetchone()[0])


def _remove_paths(database: sqlite3.Connection, path: Path) -> None:
    """Release 0.1 stored the whole paths of the inputs, which name the user."""
    settings = without_paths(_settings(database), path)
    database.execute("PRAGMA secure_delete = ON")  # or they would stay in the file's free pages
    database.execute("UPDATE survey SET settings = ?", [json.dumps(settings, ensure_ascii=False)])
    database.execute("PRAGMA secure_delete = OFF")


def _remove_time_stamps(database: sqlite3.Connection, _path: Path) -> None:
    """The seal's checksums take their place."""
    database.execute("DROP TABLE IF EXISTS crackgis_applied")


MIGRATIONS: list[tuple[int, Callable[[sqlite3.Connection, Path], None]]] = [
    (1, _remove_paths),
    (1, _remove_time_stamps),
]
"""In order, each with the last format that needs it. One for the current format runs at every update."""
