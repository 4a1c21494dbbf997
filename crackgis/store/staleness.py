"""Whether a survey holds edits or decisions that `update` has yet to apply."""

import hashlib
import sqlite3

from crackgis.files.seal import checksums, has_table, read_seal, seal

# What `update` reads, besides the decisions. A note, or a layer of the user's own, changes no figure.
_INPUTS = ("branches", "cracks", "edits", "defects", "roads", "sections", "footprint")

_TIME_STAMPS = """
    SELECT table_name, last_change, feature_count
    FROM gpkg_contents LEFT JOIN gpkg_ogr_contents USING (table_name)
    WHERE lower(table_name) IN ('branches', 'cracks', 'roads', 'sections') ORDER BY table_name
"""

_BRANCHES_DISAGREE_WITH_CRACKS = """
    SELECT (SELECT count(*) FROM branches) != (SELECT total(branch_count) FROM cracks) OR EXISTS (
        SELECT 1 FROM cracks LEFT JOIN (
            SELECT crack_id, total(length_m) AS length, max(width_max_mm) AS widest,
                sum(width_mean_mm * length_m) / sum(length_m * (width_mean_mm NOT NULL)) AS width
            FROM branches GROUP BY crack_id
        ) USING (crack_id)
        WHERE abs(ifnull(length, 0) - length_m) + abs(ifnull(widest, 0) - ifnull(width_max_mm, 0))
            + abs(ifnull(width, 0) - ifnull(width_mean_mm, 0)) > 0.001
    )
"""


def seal_survey(database: sqlite3.Connection, edited: list[str] | None) -> None:
    """Record that the figures are up to date. `edited` names the tables that hold someone's work."""
    seal(database, edited, _checksum(_decisions(database)))


def is_stale(database: sqlite3.Connection) -> bool:
    try:
        if (sealed := read_seal(database)) is None:
            return _is_stale_unsealed(database)
        then = {name: checksum for name, checksum in sealed.tables.items() if name in _INPUTS}
        return sealed.selection != _checksum(_decisions(database)) or then != checksums(database, _INPUTS)
    except sqlite3.OperationalError as error:
        if not str(error).startswith("no such"):
            raise
        return True  # A layer or a field is missing, and `update` will say which.


def _is_stale_unsealed(database: sqlite3.Connection) -> bool:
    """Release 0.1 recorded only GDAL's time stamps, and a copy made layer by layer has no record at all.

    An edit in SQL leaves the stamps as they were, but shows in the totals that `cracks` keeps of `branches`.
    """
    if database.execute(_BRANCHES_DISAGREE_WITH_CRACKS).fetchone()[0]:
        return True
    if not has_table(database, "crackgis_applied"):
        return bool(_decisions(database))
    now = _checksum([list(map(tuple, database.execute(_TIME_STAMPS))), _decisions(database)])
    return not database.execute("SELECT 1 FROM crackgis_applied WHERE digest = ?", [now]).fetchone()


def _decisions(database: sqlite3.Connection) -> list[tuple]:
    """The status and the shape of each place that is not open."""
    places = database.execute("SELECT status, * FROM review WHERE lower(trim(status)) NOT IN ('open', '')")
    return [(status, *(value for value in rest if isinstance(value, bytes))) for status, *rest in places]


def _checksum(rows: list) -> str:
    return hashlib.sha256(repr(rows).encode()).hexdigest()
