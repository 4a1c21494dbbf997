"""From a crack graph to distress, severity, patterns and sections."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.condition.classifying import Classified, classified
from crackgis.condition.pci import pci_upper_bound
from crackgis.condition.quantities import quantities
from crackgis.geometry import AffineApproximation, Lines, LocalProjection, tidied
from crackgis.store import SurveyLayers
from crackgis.store.survey_schema import OUTSIDE
from crackgis.vectors.shapes import repaired
from crackgis.zones.layout import Layout
from crackgis.zones.roads import SAMPLE_UNIT_M2

_AROUND_DRAWN_M = 0.15
_NEGLIGIBLE_M = 0.001
# A section is scored on a fair share of itself, or on as much ground as the smallest sample unit.
_FAIR_SHARE, _SMALLEST_UNIT_M2, _LEAST_M2 = 0.25, 0.6 * SAMPLE_UNIT_M2, 1.0


def is_seen_enough(observed_m2: np.ndarray, area_m2: np.ndarray) -> np.ndarray:
    return observed_m2 >= np.clip(_FAIR_SHARE * area_m2, _LEAST_M2, _SMALLEST_UNIT_M2)


def assess(layers: SurveyLayers, layout: Layout) -> SurveyLayers:
    """The same survey with its branches classified, and its patterns and sections filled in."""
    approximation = AffineApproximation(LocalProjection.around(layers["footprint"]))
    footprint = layers["footprint"].geometry.iloc[0]
    lines = Lines.of(layers["branches"].geometry.to_numpy(), approximation)
    branches = (
        layers["branches"] if "origin" in layers["branches"] else layers["branches"].assign(origin="detected")
    )
    found = classified(branches, lines, approximation.project(footprint), layout, approximation)

    sections = layout.divide(
        footprint, approximation.projection, is_pavement=bool(layers.run.settings.get("aoi"))
    )
    sections = _tallied(sections, found, footprint, approximation)
    is_scored = layout.standard.has_score and not layers.run.is_coarse
    run = replace(layers.run, settings=layers.run.settings | layout.settings())
    return replace(layers, run=run).with_frames(
        **found._asdict(),
        sections=_rated(sections, footprint, approximation.projection, is_scored),
        roads=layout.roads,
    )


def _tallied(
    sections: gpd.GeoDataFrame,
    found: Classified,
    footprint: shapely.Geometry,
    approximation: AffineApproximation,
) -> gpd.GeoDataFrame:
    """The sections with their quantities, and one more for any cracks that are in none."""
    areas, branches = sections.geometry.to_numpy(), found.branches
    # An inspector can draw beyond the imagery.
    drawn = branches.geometry[branches["origin"].isin(["drawn", "mixed"])].to_numpy()
    beyond = shapely.buffer(approximation.project(drawn[~shapely.covers(footprint, drawn)]), _AROUND_DRAWN_M)
    divided = shapely.union_all(repaired(approximation.project(areas)))
    parts = tidied(shapely.union_all([approximation.project(footprint), *beyond]) - divided)
    rest = approximation.unproject(shapely.MultiPolygon(list(parts)))
    table = quantities(found, np.append(areas, rest), approximation.projection)
    if table.iloc[-1].max() > _NEGLIGIBLE_M:
        outside = gpd.GeoDataFrame(
            {"section_id": [OUTSIDE], "is_pavement": False}, geometry=[rest], crs=sections.crs
        )
        sections = pd.concat([sections, outside], ignore_index=True)
    return sections.join(table)


def _rated(
    sections: gpd.GeoDataFrame, footprint: shapely.Geometry, projection: LocalProjection, is_scored: bool
) -> gpd.GeoDataFrame:
    areas = sections.geometry.to_numpy()
    area, observed = projection.areas_m2(areas), projection.areas_m2(shapely.intersection(areas, footprint))
    pavement = np.where(sections["is_pavement"] & is_seen_enough(observed, area), observed, np.nan)
    scores = [
        round(pci_upper_bound(amounts, seen), 1) if is_scored and seen > 0 else np.nan
        for amounts, seen in zip(sections.to_dict("records"), pavement, strict=True)
    ]
    return sections.assign(
        area_m2=area,
        observed_m2=observed,
        crack_density_m_m2=sections["length_m"] / pavement,
        pci_upper_bound=np.array(scores, float),
    )
