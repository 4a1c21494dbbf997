"""Tell what an inspector has changed since the file was last written, whichever program they used.

`cracks` and `branches` are written with the same lines, so each is the record of what the other was.
"""

import numpy as np
import pandas as pd
import shapely

from crackgis.condition.plane import Plane
from crackgis.condition.revision.joining import combined
from crackgis.condition.revision.stretches import in_order, shapes_of, with_parts
from crackgis.condition.revision.transaction import Transaction
from crackgis.survey.schema import BRANCHES, CRACKS, EDITS, MEASURES, NODES


def read_stretches(file: Transaction, own_columns: list[str], plane: Plane) -> pd.DataFrame:
    """Every stretch, still in the CRS. Drawn and reshaped lines are `is_new`; lost ones are deleted."""
    branches, cracks, nodes, edits = map(file.read, (BRANCHES, CRACKS, NODES, EDITS))
    lines, before = _now_and_before(branches, cracks, nodes, plane)
    is_old = lines["wkb"].isin(before["wkb"])
    old, gone = lines[is_old], before.loc[~before["wkb"].isin(lines["wkb"]), ["geometry"]]
    edits = edits.reindex(columns=[*EDITS.fields, *own_columns, "geometry"])
    edits = edits.astype(dict.fromkeys(own_columns, object))
    parts = edits[(edits["state"] == "kept") & edits["branch_id"].isin(old["branch_id"])]
    whole = old[~old["branch_id"].isin(parts["branch_id"])]
    stretches = in_order(
        [
            _with_typed_values(parts, old, own_columns, plane),
            edits[edits["state"] != "kept"],
            whole.assign(state="kept", origin="detected", source_id=whole["branch_id"].drop_duplicates()),
            lines[~is_old].assign(state="kept", origin="drawn", is_new=True),
            gone.assign(state="deleted"),
        ]
    ).reindex(columns=[*edits.columns, "is_new"])
    stretches["is_new"] = stretches["is_new"].notna()
    return _with_gauged_widths(_numbered(stretches))


def _now_and_before(
    branches: pd.DataFrame, cracks: pd.DataFrame, nodes: pd.DataFrame, plane: Plane
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An edit to `cracks` counts too. It shows as a row that is missing, new, or not its recorded length."""
    is_intact = np.isclose(
        plane.ground.lengths_m(shapes_of(cracks)), cracks["length_m"], rtol=1e-6, atol=1e-6
    )
    intact, edited = _single_lines(cracks[is_intact]), _single_lines(cracks[~is_intact])
    lines = _single_lines(branches)
    of_edited = lines["crack_id"].isin(nodes["crack_id"]) & ~lines["crack_id"].isin(intact["crack_id"])
    now = pd.concat([lines[~of_edited | lines["wkb"].isin(edited["wkb"])], edited[["geometry", "wkb"]]])
    return now.drop_duplicates("wkb", ignore_index=True), pd.concat(
        [intact, lines[of_edited]], ignore_index=True
    )


def _single_lines(table: pd.DataFrame) -> pd.DataFrame:
    lines = with_parts(table, shapes_of(table))
    return lines.assign(wkb=shapely.to_wkb(shapes_of(lines)))


def _with_typed_values(
    parts: pd.DataFrame, branches: pd.DataFrame, own_columns: list[str], plane: Plane
) -> pd.DataFrame:
    """A value that was typed into a branch of several stretches goes to them all."""
    written = combined(parts.assign(geometry=plane.project(shapes_of(parts))), own_columns)
    found = branches.drop_duplicates("branch_id").set_index("branch_id").reindex(written.index)
    parts = parts.copy()
    for name in [*MEASURES, *own_columns]:
        is_same = (found[name] == written[name]) | (found[name].isna() & written[name].isna())
        if name in MEASURES:
            is_same |= (found[name] - written[name]).abs() < 1e-3
        is_typed = parts["branch_id"].isin(is_same.index[~is_same])
        parts.loc[is_typed, name] = found[name].reindex(parts.loc[is_typed, "branch_id"]).to_numpy()
    return parts


def _numbered(stretches: pd.DataFrame) -> pd.DataFrame:
    """A reshaped line keeps its branch's id, and a drawn one gets the next."""
    last = np.nanmax([0, stretches["source_id"].max(), stretches["branch_id"].max()])
    stretches["source_id"] = stretches["source_id"].fillna(
        stretches["branch_id"].where(
            lambda ids: (ids > 0) & ~ids.isin(stretches["source_id"]) & ~ids.duplicated()
        )
    )
    is_blank = stretches["source_id"].isna() & (stretches["state"] != "deleted")
    stretches.loc[is_blank, "source_id"] = last + is_blank.cumsum()
    return in_order([stretches])


def _with_gauged_widths(stretches: pd.DataFrame) -> pd.DataFrame:
    """A width without an error was measured by a person, and is taken as exact."""
    width = stretches["width_mean_mm"]
    is_gauged = width.notna() & stretches["width_error_mm"].isna()
    return stretches.assign(
        width_max_mm=np.fmax(stretches["width_max_mm"], width),
        width_error_mm=stretches["width_error_mm"].mask(is_gauged, 0),
        width_resolved=stretches["width_resolved"].fillna(0).mask(is_gauged, 1),
    )
