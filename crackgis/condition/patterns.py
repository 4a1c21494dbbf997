"""Alligator and block areas, their severity, and the branches that belong to them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.condition.broken import broken_ground
from crackgis.condition.masks import PIXEL_M
from crackgis.geometry import (
    Chords,
    Lines,
    Shapes,
    as_xy,
    containing_polygon,
    polygons_of,
    tidied,
    weighted_means,
    without,
)
from crackgis.standards.thresholds import HIGH, LOW, MEDIUM, UNKNOWN, Standard

_FEWEST_PIECES = 3.2  # more than three, as blocks with gaps count for less than one each
_FILLED_SHARE = (0.4, 0.8)
"""Blocks that fill only the lesser share of their area are chance, and at the greater they count in full."""
_SPECK_M = 0.1
_CLOSED_SHARE = 0.3
_LONGEST_M = 20.0
_MOST_BUFFERED_VERTICES = 2000
_REACH_M = 2 * PIXEL_M
"""How far outside a pattern's outline the cracks that bound it can lie."""


class Patterns(NamedTuple):
    table: pd.DataFrame
    """`distress`, `severity` as an index, `piece_size_m`, and `geometry` in metres."""
    of_branch: NDArray[np.intp]
    """The row of the pattern that holds most of each branch, or -1."""


def find_patterns(
    lines: Lines, chords: Chords, branches: pd.DataFrame, footprint: shapely.Geometry, standard: Standard
) -> Patterns:
    """`branches` has their `length_m` and widths, and the length `crack_m` of the crack that each is in."""
    # Both patterns are of interconnected cracks. Loose specks also come and go from one flight to the next.
    points, line = lines.stations(PIXEL_M)
    broken = broken_ground(points[(branches["crack_m"].to_numpy() >= _SPECK_M)[line]], footprint, standard)
    # Most candidates are lone pieces, which need not go through the overlays.
    holder = containing_polygon(broken.block, broken.blocks["middle"])
    several = np.bincount(holder[holder >= 0], minlength=len(broken.block)) >= _FEWEST_PIECES
    block = _networks("block", broken.block[several], footprint, broken.blocks)
    candidates = without(broken.alligator, block["geometry"].to_numpy(object))
    alligator = _networks("alligator", candidates, footprint, broken.loose, broken.tight, broken.closed)
    table = pd.concat([alligator, block], ignore_index=True)
    of_branch = _members(chords, len(lines), table["geometry"].to_numpy(object))
    by_width = _severities(branches, of_branch, len(table), standard)
    # The standards rate alligator cracking by eye. This is a proxy.
    by_pattern = np.select(
        [table.pop("closed_share") < _CLOSED_SHARE, by_width == LOW, by_width == UNKNOWN],
        [LOW, MEDIUM, UNKNOWN],
        HIGH,
    )
    table["severity"] = np.where(table["distress"] == "block", by_width, by_pattern)
    return Patterns(table, of_branch)


def _networks(
    distress: str, candidates: Shapes, footprint: shapely.Geometry, *piece_sets: NDArray[np.void]
) -> pd.DataFrame:
    """The candidates that hold several pieces. Each set finds the same pieces in its own way."""
    shapely.prepare(footprint)
    overhangs = ~shapely.covers(footprint, candidates)
    polygons = tidied(
        np.append(candidates[~overhangs], shapely.intersection(candidates[overhangs], footprint))
    )
    portions = [_portions(polygon) for polygon in polygons]
    whole = np.repeat(np.arange(len(polygons)), [len(each) for each in portions])
    polygons = np.array([portion for each in portions for portion in each], object)
    counts, sides, areas = np.zeros((3, len(piece_sets), len(polygons)))
    for number, pieces in enumerate(piece_sets):
        owner = containing_polygon(polygons, pieces["middle"])
        pieces, owner = pieces[owner >= 0], owner[owner >= 0]
        # A block that the survey's edge cuts belongs to a pattern, but is not one of the four.
        counts[number] = np.bincount(owner, pieces["proof"] * pieces["is_whole"], len(polygons))
        areas[number] = np.bincount(owner, pieces["proof"] * pieces["area"], len(polygons))
        sides[number] = _medians(pieces["side"], owner, len(polygons))
    side, count, filled = np.choose(counts.argmax(axis=0), sides), counts.max(axis=0), areas.max(axis=0)
    has_side = ~np.isnan(side)
    side = np.where(has_side, side, _medians(side[has_side], whole[has_side], len(portions))[whole])
    area = shapely.area(polygons)
    count, filled_share = np.bincount(whole, count), np.bincount(whole, filled) / np.bincount(whole, area)
    if distress == "block":
        count = count * np.interp(filled_share, _FILLED_SHARE, (0, 1))
    table = pd.DataFrame(
        {"distress": distress, "piece_size_m": side, "closed_share": filled / area, "geometry": polygons}
    )
    return table[count[whole] >= _FEWEST_PIECES]


def _medians(values: NDArray[np.float64], group: NDArray[np.intp], count: int) -> NDArray[np.float64]:
    """NaN for a group with no values. The values are not negative."""
    sizes, step = np.bincount(group, minlength=count), values.max(initial=0) + 1
    ranked = np.append(np.sort(group * step + values) % step, np.nan)
    return ranked[np.where(sizes, np.cumsum(sizes) - (sizes + 1) // 2, -1)]


def _portions(polygon: shapely.Polygon) -> list[shapely.Polygon]:
    """A long pattern in halves, and so on, because its severity changes along the road."""
    left, bottom, right, top = polygon.bounds
    if max(right - left, top - bottom) <= _LONGEST_M:
        return [polygon]
    if right - left > top - bottom:
        cuts = np.linspace(left, right, 3)
        halves = shapely.box(cuts[:2], bottom, cuts[1:], top)
    else:
        cuts = np.linspace(bottom, top, 3)
        halves = shapely.box(left, cuts[:2], right, cuts[1:])
    return [
        portion for part in polygons_of(shapely.intersection(polygon, halves)) for portion in _portions(part)
    ]


def _members(chords: Chords, count: int, polygons: Shapes) -> NDArray[np.intp]:
    # A buffer takes time in the square of a ragged outline's vertices, so those are measured by distance.
    is_ragged = shapely.get_num_coordinates(polygons) > _MOST_BUFFERED_VERTICES
    outlines = polygons.copy()
    outlines[~is_ragged] = shapely.buffer(polygons[~is_ragged], _REACH_M, quad_segs=1)
    tree = shapely.STRtree(shapely.points(as_xy(chords.middle)))
    polygon, chord = tree.query(outlines, "dwithin", distance=_REACH_M * is_ragged)
    owner = np.full(len(chords.middle), len(polygons))
    np.minimum.at(owner, chord, polygon)
    inside = owner < len(polygons)
    pairs, votes = np.unique(chords.line[inside] * len(polygons) + owner[inside], return_counts=True)
    line, polygon = np.divmod(pairs[np.argsort(votes, kind="stable")], max(len(polygons), 1))
    of_branch = np.full(count, -1)
    of_branch[line] = polygon  # the last to be assigned has the most votes
    is_mostly_inside = 2 * np.bincount(chords.line, inside, count) > np.bincount(chords.line, minlength=count)
    return np.where(is_mostly_inside, of_branch, -1)


def _severities(
    widths: pd.DataFrame, of_branch: NDArray[np.intp], count: int, standard: Standard
) -> NDArray[np.intp]:
    """By the mean width of each pattern's cracks, which is resolved if most of their length is."""
    members = widths[(of_branch >= 0) & widths["width_mean_mm"].notna()]
    pattern = of_branch[widths.index.isin(members.index)]
    width, error, resolved = (
        weighted_means(members[name], members["length_m"], pattern, count)
        for name in ("width_mean_mm", "width_error_mm", "width_resolved")
    )
    return standard.severities(width, error, resolved >= 0.5)
