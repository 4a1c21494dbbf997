"""Carrying a user's own values to the rows of a rebuilt layer, by a spatial join on the largest overlap."""

import numpy as np
import pandas as pd
import shapely

from crackgis.files.seal import has_table
from crackgis.geometry import AffineApproximation, Lines, Shapes, as_xy
from crackgis.store import survey_schema as schema
from crackgis.store.geopackage import Layer
from crackgis.store.transaction import Transaction
from crackgis.updating.segments import shapes_of

_SAME_PLACE_M = 0.01
_SAME_SHARE = 0.99

_SET_ASIDE = "CREATE TABLE IF NOT EXISTS crackgis_set_aside (layer TEXT, shape BLOB, field TEXT, value BLOB)"


def with_own_columns(
    file: Transaction, layer: Layer, table: pd.DataFrame, approximation: AffineApproximation
) -> pd.DataFrame:
    """Each new row takes a value from the old row that overlaps it most, of those that have one.

    A value that no new row takes, as when its crack is rejected, is set aside until a row is there again.
    """
    if not (own := list(file.own_columns(layer))):
        return table
    old = file.read(layer)
    present = len(old)
    old = pd.concat([old, _take_set_aside(file, layer, own)], ignore_index=True)
    old = old[~shapely.is_missing(shapes_of(old))]
    shapes = approximation.project(shapes_of(table))
    # What was set aside goes only where nothing was, so that it never undoes a value cleared since.
    current, aside = (
        _overlaps(shapes, rows, approximation) for rows in (old.loc[: present - 1], old.loc[present:])
    )
    if layer is schema.SECTIONS:
        is_same_id = (
            old["section_id"][current["old"]].to_numpy()
            == table["section_id"].to_numpy(object)[current["new"]]
        )
        current = current[is_same_id | ~current["new"].isin(current["new"][is_same_id])]
    pairs = pd.concat([current, aside[~aside["new"].isin(current["new"])]])

    table = table.copy()
    for name in own:
        valued = old[name].dropna()
        chosen = pairs[pairs["old"].isin(valued.index)].drop_duplicates("new")
        values = np.full(len(table), None, object)
        values[chosen["new"]] = valued[chosen["old"]].to_numpy(object)
        table[name] = pd.Series(values, table.index, object)
        if len(left := valued.drop(chosen["old"])):
            file.run(_SET_ASIDE)
            file.database.executemany(
                "INSERT INTO crackgis_set_aside VALUES (?, ?, ?, ?)",
                [(layer.name, old.at[row, "geometry"].wkb, name, value) for row, value in left.items()],
            )
    return table


def with_given_names(
    file: Transaction, sections: pd.DataFrame, approximation: AffineApproximation
) -> pd.DataFrame:
    """A generated section that is still the same ground, on the same route, keeps the id that it has."""
    old = file.read(schema.SECTIONS).dropna(subset=["section_id", "geometry"])
    old = old[old["section_id"] != schema.OUTSIDE]
    if set(old["section_id"]) <= set(sections["section_id"]):
        return sections
    shapes = approximation.project(shapes_of(sections))
    pairs = _overlaps(shapes, old, approximation)
    before, now = old.loc[pairs["old"]], sections.iloc[pairs["new"]]
    areas = shapely.area([shapes[pairs["new"]], approximation.project(shapes_of(before))]).max(axis=0)
    is_same = (pairs["overlap"].to_numpy() >= _SAME_SHARE * areas) & (_stations(before) == _stations(now))
    ids = sections["section_id"].to_numpy(object).copy()
    ids[pairs["new"][is_same]] = before["section_id"].to_numpy(object)[is_same]
    is_repeated = pd.Series(ids).duplicated(keep=False)
    return sections.assign(section_id=np.where(is_repeated, sections["section_id"], ids))


def _stations(sections: pd.DataFrame) -> np.ndarray:
    known = sections.reindex(columns=["route", "from_m"]).to_numpy()
    return np.array([f"{route} {start:.2f}" if pd.notna(start) else "" for route, start in known], str)


def _take_set_aside(file: Transaction, layer: Layer, own: list[str]) -> pd.DataFrame:
    rows = []
    if has_table(file.database, "crackgis_set_aside"):
        query = "FROM crackgis_set_aside WHERE layer = ?"
        stored = file.run(f"SELECT shape, field, value {query}", [layer.name])
        rows = [{"geometry": shapely.from_wkb(shape), field: value} for shape, field, value in stored]
        file.run(f"DELETE {query}", [layer.name])
    return pd.DataFrame(rows[::-1], columns=[*own, "geometry"], dtype=object)


def _overlaps(shapes: Shapes, old: pd.DataFrame, approximation: AffineApproximation) -> pd.DataFrame:
    """Positions in `shapes` and labels of `old` that overlap, with the size of the overlap, largest first."""
    old_shapes = approximation.project(shapes_of(old))
    if (shapely.get_dimensions(shapes) == 2).any():
        old_shapes = shapely.make_valid(old_shapes)
        new, source = shapely.STRtree(old_shapes).query(shapes, predicate="intersects")
        overlap = shapely.area(shapely.intersection(shapely.make_valid(shapes[new]), old_shapes[source]))
    else:
        places, weights, owner = _samples(shapes)
        parts, part_of = shapely.get_parts(old_shapes, return_index=True)
        place, part = shapely.STRtree(parts).query_nearest(places, _SAME_PLACE_M)
        new, source, overlap = owner[place], part_of[part], weights[place]
    pairs = pd.DataFrame({"new": new, "old": old.index[source], "overlap": overlap})
    pairs = pairs.groupby(["new", "old"], as_index=False).sum()
    return pairs[pairs["overlap"] > _SAME_PLACE_M**2].sort_values("overlap", ascending=False, kind="stable")


def _samples(shapes: Shapes) -> tuple[Shapes, np.ndarray, np.ndarray]:
    """Points as they are, and for lines the middle of each edge. With their weights and their rows."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    if not (shapely.get_dimensions(parts) == 1).any():
        return parts, np.ones(len(parts)), owner
    lines = Lines.of(parts)
    starts = np.delete(np.arange(len(lines.vertices)), lines.rows.last)
    first, second = lines.vertices[starts], lines.vertices[starts + 1]
    middles = shapely.points(as_xy((first + second) / 2))
    return middles, np.abs(second - first), owner[lines.rows.rows()[starts]]
