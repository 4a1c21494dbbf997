"""A checksum of each table of a GeoPackage, stored in it, so that any later edit shows, whatever made it."""

import hashlib
import json
import sqlite3
from array import array
from typing import NamedTuple

_ROWS_AT_ONCE = 1000

# GDAL and SQLite rewrite these by themselves, and nobody's work is in them.
_BOOKKEEPING = (
    *("sqlite_", "rtree_", "gpkg_ogr_contents", "gpkg_extensions", "gpkg_spatial_ref_sys"),
    "crackgis_seal",
)
_COLUMNS = {"gpkg_contents": "table_name, identifier, description"}


class Seal(NamedTuple):
    tables: dict[str, str]
    """Each table's checksum when crackgis last wrote the file."""
    edited: list[str] | None
    """The tables that someone had edited by then. None if that was not known."""
    selection: str
    """A checksum of any rows that the writer watches apart from the rest of their table."""


def seal(database: sqlite3.Connection, edited: list[str] | None, selection: str = "") -> None:
    record = Seal(checksums(database), edited, selection)
    database.execute("CREATE TABLE IF NOT EXISTS crackgis_seal (layers TEXT)")
    database.execute("DELETE FROM crackgis_seal")
    database.execute("INSERT INTO crackgis_seal (layers) VALUES (?)", [json.dumps(record._asdict())])


def read_seal(database: sqlite3.Connection) -> Seal | None:
    """None if the file has no seal, or one without checksums, as release 0.1 wrote."""
    if not has_table(database, "crackgis_seal"):
        return None
    try:
        return Seal(**json.loads(database.execute("SELECT layers FROM crackgis_seal").fetchone()[0]))
    except (TypeError, ValueError):
        return None


def edited_tables(database: sqlite3.Connection) -> list[str] | None:
    """The tables that anyone but crackgis has changed, added or dropped. None if that cannot be told."""
    sealed = read_seal(database)
    if sealed is None or sealed.edited is None:
        return None
    changed = sealed.tables.items() ^ checksums(database).items()
    return sorted({*sealed.edited, *(name for name, _ in changed)})


def checksums(database: sqlite3.Connection, only: tuple[str, ...] | None = None) -> dict[str, str]:
    """By table. A view or a virtual table counts by its definition, as its rows may need an extension."""
    found = {}
    listed = database.execute("SELECT name, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view')")
    for name, is_stored, definition in listed.fetchall():
        if name.startswith(_BOOKKEEPING) or (only and name not in only):
            continue
        if not is_stored:
            found[name] = definition
        elif not name.startswith("gpkg_") or database.execute(f"SELECT 1 FROM {quoted(name)}").fetchone():
            found[name] = _checksum(database, name)
    return found


def has_table(database: sqlite3.Connection, name: str) -> bool:
    return bool(database.execute("SELECT 1 FROM pragma_table_info(?)", [name]).fetchone())


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _checksum(database: sqlite3.Connection, table: str) -> str:
    cursor = database.cursor()
    cursor.row_factory = None
    cursor.execute(f"SELECT {_COLUMNS.get(table, '*')} FROM {quoted(table)} NOT INDEXED")
    digest = hashlib.sha256(ascii([column[0] for column in cursor.description]).encode())
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for values in zip(*rows, strict=True):
            kinds = set(map(type, values))
            # Numbers and geometry are most of a file, and are slow to turn into text.
            if kinds in ({float}, {int}):
                digest.update(array("d" if float in kinds else "q", values))
            elif kinds == {bytes}:
                digest.update(b"".join(values))
            else:
                digest.update(ascii(values).encode())
    return digest.hexdigest()
