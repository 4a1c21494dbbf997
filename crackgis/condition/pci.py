"""ASTM D6433's pavement condition index for asphalt roads, from cracks alone.

The curves are points read off the standard's charts by brandnewbox/pavement_condition_index
(MIT licence, copyright 2017 Andy Monroe).
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from crackgis.store.survey_schema import QUANTITIES

_FOOT_M = 0.3048
_NEGLIGIBLE = 2.0

_AREA_PERCENT = (0.1, 0.2, 0.4, 1, 2, 4, 10, 20, 40, 100)
_LENGTH_PERCENT = (0.1, 0.2, 0.4, 1, 2, 4, 10, 20, 30)
_DEDUCTS = {
    ("alligator", "low"): (3.7, 4.0, 4.9, 10.7, 16.9, 23.7, 32.8, 40.0, 48.7, 61.7),
    ("alligator", "medium"): (6.3, 9.9, 13.8, 21.3, 27.9, 35.3, 45.8, 54.8, 64.3, 77.4),
    ("alligator", "high"): (11.9, 15.6, 20.1, 30.0, 39.9, 49.8, 61.1, 70.0, 78.9, 91.1),
    ("block", "low"): (0.0, 0.0, 0.1, 0.2, 1.3, 3.7, 7.4, 12.2, 17.6, 27.2),
    ("block", "medium"): (0.0, 0.0, 0.1, 2.2, 5.4, 9.1, 15.0, 21.9, 30.2, 42.6),
    ("block", "high"): (0.0, 1.3, 2.7, 6.3, 11.7, 17.4, 28.0, 40.2, 53.7, 71.5),
    ("linear", "low"): (0.0, 0.0, 0.3, 2.0, 5.2, 9.3, 16.7, 23.9, 28.5),
    ("linear", "medium"): (0.0, 0.7, 3.3, 8.7, 14.1, 20.0, 30.4, 39.8, 44.4),
    ("linear", "high"): (3.9, 6.7, 10.9, 18.3, 27.0, 38.9, 60.9, 79.1, 86.9),
}

_TOTALS = range(30, 201, 10)
# fmt: off
_CORRECTED = {
    2: (21.9, 29.3, 36.9, 43.7, 50.4, 57.4, 63.7, 69.8, 75.4,
        80.7, 85.6, 90, 93.9, 97.6, 101.3, 104.3, 106.7, 108.9),
    3: (16.7, 24.3, 31.1, 37.8, 44.8, 50.7, 56.9, 63, 68.3,
        73.1, 78.3, 83.3, 88, 92, 96.3, 99.8, 103, 105),
    4: (12.4, 19.3, 26.3, 33, 39.4, 45.6, 51.1, 56.7, 62.4,
        67.8, 73.1, 78.5, 82.8, 86.9, 90.4, 93.3, 95.9, 98.1),
    5: (9.3, 16.3, 22.8, 28.9, 35.2, 40.9, 46.7, 51.9, 57,
        62.4, 67.2, 72.2, 76.7, 80.9, 84.8, 88.1, 91.1, 93.3),
    6: (6.1, 13.1, 19.8, 25.6, 31.7, 37.6, 43, 48.1, 53.3,
        58.7, 63.1, 68, 72.8, 77.2, 81.3, 84.6, 87.6, 90.2),
    7: (6.1, 13.1, 19.8, 25.6, 31.7, 37.6, 43, 48.1, 53.3,
        58.7, 63.1, 67.4, 71.3, 74.8, 77.2, 79.4, 81.1, 82.2),
}
# fmt: on
"""By the number of deducts above 2. One alone needs no correction."""


def deduct(distress: str, severity: str, percent: float) -> float:
    """The deduct value at a density in the standard's own units: feet, or square feet, in 100 square feet."""
    values = _DEDUCTS[distress, severity]
    densities = _LENGTH_PERCENT if distress == "linear" else _AREA_PERCENT
    if percent < densities[0]:
        return values[0] * percent / densities[0]
    return float(np.interp(np.log(percent), np.log(densities), values))


def index_from_deducts(deducts: Iterable[float]) -> float:
    values = np.sort(list(deducts))[::-1]
    counted = int((values > _NEGLIGIBLE).sum())
    if counted <= 1:
        return max(100 - float(values.sum()), 0)
    allowed = min(1 + 9 / 98 * (100 - values[0]), 10)
    values = values * np.clip(allowed - np.arange(len(values)), 0, 1)
    corrected = []
    for q in range(int((values > _NEGLIGIBLE).sum()), 0, -1):
        total = values.sum()
        curve = _CORRECTED.get(min(q, max(_CORRECTED)))
        corrected.append(np.interp(total, (0, *_TOTALS), (0, *curve)) if curve else total)
        values[q - 1] = _NEGLIGIBLE
    return max(100 - float(max(corrected)), 0)


def pci_upper_bound(amounts: Mapping[str, float], area_m2: float) -> float:
    """From a section's quantities by field. An unknown severity counts as low."""
    percent: dict[tuple[str, str], float] = defaultdict(float)
    for field, distress, severity, unit in QUANTITIES:
        curve = (distress if unit == "m2" else "linear", "low" if severity == "unknown" else severity)
        percent[curve] += 100 * amounts[field] / area_m2 * (1 if unit == "m2" else _FOOT_M)
    return index_from_deducts(deduct(*curve, density) for curve, density in percent.items())
