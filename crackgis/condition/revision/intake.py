"""Tell what an inspector has changed since the file was last written, whichever program they used.

`cracks` and `branches` are written with the same lines, so each is the record of what the other was.
"""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.condition.plane import Plane
from crackgis.condition.revision.joining import combined
from crackgis.condition.revision.stretches import in_order, shapes_of, with_parts
from crackgis.condition.revision.transaction import Transaction
from crackgis.errors import CrackgisError
from crackgis.survey.schema import BRANCHES, CRACKS, EDITS, MEASURES, NODES

_WORKING_COLUMNS = {*EDITS.fields, "is_new", "wkb"}


def carried_as(own_column: str) -> str:
    """The name under which a user's own column of `branches` goes among the stretches, and into `edits`."""
    return f"own_{own_column}" if own_column.lower() in _WORKING_COLUMNS else own_column


def read_stretches(file: Transaction, own_columns: list[str], plane: Plane) -> pd.DataFrame:
    """Every stretch, still in the CRS. Drawn and reshaped lines are `is_new`; lost ones are deleted."""
    branches, cracks, nodes, edits = map(file.read, (BRANCHES, CRACKS, NODES, EDITS))
    branches = branches.rename(columns={name: carried_as(name) for name in file.own_columns(BRANCHES)})
    if (branches["width_mean_mm"] < 0).any():
        raise CrackgisError("A branch has a negative width_mean_mm. Correct it, or leave it empty.")
    lines, before = _now_and_before(branches, cracks, nodes, plane)
    is_old = lines["wkb"].isin(before["wkb"])
    old, gone = lines[is_old], before.loc[~before["wkb"].isin(lines["wkb"]), ["geometry"]]
    edits = edits.reindex(columns=[*EDITS.fields, *own_columns, "geometry"])
    edits = edits.astype(dict.fromkeys(own_columns, object))
    parts = edits[edits["state"] == "kept"]
    is_recorded = _is_made_of(old, parts)
    recorded, whole = old[is_recorded], old[~is_recorded]
    parts = parts[parts["branch_id"].isin(recorded["branch_id"])]
    whole_ids = whole["branch_id"][~whole["branch_id"].isin(parts["source_id"])].drop_duplicates()
    stretches = in_order(
        [
            _with_typed_values(parts, recorded, own_columns, plane),
            edits[edits["state"] != "kept"],
            whole.assign(state="kept", origin="detected", source_id=whole_ids),
            lines[~is_old].assign(state="kept", origin="drawn", is_new=True),
            gone.assign(state="deleted"),
        ]
    ).reindex(columns=[*edits.columns, "is_new"])
    stretches["is_new"] = stretches["is_new"].notna()
    return _with_gauged_widths(_numbered(stretches))


def _is_made_of(branches: pd.DataFrame, parts: pd.DataFrame) -> NDArray[np.bool_]:
    """Which branches the recorded stretches of their id add up to. A user can retype an id."""
    recorded = pd.Series(shapely.length(shapes_of(parts))).groupby(parts["branch_id"].to_numpy()).sum()
    lengths = shapely.length(shapes_of(branches))
    is_equal = np.isclose(lengths, recorded.reindex(branches["branch_id"]), rtol=1e-4, atol=0)
    return is_equal & ~branches["branch_id"].where(is_equal).duplicated().to_numpy()


def _now_and_before(
    branches: pd.DataFrame, cracks: pd.DataFrame, nodes: pd.DataFrame, plane: Plane
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An edit to `cracks` counts too. It shows as a row that is missing, new, or not its recorded length."""
    is_intact = np.isclose(
        plane.ground.lengths_m(shapes_of(cracks)), cracks["length_m"], rtol=1e-6, atol=1e-6
    )
    intact, edited = _single_lines(cracks[is_intact]), _single_lines(cracks[~is_intact])
    lines = _single_lines(branches)
    # A crack that was only given another id is known by its lines.
    intact_ids = np.append(intact["crack_id"], lines.loc[lines["wkb"].isin(intact["wkb"]), "crack_id"])
    of_edited = lines["crack_id"].isin(nodes["crack_id"]) & ~lines["crack_id"].isin(intact_ids)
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
