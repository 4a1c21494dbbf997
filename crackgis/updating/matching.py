"""Matching each line of `branches` to its copy in `cracks`, allowing for rounded coordinates.

A File Geodatabase rounds coordinates to 0.1 mm, and GeoJSON often to a centimetre. That is no edit.
"""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from crackgis.errors import CrackgisError
from crackgis.geometry import AffineApproximation, Lines, Shapes, as_xy
from crackgis.updating.segments import SLIVER_M, exploded, shapes_of

_COARSE_M = 0.015
# Rounding to a centimetre makes a line zigzag, and so longer by up to this share.
_COARSE_LENGTHENING = 0.2
_CANDIDATES = 4
_FEWEST_MOVED = 3


def match_lines(
    branches: pd.DataFrame, cracks: pd.DataFrame, approximation: AffineApproximation
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The lines of `branches` and the parts of `cracks`, in which copies of one line have the same `wkb`.

    A part `is_intact` if the lines of its crack add up to the crack's recorded length.
    """
    is_exact = np.isclose(
        approximation.projection.lengths_m(shapes_of(cracks)), cracks["length_m"], rtol=1e-6, atol=1e-6
    )
    lines = _with_wkb(exploded(branches, shapes_of(branches)))
    parts = _with_wkb(exploded(cracks.assign(is_intact=is_exact), shapes_of(cracks)))
    line, part, tolerance_m = _near_matches(lines, parts, approximation)

    # Both copies take the geometry of the layer that was not rounded.
    shapes, copies = shapes_of(lines).copy(), shapes_of(parts).copy()
    shapes[line] = copies[part] = np.where(parts["is_intact"].iloc[part], copies[part], shapes[line])
    lines, parts = _with_wkb(lines.assign(geometry=shapes)), _with_wkb(parts.assign(geometry=copies))
    _check_not_moved(lines, parts, approximation)
    if not parts["is_intact"].all():
        parts["is_intact"] |= _adds_up(lines, parts, approximation, tolerance_m)
    is_edited = ~lines["wkb"].isin(parts["wkb"])
    shapes[is_edited] = snap_ends(shapes[is_edited], copies, approximation, tolerance_m)
    return _with_wkb(lines.assign(geometry=shapes)), parts


def snap_ends(
    shapes: Shapes, others: Shapes, approximation: AffineApproximation, tolerance_m: float
) -> Shapes:
    """Lines whose ends are moved onto any ends of `others` that they all but meet."""
    if not len(shapes) or not len(others):
        return shapes
    lines, targets = Lines.of(shapes), as_xy(Lines.of(others).ends)
    xy, ends = as_xy(lines.vertices), lines.rows.ends
    tree = KDTree(as_xy(approximation.points(targets)))
    distance, nearest = tree.query(as_xy(approximation.points(xy[ends])))
    # A very short line must not close on itself.
    is_near = (distance <= tolerance_m) & (np.repeat(nearest[::2] != nearest[1::2], 2) | (distance < 1e-4))
    xy[ends[is_near]] = targets[nearest[is_near]]
    return shapely.set_coordinates(shapes.copy(), xy)


def _with_wkb(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(wkb=shapely.to_wkb(shapes_of(table)))


def _unmatched(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    return table[~table["wkb"].isin(other["wkb"])]


def _near_matches(
    lines: pd.DataFrame, parts: pd.DataFrame, approximation: AffineApproximation
) -> tuple[NDArray[np.intp], NDArray[np.intp], float]:
    """The rows of the copies that are not identical, and how far apart copies may be."""
    lines, parts = _unmatched(lines, parts), _unmatched(parts, lines)
    if lines.empty or parts.empty:
        return np.empty(0, np.intp), np.empty(0, np.intp), SLIVER_M
    ours, theirs = approximation.project(shapes_of(lines)), approximation.project(shapes_of(parts))
    gap, nearest = KDTree(shapely.bounds(theirs)).query(shapely.bounds(ours), _CANDIDATES, p=np.inf)
    line, part = np.nonzero(gap <= _COARSE_M)[0], nearest[gap <= _COARSE_M]
    pairs = pd.DataFrame({"line": line, "part": part})
    pairs["apart"] = shapely.hausdorff_distance(ours[line], theirs[part])
    measured = approximation.projection.lengths_m(shapes_of(parts))[part]
    pairs["is_other"] = ~np.isclose(lines["length_m"].to_numpy()[line], measured, 0, 1e-6)
    has_id = lines["branch_id"].notna().to_numpy()[line]
    pairs = pairs[pairs["apart"] <= np.where(has_id, _COARSE_M, SLIVER_M)]
    pairs = pairs.sort_values(["is_other", "apart"]).drop_duplicates("line")

    far = pairs[pairs["apart"] > SLIVER_M]
    tolerance_m = _COARSE_M if _is_displaced(ours[far["line"]], theirs[far["part"]]) else SLIVER_M
    pairs = pairs[pairs["apart"] <= tolerance_m]
    return lines.index[pairs["line"]].to_numpy(), parts.index[pairs["part"]].to_numpy(), tolerance_m


def _is_displaced(ours: Shapes, theirs: Shapes) -> bool:
    """A person moves a few of a line's vertices. Rounding moves nearly all."""
    if not len(ours) or not len(theirs):
        return False
    distances = KDTree(shapely.get_coordinates(theirs)).query(shapely.get_coordinates(ours))[0]
    return bool((distances > SLIVER_M / 4).mean() > 2 / 3)


def _check_not_moved(lines: pd.DataFrame, parts: pd.DataFrame, approximation: AffineApproximation) -> None:
    known = lines[lines["branch_id"].notna() & lines["crack_id"].isin(parts["crack_id"].dropna())]
    ours, theirs = shapes_of(_unmatched(known, parts)), shapes_of(_unmatched(parts, lines))
    is_most = min(len(ours), len(theirs)) >= max(_FEWEST_MOVED, len(known) / 2)
    if is_most and _is_displaced(approximation.project(ours), approximation.project(theirs)):
        raise CrackgisError(
            f"{len(ours):,} lines of the branches layer no longer lie on those of cracks. One layer has been "
            "shifted or rounded. Copy it back in the survey's CRS, with coordinates to a millimetre."
        )


def _adds_up(
    lines: pd.DataFrame, parts: pd.DataFrame, approximation: AffineApproximation, tolerance_m: float
) -> pd.Series:
    """For each part, whether its crack has its recorded length, going by its branches' recorded lengths."""
    measured = pd.Series(approximation.projection.lengths_m(shapes_of(parts)))
    recorded = parts["wkb"].map(lines.drop_duplicates("wkb").set_index("wkb")["length_m"]).astype(float)
    error = (measured - recorded)[~parts["is_intact"]].abs().dropna()
    if len(error) >= _FEWEST_MOVED and error.median() > SLIVER_M:
        raise CrackgisError(
            "The lines of both branches and cracks no longer have their length_m. Copy one of these layers "
            "back with coordinates to a tenth of a millimetre."
        )
    tolerance = tolerance_m + _COARSE_LENGTHENING * measured * (tolerance_m > SLIVER_M)
    table = pd.DataFrame(
        {"length": recorded.fillna(measured), "tolerance": tolerance.where(recorded.isna(), 1e-6)}
    )
    totals = table.groupby(parts["crack_id"]).transform("sum")
    return (totals["length"] - parts["length_m"]).abs() <= totals["tolerance"]
