"""A digest of all that a GeoPackage holds, stored in it, so that anyone's later change can be told."""

import hashlib
import json
import sqlite3
from array import array

_ROWS_AT_ONCE = 1000

# GDAL and SQLite rewrite these by themselves, and nobody's work is in them.
_BOOKKEEPING = (
    *("sqlite_", "rtree_", "gpkg_ogr_contents", "gpkg_extensions", "gpkg_spatial_ref_sys"),
    *("crackgis_seal", "crackgis_applied"),
)
_COLUMNS = {"gpkg_contents": "table_name, identifier, description"}


def seal(database: sqlite3.Connection) -> None:
    """Record that everything now in the file is crackgis's own."""
    _store(database, _digests(database))


def break_seal(database: sqlite3.Connection, objection: str) -> None:
    """Keep an objection for good, even if the content comes back to what was sealed."""
    _store(database, objection)


def objection(database: sqlite3.Connection) -> str | None:
    """Why the file may hold a person's work, to follow its name in a sentence. None if it is as sealed."""
    tables = _tables(database)
    row = "crackgis_seal" in tables and database.execute("SELECT layers FROM crackgis_seal").fetchone()
    if not row and not {"survey", "surveys"} & tables:
        return "is not a survey or a trend"
    # The first release sealed only GDAL's time stamps, which many edits leave as they are.
    if not row or not str(row[0]).startswith(("{", '"')):
        return "has no record of what crackgis wrote in it, so may hold someone's edits"
    sealed = json.loads(row[0])
    if isinstance(sealed, str):
        return sealed
    now = _digests(database)
    changed = sorted(name for name in sealed.keys() | now.keys() if sealed.get(name) != now.get(name))
    names = ", ".join([name for name in changed if not name.startswith("gpkg_")] or changed)
    return f"holds someone's decisions or edits (in {names})" if changed else None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _store(database: sqlite3.Connection, record: dict[str, str] | str) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS crackgis_seal (layers TEXT)")
    database.execute("DELETE FROM crackgis_seal")
    database.execute("INSERT INTO crackgis_seal (layers) VALUES (?)", (json.dumps(record),))


def _tables(database: sqlite3.Connection) -> set[str]:
    return {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}


def _digests(database: sqlite3.Connection) -> dict[str, str]:
    """By table. A view or a virtual table counts by its definition, as its rows may need an extension."""
    digests = {}
    listed = database.execute("SELECT name, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view')")
    for name, is_stored, definition in listed.fetchall():
        if name.startswith(_BOOKKEEPING):
            continue
        if not is_stored:
            digests[name] = definition
        elif not name.startswith("gpkg_") or database.execute(f"SELECT 1 FROM {quoted(name)}").fetchone():
            digests[name] = _digest(database, name)
    return digests


def _digest(database: sqlite3.Connection, table: str) -> str:
    cursor = database.cursor()
    cursor.row_factory = None
    cursor.execute(f"SELECT {_COLUMNS.get(table, '*')} FROM {quoted(table)} NOT INDEXED")
    digest = hashlib.sha256(ascii([column[0] for column in cursor.description]).encode())
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for values in zip(*rows, strict=True):
            kinds = set(map(type, values))
            # Numbers and geometry are most of a file, and are slow to turn into text.
            if kinds == {float}:
                digest.update(array("d", values))
            elif kinds == {bytes}:
                digest.update(b"".join(values))
            else:
                digest.update(ascii(values).encode())
    return digest.hexdigest()
