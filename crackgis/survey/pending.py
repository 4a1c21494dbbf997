"""Whether a survey holds edits or decisions that `update` has yet to apply."""

import hashlib
import sqlite3

from crackgis.outputs import layer_states

_INPUTS = ("branches", "cracks", "roads", "sections")


def mark_applied(database: sqlite3.Connection) -> None:
    database.execute("CREATE TABLE IF NOT EXISTS crackgis_applied (digest TEXT)")
    database.execute("DELETE FROM crackgis_applied")
    database.execute("INSERT INTO crackgis_applied VALUES (?)", (_digest(database),))


def is_pending(database: sqlite3.Connection) -> bool:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'crackgis_applied'").fetchone():
        return False
    return not database.execute(
        "SELECT 1 FROM crackgis_applied WHERE digest = ?", (_digest(database),)
    ).fetchone()


def _digest(database: sqlite3.Connection) -> str:
    """Of what `update` reads. A note, or a layer of the user's own, changes no figure."""
    layers = [state for state in layer_states(database) if state[0] in _INPUTS]
    decisions = [
        (place["status"], *(value for value in place if isinstance(value, bytes)))
        for place in database.execute("SELECT * FROM review WHERE lower(trim(status)) NOT IN ('open', '')")
    ]
    return hashlib.sha256(repr([layers, decisions]).encode()).hexdigest()
