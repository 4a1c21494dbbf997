"""Which of a survey's cracks are one crack, broken where the model lost it."""

import numpy as np

from crackgis.change.cycle import Cycle
from crackgis.change.pieces import Indices, Mask, Places, tree_of
from crackgis.change.sampling import sample_evidence
from crackgis.geometry import unit

_LONGEST_GAP_M = 0.6
_SIDE_GAPS_M = (0.04, 0.08)
_SIDE_REACH_M = 0.025
_FACING = np.cos(np.radians(30))
_HEADING_PIECES = 6
_STATIONS = np.linspace(0.1, 0.9, 7)
_WANDER_M = 0.012
_BRIDGED_SHARE = 0.8
_SHADE = 0.65


def broken_cracks(cycle: Cycle) -> Indices:
    """Pairs of pieces in different cracks, with faint evidence or shade all along the gap between them."""
    pieces = cycle.pieces
    tips, place, heading = _tips(cycle)
    first, second = tree_of(place).query_pairs(_LONGEST_GAP_M, output_type="ndarray").T
    across = unit(place[second] - place[first]).conj()
    facing = np.minimum((across * heading[first]).real, -(across * heading[second]).real) >= _FACING
    pairs = [np.column_stack([tips[first], tips[second]])[facing]]
    for gap in _SIDE_GAPS_M:
        ahead = pieces.nearest(place + gap * heading, heading, _SIDE_REACH_M)
        pairs.append(np.column_stack([tips, ahead.piece])[ahead.gap <= _SIDE_REACH_M])
    found = np.concatenate(pairs)
    found = found[cycle.crack[found[:, 0]] != cycle.crack[found[:, 1]]]
    return found[_is_bridged(cycle, *pieces.middle[found].T)]


def _tips(cycle: Cycle) -> tuple[Indices, Places, Places]:
    """The last piece at each free end, the end itself, and the way that it points."""
    pieces = cycle.pieces
    _, first, size = np.unique(pieces.line, return_index=True, return_counts=True)
    last, back = first + size - 1, np.minimum(size - 1, _HEADING_PIECES)
    place = np.append(pieces.start[first], pieces.end[last])
    behind = np.append(pieces.end[first + back], pieces.start[last - back])
    _, node, degree = np.unique(place, return_inverse=True, return_counts=True)
    free = degree[node] == 1
    return np.append(first, last)[free], place[free], unit(place - behind)[free]


def _is_bridged(cycle: Cycle, start: Places, end: Places) -> Mask:
    stations = start[:, None] + (end - start)[:, None] * _STATIONS
    sideways = unit(end - start)[:, None, None] * _WANDER_M * np.array([0, 1j, -1j])
    places = np.concatenate([(stations[..., None] + sideways).ravel(), start, end])
    evidence, count = sample_evidence(cycle, places), stations.size * 3
    faint, light = (
        values[:count].reshape(*stations.shape, 3) for values in (evidence.faint, evidence.look[:, 1])
    )
    brightest = np.fmax(light.max(axis=(1, 2)), evidence.look[count:, 1].reshape(2, -1).max(axis=0))
    explained = (faint > 0) | (light < _SHADE * brightest[:, None, None])
    return explained.any(axis=2).mean(axis=1) >= _BRIDGED_SHARE
