"""Pictures of an evaluation: overlays and the reliability plot."""

from collections.abc import Mapping
from html import escape
from itertools import cycle

import cv2
import numpy as np

from crackgis.training.metrics import TOLERANCE_PX
from crackgis.training.samples import Sample
from crackgis.training.targets import distance_to, thinned

_CORRECT, _FALSE, _MISSED = (0, 220, 120), (255, 70, 0), (40, 120, 255)
_LINE_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_PLOT_PX = 320


def overlay(sample: Sample, centreline: np.ndarray) -> np.ndarray:
    """The image in BGR, with correct centreline green, false orange and missed blue. Unlabelled is dim."""
    predicted, true = centreline & sample.labelled, thinned(sample.crack) & sample.labelled
    picture = np.where(sample.labelled[..., None], sample.image, sample.image // 3)
    picture[predicted] = _FALSE
    picture[predicted & (distance_to(true) <= TOLERANCE_PX)] = _CORRECT
    picture[true & (distance_to(predicted) > TOLERANCE_PX)] = _MISSED
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)


def reliability_plot(bins_by_set: Mapping[str, np.ndarray]) -> str:
    """An SVG with one line for each set. A calibrated mask lies on the diagonal."""
    side = _PLOT_PX
    marks = [
        f'<path d="M0 {side}H{side}V0H0V{side}L{side} 0" fill="none" stroke="#999"/>',
        f'<text x="{side / 2}" y="{side + 38}" text-anchor="middle">Predicted probability of crack</text>',
        f'<text transform="rotate(-90)" x="{-side / 2}" y="-36" text-anchor="middle">Observed share</text>',
    ]
    for tick in (0, 0.5, 1):
        marks.append(f'<text x="{tick * side}" y="{side + 16}" text-anchor="middle">{tick}</text>')
        marks.append(f'<text x="-6" y="{(1 - tick) * side + 4}" text-anchor="end">{tick}</text>')
    for row, ((name, bins), colour) in enumerate(zip(bins_by_set.items(), cycle(_LINE_COLOURS)), 1):
        points = [f"{side * sums / n:.1f},{side * (1 - true / n):.1f}" for n, sums, true in bins.T if n]
        marks.append(
            f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        marks.append(f'<text x="8" y="{16 * row}" fill="{colour}">{escape(name)}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-56 -16 {side + 76} {side + 66}" '
        f'font-family="sans-serif" font-size="12" style="background:white">{"".join(marks)}</svg>\n'
    )
