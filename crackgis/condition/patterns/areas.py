"""The candidates that are alligator or block cracking, their severity, and the branches in them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from crackgis.condition.patterns.candidates import find_candidates
from crackgis.condition.patterns.fragments import Fragments
from crackgis.condition.patterns.masks import PIXEL_M
from crackgis.geometry import (
    Chords,
    Lines,
    Shapes,
    as_xy,
    containing_polygon,
    polygons_of,
    subtract,
    weighted_means,
    without_slivers,
)
from crackgis.standards.thresholds import HIGH, LOW, MEDIUM, UNKNOWN, Standard

_SHORTEST_CRACK_M = 0.1
_FEWEST_FRAGMENTS = 3.2  # more than three, as blocks with gaps count for less than one each
_BLOCK_SHARE = (0.4, 0.8)  # of an area, at which the blocks in it start to count, and count in full
_CLOSED_SHARE = 0.3
_LONGEST_M = 20.0
_MARGIN_M = 2 * PIXEL_M  # how far outside a pattern's outline the cracks that bound it can lie
_MOST_BUFFERED_VERTICES = 2000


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
    points = points[branches["crack_m"].to_numpy()[line] >= _SHORTEST_CRACK_M]
    alligator, block, blocks, *small_fragments = find_candidates(points, footprint, standard)
    # Most block candidates are lone fragments, which need not go through the overlays.
    counts = np.bincount(containing_polygon(block, blocks["middle"]) + 1, minlength=len(block) + 1)[1:]
    table = _confirmed("block", block[counts >= _FEWEST_FRAGMENTS], footprint, blocks)
    alligator = subtract(alligator, table["geometry"].to_numpy(object))
    table = pd.concat(
        [_confirmed("alligator", alligator, footprint, *small_fragments), table], ignore_index=True
    )
    of_branch = _members(chords, len(lines), table["geometry"].to_numpy(object))

    # A pattern's width is the mean of its cracks', and is resolved if most of their length is.
    is_measured = (of_branch >= 0) & branches["width_mean_mm"].notna().to_numpy()
    members = branches[is_measured]
    width, error, resolved = (
        weighted_means(members[name], members["length_m"], of_branch[is_measured], len(table))
        for name in ("width_mean_mm", "width_error_mm", "width_resolved")
    )
    by_width = standard.severities(width, error, resolved >= 0.5)
    # The standards rate alligator cracking by eye. This is a proxy.
    is_open = table.pop("closed_share") < _CLOSED_SHARE
    by_pattern = np.select([is_open, by_width == LOW, by_width == UNKNOWN], [LOW, MEDIUM, UNKNOWN], HIGH)
    table["severity"] = np.where(table["distress"] == "block", by_width, by_pattern)
    return Patterns(table, of_branch)


def _confirmed(
    distress: str, candidates: Shapes, footprint: shapely.Geometry, *sets: Fragments
) -> pd.DataFrame:
    """The candidates that hold enough fragments, by whichever of the `sets` finds the most."""
    shapely.prepare(footprint)
    overhangs = ~shapely.covers(footprint, candidates)
    wholes = without_slivers(
        np.append(candidates[~overhangs], shapely.intersection(candidates[overhangs], footprint))
    )
    parts = [_halved(polygon) for polygon in wholes]
    whole = np.repeat(np.arange(len(wholes)), [len(each) for each in parts])
    polygons = np.array([part for each in parts for part in each], object)

    counts, sides, areas = np.zeros((3, len(sets), len(polygons)))
    for number, fragments in enumerate(sets):
        polygon = containing_polygon(polygons, fragments["middle"])
        fragments, polygon = fragments[polygon >= 0], polygon[polygon >= 0]
        # A block that the edge of the imagery cuts belongs to a pattern, but is not one of the four.
        counts[number] = np.bincount(polygon, fragments["score"] * fragments["is_whole"], len(polygons))
        areas[number] = np.bincount(polygon, fragments["score"] * fragments["area"], len(polygons))
        sides[number] = _medians(fragments["side"], polygon, len(polygons))
    side, closed, area = np.choose(counts.argmax(axis=0), sides), areas.max(axis=0), shapely.area(polygons)
    side = np.where(np.isnan(side), _medians(side, whole, len(wholes))[whole], side)
    count = np.bincount(whole, counts.max(axis=0)).astype(float)
    if distress == "block":
        count = count * np.interp(weighted_means(closed / area, area, whole), _BLOCK_SHARE, (0, 1))
    table = {"distress": distress, "piece_size_m": side, "closed_share": closed / area, "geometry": polygons}
    return pd.DataFrame(table)[count[whole] >= _FEWEST_FRAGMENTS]


def _medians(values: NDArray[np.float64], group: NDArray[np.intp], count: int) -> NDArray[np.float64]:
    return pd.Series(values).groupby(group).quantile(0.5, "higher").reindex(range(count)).to_numpy()


def _halved(polygon: shapely.Polygon) -> list[shapely.Polygon]:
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
    return [part for half in polygons_of(shapely.intersection(polygon, halves)) for part in _halved(half)]


def _members(chords: Chords, count: int, polygons: Shapes) -> NDArray[np.intp]:
    """For each line that is mostly in or beside the polygons, the one that holds most of it. Otherwise -1."""
    # A buffer takes time in the square of a ragged outline's vertices, so those are measured by distance.
    is_ragged = shapely.get_num_coordinates(polygons) > _MOST_BUFFERED_VERTICES
    outlines = polygons.copy()
    outlines[~is_ragged] = shapely.buffer(polygons[~is_ragged], _MARGIN_M, quad_segs=1)
    tree = shapely.STRtree(shapely.points(as_xy(chords.middle)))
    polygon, chord = tree.query(outlines, "dwithin", distance=_MARGIN_M * is_ragged)
    chord, first = np.unique(chord, return_index=True)
    line, polygon = chords.line[chord], polygon[first]

    pairs, votes = np.unique(line * len(polygons) + polygon, return_counts=True)
    voter, winner = np.divmod(pairs[np.argsort(votes, kind="stable")], max(len(polygons), 1))
    of_line = np.full(count, -1)
    of_line[voter] = winner  # the last to be assigned has the most votes
    is_mostly_inside = 2 * np.bincount(line, minlength=count) > np.bincount(chords.line, minlength=count)
    return np.where(is_mostly_inside, of_line, -1)
