"""Each section's quantities at two dates, on the ground that both surveys observed, and their rates."""

import numpy as np
import pandas as pd
import shapely

from crackgis.change.alignment import Pair
from crackgis.change.cycle import Cycle
from crackgis.change.schema import CHANGED
from crackgis.change.stretches import dates_of
from crackgis.condition import quantities
from crackgis.condition.plane import polygons_of

_LEAST_M2 = 0.01
_ALIKE_PIXELS = 1.25


def section_rows(pair: Pair, changes: pd.DataFrame, compared: shapely.MultiPolygon) -> pd.DataFrame:
    """The later survey's sections, in the frame's metres, cut to the `compared` ground."""
    earlier, later = pair.earlier, pair.later
    sections = later.survey.sections
    whole = later.placed(sections.geometry.to_numpy())
    areas = np.array(
        [shapely.MultiPolygon(list(polygons_of(area))) for area in shapely.intersection(whole, compared)],
        object,
    )
    kept = shapely.area(areas) >= _LEAST_M2
    areas = areas[kept]
    rows = pd.DataFrame(
        {
            **{name: sections[name].to_numpy(object)[kept] for name in ("section_id", "is_pavement")},
            **dates_of(pair),
            "compared_m2": shapely.area(areas),
            "geometry": areas,
        }
    )
    if rows.empty:
        return rows
    confirmed = _confirmed(changes, areas)
    growth = (confirmed["new_m"] + confirmed["grown_m"]) / pair.years
    before, after = _quantities(earlier, areas), _quantities(later, areas)
    rates = (after - before) / pair.years
    # Finer pixels, or another model, find more of the same cracks. That is no rate.
    finest, coarsest = sorted(cycle.survey.run.gsd_mm for cycle in (earlier, later))
    if not pair.has_one_model or coarsest > _ALIKE_PIXELS * finest:
        rates[:] = np.nan
    return rows.assign(growth_m_per_year=growth if pair.has_one_model else np.nan).join(
        [confirmed, before.add_prefix("from_"), after.add_prefix("to_"), rates.add_suffix("_per_year")]
    )


def _confirmed(changes: pd.DataFrame, areas: np.ndarray) -> pd.DataFrame:
    """The length of each kind of change in each area."""
    lengths = {}
    for status in CHANGED:
        rows = changes[changes["status"] == status]
        lines = rows["geometry"].to_numpy(object)
        area, line = shapely.STRtree(lines).query(areas, predicate="intersects")
        share = np.ones(len(line))
        cut = ~shapely.contains_properly(areas[area], lines[line])
        cut_lines = lines[line[cut]]
        share[cut] = shapely.length(shapely.intersection(areas[area[cut]], cut_lines)) / shapely.length(
            cut_lines
        )
        lengths[f"{status}_m"] = np.bincount(area, share * rows["length_m"].to_numpy()[line], len(areas))
    return pd.DataFrame(lengths, dtype=float)


def _quantities(cycle: Cycle, areas: np.ndarray) -> pd.DataFrame:
    survey = cycle.survey
    return quantities(survey.branches, survey.patterns, cycle.unplaced(areas), survey.ground)
