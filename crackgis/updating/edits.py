"""Finding the lines that an inspector has drawn, reshaped or deleted, whichever program they used.

`cracks` and `branches` are written with the same lines, so a difference between them is an edit.
"""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.errors import CrackgisError
from crackgis.geometry import AffineApproximation, weighted_means
from crackgis.store.survey_schema import BRANCHES, CRACKS, EDITS, MEASURES, NODES
from crackgis.store.transaction import Transaction
from crackgis.updating.matching import match_lines, snap_ends
from crackgis.updating.merging import branch_attributes
from crackgis.updating.segments import SLIVER_M, concat_in_order, exploded, last_id, own_columns, shapes_of

_WORKING_COLUMNS = {*EDITS.fields, "is_new", "wkb"}
_MOST_TYPED = 50


def name_in_edits(own_column: str) -> str:
    """The name that a user's own column of `branches` has among the segments and in `edits`."""
    return f"own_{own_column}" if own_column.lower() in _WORKING_COLUMNS else own_column


def read_segments(file: Transaction, approximation: AffineApproximation) -> pd.DataFrame:
    """Every segment, still in the CRS. Drawn and reshaped lines are `is_new`; lost ones are deleted."""
    branches, cracks, nodes, edits = map(file.read, (BRANCHES, CRACKS, NODES, EDITS))
    own = {name: name_in_edits(name) for name in file.own_columns(BRANCHES)}
    branches = branches.rename(columns=own)
    if (branches["width_mean_mm"] < 0).any():
        raise CrackgisError("A branch has a negative width_mean_mm. Correct it, or leave it empty.")
    lines, parts = match_lines(branches, cracks, approximation)
    _check_measures(lines, parts[parts["is_intact"]])
    lines, before = _now_and_before(lines, parts, nodes)
    is_old = lines["wkb"].isin(before["wkb"])
    old, gone = lines[is_old], before.loc[~before["wkb"].isin(lines["wkb"]), ["geometry"]]
    carried = list(dict.fromkeys([*own.values(), *file.own_columns(EDITS)]))
    edits = edits.reindex(columns=[*EDITS.fields, *carried, "geometry"])
    edits = exploded(edits.astype(dict.fromkeys(carried, object)), shapes_of(edits))
    edits["geometry"] = snap_ends(shapes_of(edits), shapes_of(before), approximation, SLIVER_M / 4)
    parts = edits[edits["state"] == "kept"]
    is_recorded = _is_made_of(old, parts, approximation)
    recorded, whole = old[is_recorded], old[~is_recorded]
    parts = parts[parts["branch_id"].isin(recorded["branch_id"])]
    whole_ids = whole["branch_id"][~whole["branch_id"].isin(parts["source_id"])].drop_duplicates()
    segments = concat_in_order(
        [
            _with_typed_values(parts, recorded, approximation),
            edits[edits["state"] != "kept"],
            whole.assign(state="kept", origin="detected", source_id=whole_ids),
            lines[~is_old].assign(state="kept", origin="drawn", is_new=True),
            gone.assign(state="deleted"),
        ]
    ).reindex(columns=[*edits.columns, "is_new"])
    segments["is_new"] = segments["is_new"].notna()
    return _with_measured_widths(_numbered(segments))


def _is_made_of(
    branches: pd.DataFrame, parts: pd.DataFrame, approximation: AffineApproximation
) -> NDArray[np.bool_]:
    """Which branches the recorded segments of their id add up to. A user can retype an id."""
    lengths, part_lengths = (shapely.length(approximation.project(shapes_of(t))) for t in (branches, parts))
    recorded = pd.Series(part_lengths).groupby(parts["branch_id"].to_numpy()).sum()
    is_equal = np.isclose(lengths, recorded.reindex(branches["branch_id"]), rtol=1e-4, atol=SLIVER_M / 2)
    return is_equal & ~branches["branch_id"].where(is_equal).duplicated().to_numpy()


def _check_measures(lines: pd.DataFrame, intact: pd.DataFrame) -> None:
    """Appending to a layer silently empties each field whose name has changed on the way."""
    old = lines[lines["wkb"].isin(intact["wkb"])]
    lost = []
    if len(old) > 1:
        # `cracks` sums up the measures that `branches` had.
        summed = [name for name in MEASURES if name in intact and intact[name].notna().any()]
        lost = [name for name in summed if old[name].isna().all()]
        emptied = [name for name in ("width_resolved", "width_error_mm") if old[name].isna().all()]
        lost += [] if "width_error_mm" in emptied and _are_widths_typed(old, intact) else emptied
    if not lost and old[["width_mean_mm", "width_resolved"]].isna().all(axis=1).any():
        lost = ["width_mean_mm"]
    if lost:
        raise CrackgisError(
            f"Lines of the branches layer have lost their {', '.join(lost)}. "
            "Copy the layer back whole, with all its fields."
        )


def _are_widths_typed(lines: pd.DataFrame, intact: pd.DataFrame) -> bool:
    """Errors are rightly emptied where widths are typed in, and then no crack keeps its mean width."""
    crack, ids = pd.factorize(lines["crack_id"], use_na_sentinel=False)
    means = pd.Series(weighted_means(lines["width_mean_mm"], lines["length_m"], crack), ids)
    is_unchanged = np.isclose(intact["crack_id"].map(means), intact["width_mean_mm"])
    return not is_unchanged.any() and lines["width_mean_mm"].count() <= _MOST_TYPED


def _now_and_before(
    lines: pd.DataFrame, parts: pd.DataFrame, nodes: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An edit to `cracks` counts too. It shows as a row that is missing, new, or not its recorded length."""
    intact, edited = parts[parts["is_intact"]], parts[~parts["is_intact"]]
    # A crack that was only given another id is known by its lines.
    intact_ids = np.append(intact["crack_id"], lines.loc[lines["wkb"].isin(intact["wkb"]), "crack_id"])
    of_edited = lines["crack_id"].isin(nodes["crack_id"]) & ~lines["crack_id"].isin(intact_ids)
    now = pd.concat([lines[~of_edited | lines["wkb"].isin(edited["wkb"])], edited[["geometry", "wkb"]]])
    before = pd.concat([intact, lines[of_edited]], ignore_index=True)
    return now.drop_duplicates("wkb", ignore_index=True), before


def _with_typed_values(
    parts: pd.DataFrame, branches: pd.DataFrame, approximation: AffineApproximation
) -> pd.DataFrame:
    """A value that was typed into a branch of several segments goes to them all."""
    written = branch_attributes(parts.assign(geometry=approximation.project(shapes_of(parts))))
    found = branches.drop_duplicates("branch_id").set_index("branch_id").reindex(written.index)
    parts = parts.copy()
    for name in found.columns.intersection([*MEASURES, *own_columns(parts)]):
        is_same = (found[name] == written[name]) | (found[name].isna() & written[name].isna())
        if name in MEASURES:
            is_same |= (found[name] - written[name]).abs() < 1e-3
        is_typed = parts["branch_id"].isin(is_same.index[~is_same])
        parts.loc[is_typed, name] = found[name].reindex(parts.loc[is_typed, "branch_id"]).to_numpy()
    return parts


def _numbered(segments: pd.DataFrame) -> pd.DataFrame:
    """A reshaped line keeps its branch's id, and a drawn one gets the next."""
    sources, ids = segments["source_id"], segments["branch_id"]
    last = last_id(sources, ids)
    segments["source_id"] = sources.fillna(ids.where((ids > 0) & ~ids.isin(sources) & ~ids.duplicated()))
    is_blank = segments["source_id"].isna() & (segments["state"] != "deleted")
    segments.loc[is_blank, "source_id"] = last + is_blank.cumsum()
    return concat_in_order([segments])


def _with_measured_widths(segments: pd.DataFrame) -> pd.DataFrame:
    """A width without an error was measured by a person, and is taken as exact."""
    width = segments["width_mean_mm"]
    is_measured = width.notna() & segments["width_error_mm"].isna()
    return segments.assign(
        width_max_mm=np.fmax(segments["width_max_mm"], width),
        width_error_mm=segments["width_error_mm"].mask(is_measured, 0),
        width_resolved=segments["width_resolved"].fillna(0).mask(is_measured, 1),
    )
