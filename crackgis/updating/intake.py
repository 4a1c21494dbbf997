"""Tell what an inspector has changed since the file was last written, whichever program they used.

`cracks` and `branches` are written with the same lines, so each is the record of what the other was.
"""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.errors import CrackgisError
from crackgis.geometry import AffineApproximation
from crackgis.store.survey_schema import BRANCHES, CRACKS, EDITS, MEASURES, NODES
from crackgis.updating.joining import combined
from crackgis.updating.pairing import paired, welded
from crackgis.updating.stretches import SLIVER_M, in_order, shapes_of, with_parts
from crackgis.updating.transaction import Transaction

_WORKING_COLUMNS = {*EDITS.fields, "is_new", "wkb"}
_MOST_TYPED = 50


def carried_as(own_column: str) -> str:
    """The name under which a user's own column of `branches` goes among the stretches, and into `edits`."""
    return f"own_{own_column}" if own_column.lower() in _WORKING_COLUMNS else own_column


def read_stretches(
    file: Transaction, own_columns: list[str], approximation: AffineApproximation
) -> pd.DataFrame:
    """Every stretch, still in the CRS. Drawn and reshaped lines are `is_new`; lost ones are deleted."""
    branches, cracks, nodes, edits = map(file.read, (BRANCHES, CRACKS, NODES, EDITS))
    branches = branches.rename(columns={name: carried_as(name) for name in file.own_columns(BRANCHES)})
    if (branches["width_mean_mm"] < 0).any():
        raise CrackgisError("A branch has a negative width_mean_mm. Correct it, or leave it empty.")
    lines, parts = paired(branches, cracks, approximation)
    _check_measures(lines, parts[parts["is_intact"]])
    lines, before = _now_and_before(lines, parts, nodes)
    is_old = lines["wkb"].isin(before["wkb"])
    old, gone = lines[is_old], before.loc[~before["wkb"].isin(lines["wkb"]), ["geometry"]]
    carried = list(dict.fromkeys([*own_columns, *file.own_columns(EDITS)]))
    edits = edits.reindex(columns=[*EDITS.fields, *carried, "geometry"])
    edits = with_parts(edits.astype(dict.fromkeys(carried, object)), shapes_of(edits))
    edits["geometry"] = welded(shapes_of(edits), shapes_of(before), approximation, SLIVER_M / 4)
    parts = edits[edits["state"] == "kept"]
    is_recorded = _is_made_of(old, parts, approximation)
    recorded, whole = old[is_recorded], old[~is_recorded]
    parts = parts[parts["branch_id"].isin(recorded["branch_id"])]
    whole_ids = whole["branch_id"][~whole["branch_id"].isin(parts["source_id"])].drop_duplicates()
    stretches = in_order(
        [
            _with_typed_values(parts, recorded, own_columns, approximation),
            edits[edits["state"] != "kept"],
            whole.assign(state="kept", origin="detected", source_id=whole_ids),
            lines[~is_old].assign(state="kept", origin="drawn", is_new=True),
            gone.assign(state="deleted"),
        ]
    ).reindex(columns=[*edits.columns, "is_new"])
    stretches["is_new"] = stretches["is_new"].notna()
    return _with_gauged_widths(_numbered(stretches))


def _is_made_of(
    branches: pd.DataFrame, parts: pd.DataFrame, approximation: AffineApproximation
) -> NDArray[np.bool_]:
    """Which branches the recorded stretches of their id add up to. A user can retype an id."""
    recorded = (
        pd.Series(shapely.length(approximation.project(shapes_of(parts))))
        .groupby(parts["branch_id"].to_numpy())
        .sum()
    )
    lengths = shapely.length(approximation.project(shapes_of(branches)))
    is_equal = np.isclose(lengths, recorded.reindex(branches["branch_id"]), rtol=1e-4, atol=SLIVER_M / 2)
    return is_equal & ~branches["branch_id"].where(is_equal).duplicated().to_numpy()


def _check_measures(lines: pd.DataFrame, intact: pd.DataFrame) -> None:
    """Appending to a layer silently empties each field whose name has changed on the way."""
    old = lines[lines["wkb"].isin(intact["wkb"])]
    lost = []
    if len(old) > 1:
        # `cracks` sums up the measures that `branches` had.
        lost = [name for name in MEASURES if name in intact and intact[name].notna().any()]
        lost = [name for name in [*lost, "width_resolved"] if old[name].isna().all()]
        # Errors are rightly emptied where widths are typed in.
        known = old.dropna(subset="width_mean_mm")
        sums = (
            known.assign(area=known["width_mean_mm"] * known["length_m"])
            .groupby("crack_id")[["area", "length_m"]]
            .sum()
        )
        is_untyped = np.isclose(
            intact["crack_id"].map(sums["area"] / sums["length_m"]), intact["width_mean_mm"]
        )
        if old["width_error_mm"].isna().all() and (is_untyped.any() or len(known) > _MOST_TYPED):
            lost.append("width_error_mm")
        elif len(known) and old["width_error_mm"].isna().all():
            lost = [name for name in lost if name != "width_resolved"]
    if not lost and old[["width_mean_mm", "width_resolved"]].isna().all(axis=1).any():
        lost = ["width_mean_mm"]
    if lost:
        raise CrackgisError(
            f"Lines of the branches layer have lost their {', '.join(lost)}. "
            "Copy the layer back whole, with all its fields."
        )


def _now_and_before(
    lines: pd.DataFrame, parts: pd.DataFrame, nodes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An edit to `cracks` counts too. It shows as a row that is missing, new, or not its recorded length."""
    intact, edited = parts[parts["is_intact"]], parts[~parts["is_intact"]]
    # A crack that was only given another id is known by its lines.
    intact_ids = np.append(intact["crack_id"], lines.loc[lines["wkb"].isin(intact["wkb"]), "crack_id"])
    of_edited = lines["crack_id"].isin(nodes["crack_id"]) & ~lines["crack_id"].isin(intact_ids)
    now = pd.concat([lines[~of_edited | lines["wkb"].isin(edited["wkb"])], edited[["geometry", "wkb"]]])
    return now.drop_duplicates("wkb", ignore_index=True), pd.concat(
        [intact, lines[of_edited]], ignore_index=True
    )


def _with_typed_values(
    parts: pd.DataFrame, branches: pd.DataFrame, own_columns: list[str], approximation: AffineApproximation
) -> pd.DataFrame:
    """A value that was typed into a branch of several stretches goes to them all."""
    written = combined(parts.assign(geometry=approximation.project(shapes_of(parts))), own_columns)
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
