"""The pavement condition index of ASTM D6433: deduct values by density, then the corrected deduct value."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from crackgis.errors import CrackgisError
from crackgis.standards.catalogue import PUBLISHED, quantities, read_data
from crackgis.standards.thresholds import D6433
from crackgis.store.units import Units

_NEGLIGIBLE = 2.0
_CURVE_UNITS = Units("us")


def pci(amounts: Mapping[str, float], area_m2: float, standard: str = D6433.name) -> float:
    """From a sample unit's quantities, by field. Distresses that share a curve are added together first."""
    catalogued = {quantity.field: quantity for quantity in quantities()}
    curves, area = _charts(standard)["deducts"], _CURVE_UNITS["m2"].of(area_m2)
    densities: dict[tuple[str, str], float] = defaultdict(float)
    for field, amount in amounts.items():
        if field not in catalogued:
            raise CrackgisError(f"{field} is not the quantity of a known distress, so it cannot be scored.")
        _, distress, severity = catalogued[field]
        if not (amount and (curve := distress.curves.get(standard))):
            continue
        if curve not in curves or curves[curve]["unit"] != distress.unit:
            raise CrackgisError(f"{standard} has no curve {curve} in {distress.unit}, for {distress.name}.")
        # Unknown severity counts as low, which keeps the score an upper bound.
        level = "all" if "all" in curves[curve] else "low" if severity == "unknown" else severity
        densities[curve, level] += 100 * _CURVE_UNITS[distress.unit].of(amount) / area
    return pci_from_deducts((deduct(*key, density, standard) for key, density in densities.items()), standard)


def deduct(curve: str, severity: str, density_percent: float, standard: str = D6433.name) -> float:
    """Interpolated on the chart's logarithmic axis. Below its first point, it falls linearly to zero."""
    points = _charts(standard)["deducts"][curve]
    densities, values = points["density"], points[severity]
    if density_percent < densities[0]:
        return values[0] * density_percent / densities[0]
    return min(float(np.interp(np.log(density_percent), np.log(densities), values)), 100)


def pci_from_deducts(deducts: Iterable[float], standard: str = D6433.name) -> float:
    """100 less the largest corrected deduct value, as q, the number of deducts above 2, is brought to 1."""
    values = np.sort(list(deducts))[::-1]
    if (values > _NEGLIGIBLE).sum() <= 1:
        return max(100 - float(values.sum()), 0)
    allowed = min(1 + 9 / 98 * (100 - values[0]), 10)
    values = values * np.clip(allowed - np.arange(len(values)), 0, 1)
    chart = _charts(standard)["correction"]
    corrected = []
    for q in range(int((values > _NEGLIGIBLE).sum()), 1, -1):
        curve = chart["corrected"][: q - 1][-1]  # The last curve also serves any higher q.
        corrected.append(np.interp(values.sum(), chart["total"], curve))
        values[q - 1] = _NEGLIGIBLE
    return max(100 - float(max([*corrected, values.sum()])), 0)


def _charts(standard: str) -> dict[str, Any]:
    return read_data(PUBLISHED[standard].curves)
