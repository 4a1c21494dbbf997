"""Which of a survey's cracks are one crack, broken where the model lost it."""

import numpy as np

from crackgis.change.epochs import Epoch
from crackgis.change.evidence import sample_evidence
from crackgis.change.segments import Indices, Mask, Segments
from crackgis.geometry import Points, unit
from crackgis.graph.bridging import facing_pairs

_LONGEST_GAP_M, _FACING_DEGREES = 0.6, 30
_SIDE_GAPS_M, _SIDE_REACH_M = (0.04, 0.08), 0.025
_HEADING_SEGMENTS = 6
_SAMPLED_AT = np.linspace(0.1, 0.9, 7)
_WANDER_M = 0.012
_EXPLAINED_SHARE = 0.8
_SHADE = 0.65


def gap_links(epoch: Epoch) -> Indices:
    """Pairs of segments in different cracks, with faint evidence or shade all along the gap between them."""
    segments = epoch.segments
    tips, points, headings = _tips(segments)
    pairs = [tips[facing_pairs(points, headings, _LONGEST_GAP_M, _FACING_DEGREES)]]
    for gap in _SIDE_GAPS_M:
        ahead = segments.nearest(points + gap * headings, headings, _SIDE_REACH_M)
        pairs.append(np.column_stack([tips, ahead.segment])[ahead.gap <= _SIDE_REACH_M])
    links = np.concatenate(pairs)
    links = links[epoch.crack[links[:, 0]] != epoch.crack[links[:, 1]]]
    return links[_is_explained(epoch, *segments.middle[links].T)]


def _tips(segments: Segments) -> tuple[Indices, Points, Points]:
    """The last segment at each tip, the tip itself, and the way that it points."""
    _, first, size = np.unique(segments.line, return_index=True, return_counts=True)
    last, back = first + size - 1, np.minimum(size - 1, _HEADING_SEGMENTS)
    ends = np.append(segments.start[first], segments.end[last])
    behind = np.append(segments.end[first + back], segments.start[last - back])
    _, node, degree = np.unique(ends, return_inverse=True, return_counts=True)
    is_tip = degree[node] == 1
    return np.append(first, last)[is_tip], ends[is_tip], unit(ends - behind)[is_tip]


def _is_explained(epoch: Epoch, start: Points, end: Points) -> Mask:
    along = start[:, None] + (end - start)[:, None] * _SAMPLED_AT
    samples = along[..., None] + unit(end - start)[:, None, None] * _WANDER_M * np.array([0, 1j, -1j])
    evidence = sample_evidence(epoch, np.concatenate([samples.ravel(), start, end]))
    green, count = evidence.appearance[:, 1], samples.size
    probability, light = (values[:count].reshape(samples.shape) for values in (evidence.probability, green))
    brightest = np.fmax(light.max(axis=(1, 2)), green[count:].reshape(2, -1).max(axis=0))
    explained = (probability > 0) | (light < _SHADE * brightest[:, None, None])
    return explained.any(axis=2).mean(axis=1) >= _EXPLAINED_SHARE
