"""Whether a survey holds edits or decisions that `update` has yet to apply."""

import hashlib
import sqlite3

_INPUTS = ("branches", "cracks", "roads", "sections")


def mark_applied(database: sqlite3.Connection) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS crackgis_applied (digest TEXT)")
    database.execute("DELETE FROM crackgis_applied")
    database.execute("INSERT INTO crackgis_applied VALUES (?)", (_digest(database),))


def is_pending(database: sqlite3.Connection) -> bool:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'crackgis_applied'").fetchone():
        return bool(_decisions(database))  # A copy made layer by layer has lost the record.
    return not database.execute(
        "SELECT 1 FROM crackgis_applied WHERE digest = ?", (_digest(database),)
    ).fetchone()


def _digest(database: sqlite3.Connection) -> str:
    """Of what `update` reads. A note, or a layer of the user's own, changes no figure."""
    states = database.execute(
        """SELECT table_name, last_change, feature_count
           FROM gpkg_contents LEFT JOIN gpkg_ogr_contents USING (table_name) ORDER BY table_name"""
    )
    layers = [tuple(state) for state in states if state[0].lower() in _INPUTS]
    return hashlib.sha256(repr([layers, _decisions(database)]).encode()).hexdigest()


def _decisions(database: sqlite3.Connection) -> list[tuple]:
    return [
        (place["status"], *(value for value in place if isinstance(value, bytes)))
        for place in database.execute("SELECT * FROM review WHERE lower(trim(status)) NOT IN ('open', '')")
    ]
