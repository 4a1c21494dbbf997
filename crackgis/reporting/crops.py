"""The widest cracks, and photographs of them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackgis.reporting.figures import PAGE_PX, MapFigure, MapLayer, draw
from crackgis.reporting.imagery import Imagery
from crackgis.reporting.views import View
from crackgis.store.units import Units

SHORTEST_M = 0.3
"""A shorter branch is as often a pit or a junction as a length of crack."""

_COUNT = 6
_SIDE_M = 1.2
_LEAST_SIDE_PX = 200
_OUTLINE = "#ffe14d"


class Crop(NamedTuple):
    fields: dict[str, Any]
    line: shapely.LineString
    at: shapely.Point
    """Halfway along the line."""


def widest(branches: pd.DataFrame, lines: np.ndarray) -> list[Crop]:
    ranked = branches.assign(line=lines, long=branches["length_m"] >= SHORTEST_M)
    order = ["long", "width_resolved", "width_mean_mm"]
    ranked = ranked.dropna(subset="width_mean_mm").sort_values(order, ascending=False)
    return spread(ranked, ranked["line"].to_numpy(), _COUNT)


def spread(ranked: pd.DataFrame, lines: np.ndarray, count: int) -> list[Crop]:
    """The first rows that lie far enough apart to show different places."""
    crops: list[Crop] = []
    for row, line in enumerate(lines):
        at = line.interpolate(0.5, normalized=True)
        if all(at.distance(crop.at) > 2 * _SIDE_M for crop in crops):
            crops.append(Crop(ranked.iloc[row].to_dict(), line, at))
        if len(crops) == count:
            break
    return crops


def photograph(crop: Crop, imagery: Imagery, observed: shapely.Geometry, units: Units) -> MapFigure | None:
    """The line is outlined from a distance, so that nothing covers the crack itself."""
    side = max(_SIDE_M, _LEAST_SIDE_PX * imagery.mosaic.gsd_mm / 1000)
    view, width = View((crop.at.x, crop.at.y), side, side * 0.75), PAGE_PX // 3
    # At the edge of the imagery, slide inwards to fill the picture.
    seen = observed & view.outline
    if not seen.is_empty:
        missing = np.subtract(seen.bounds, view.outline.bounds)
        view = replace(view, centre=tuple(view.centre + 0.8 * (missing[:2] + missing[2:])))
    outline = MapLayer([crop.line.simplify(side / 40).buffer(side / 13)], _OUTLINE, 0.7, dashes="dashed")
    picture = imagery.under(view, width)
    return draw(view, [outline], units, backdrop=picture, width=width) if picture.any() else None
