"""Each section's quantities at two dates, on the ground that both surveys observed, and their rates."""

from itertools import chain

import numpy as np
import pandas as pd
import shapely

from crackgis.change.epochs import Epoch, Pair
from crackgis.condition.quantities import section_quantities
from crackgis.geometry import AffineApproximation, polygons_of, shares_within
from crackgis.standards.catalogue import UNDIRECTED, distresses_in
from crackgis.store.quantities import AMOUNT_FIELDS
from crackgis.store.trend_schema import CHANGED

_LEAST_M2 = 0.01
_LARGEST_GSD_RATIO = 1.25


def section_rows(pair: Pair, changes: pd.DataFrame, compared: shapely.MultiPolygon) -> pd.DataFrame:
    """The later survey's sections, in the frame's metres, cut to the `compared` ground."""
    earlier, later = pair.earlier, pair.later
    sections = later.survey.sections
    whole = later.to_frame(sections.geometry.to_numpy())
    parts = map(polygons_of, shapely.intersection(whole, compared))
    areas = np.array([shapely.MultiPolygon(list(polygons)) for polygons in parts], object)
    kept = shapely.area(areas) >= _LEAST_M2
    areas = areas[kept]
    rows = pd.DataFrame(
        {
            **{name: sections[name].to_numpy(object)[kept] for name in ("section_id", "is_pavement")},
            **pair.dates,
            "area_m2": shapely.area(whole[kept]),
            "compared_m2": shapely.area(areas),
            "geometry": areas,
        }
    )
    if rows.empty:
        return rows
    changed = _changed_lengths(changes, areas)
    growth = (changed["new_m"] + changed["grown_m"]) / pair.years
    before, after = _quantities(earlier, areas), _quantities(later, areas)
    rates = _rates(pair, before, after)
    return rows.assign(growth_m_per_year=growth if pair.has_one_model else np.nan).join(
        [changed, before.add_prefix("from_"), after.add_prefix("to_"), rates.add_suffix("_per_year")]
    )


def _rates(pair: Pair, before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Empty where the difference lies in how the cracks were found or classed."""
    rates = (after - before) / pair.years
    first, second = pair.earlier.survey.run, pair.later.survey.run
    finest, coarsest = sorted((first.gsd_mm, second.gsd_mm))
    if not pair.has_one_model or coarsest > _LARGEST_GSD_RATIO * finest:
        rates[:] = np.nan
    if first.settings["standard"] != second.settings["standard"]:
        rates[rates.columns.drop("length_m")] = np.nan

    # A road axis that only one survey had moves the same cracks between undirected and directed distresses.
    fields = {distress.name: list(distress.fields.values()) for distress in distresses_in("branches")}
    undirected = fields.pop(UNDIRECTED)
    directed = list(chain(*fields.values()))
    differs = [before[group].any(axis=1) != after[group].any(axis=1) for group in (undirected, directed)]
    rates.loc[differs[0] & differs[1], undirected + directed] = np.nan
    return rates


def _changed_lengths(changes: pd.DataFrame, areas: np.ndarray) -> pd.DataFrame:
    """The length of each kind of change in each area."""
    lengths = {}
    for status in CHANGED:
        rows = changes[changes["status"] == status]
        area, line, share = shares_within(areas, rows["geometry"].to_numpy(object))
        lengths[f"{status}_m"] = np.bincount(area, share * rows["length_m"].to_numpy()[line], len(areas))
    return pd.DataFrame(lengths, dtype=float)


def _quantities(epoch: Epoch, areas: np.ndarray) -> pd.DataFrame:
    survey = epoch.survey
    layers = {name: survey[name] for name in AMOUNT_FIELDS}
    return section_quantities(layers, epoch.from_frame(areas), AffineApproximation(survey.projection))
