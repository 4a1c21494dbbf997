"""From a crack graph to distress, severity, patterns and sections."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crackgis.condition.classifying import classify
from crackgis.condition.pci import pci
from crackgis.condition.quantities import measure_defects, section_quantities
from crackgis.geometry import AffineApproximation, Lines, LocalProjection, without_slivers
from crackgis.standards.catalogue import quantity_fields
from crackgis.store import SurveyLayers
from crackgis.store.quantities import AMOUNT_FIELDS
from crackgis.store.survey_schema import OUTSIDE
from crackgis.vectors.shapes import repaired
from crackgis.zones.layout import Layout
from crackgis.zones.roads import SAMPLE_UNIT_M2

_AROUND_DRAWN_M = 0.15
_NEGLIGIBLE_M = 0.001
# A section is rated if the imagery covers a quarter of it, or the area of the smallest sample unit.
_LEAST_SHARE, _SMALLEST_UNIT_M2, _LEAST_M2 = 0.25, 0.6 * SAMPLE_UNIT_M2, 1.0


def is_covered(observed_m2: np.ndarray, area_m2: np.ndarray) -> np.ndarray:
    return observed_m2 >= np.clip(_LEAST_SHARE * area_m2, _LEAST_M2, _SMALLEST_UNIT_M2)


def assess(layers: SurveyLayers, layout: Layout) -> SurveyLayers:
    """The same survey with branches classified, defects measured, and patterns and sections filled in."""
    approximation = AffineApproximation(LocalProjection.around(layers["footprint"]))
    footprint = layers["footprint"].geometry.iloc[0]
    lines = Lines.of(layers["branches"].geometry.to_numpy(), approximation)
    branches = layers["branches"].assign(origin=layers["branches"].get("origin", "detected"))
    found = classify(branches, lines, approximation.project(footprint), layout, approximation)
    layers = layers.with_frames(**found._asdict())
    if len(layers["defects"]):
        layers = layers.with_frames(defects=measure_defects(layers["defects"], approximation))

    is_pavement = bool(layers.run.settings.get("aoi"))
    sections = layout.divide(footprint, approximation.projection, is_pavement=is_pavement)
    sections = _with_quantities(sections, layers, footprint, approximation)
    scored_by = layout.standard.name if layout.standard.has_score and not layers.run.is_coarse else None
    run = replace(layers.run, settings=layers.run.settings | layout.settings())
    return replace(layers, run=run).with_frames(
        sections=_rated(sections, footprint, approximation.projection, scored_by), roads=layout.roads
    )


def _with_quantities(
    sections: gpd.GeoDataFrame,
    layers: SurveyLayers,
    footprint: shapely.Geometry,
    approximation: AffineApproximation,
) -> gpd.GeoDataFrame:
    """The sections with their quantities, and one more for any distress that is in none."""
    areas, branches = sections.geometry.to_numpy(), layers["branches"]
    # An inspector can draw beyond the imagery.
    drawn = branches.geometry[branches["origin"].isin(["drawn", "mixed"])].to_numpy()
    drawn = np.append(drawn, repaired(layers["defects"].geometry.dropna().to_numpy()))
    beyond = shapely.buffer(approximation.project(drawn[~shapely.covers(footprint, drawn)]), _AROUND_DRAWN_M)
    divided = shapely.union_all(repaired(approximation.project(areas)))
    parts = without_slivers(shapely.union_all([approximation.project(footprint), *beyond]) - divided)
    rest = approximation.unproject(shapely.MultiPolygon(list(parts)))
    table = section_quantities(
        {name: layers[name] for name in AMOUNT_FIELDS}, np.append(areas, rest), approximation
    )
    if table.iloc[-1].max() > _NEGLIGIBLE_M:
        outside = gpd.GeoDataFrame(
            {"section_id": [OUTSIDE], "is_pavement": False}, geometry=[rest], crs=sections.crs
        )
        sections = pd.concat([sections, outside], ignore_index=True)
    return sections.join(table)


def _rated(
    sections: gpd.GeoDataFrame,
    footprint: shapely.Geometry,
    projection: LocalProjection,
    scored_by: str | None,
) -> gpd.GeoDataFrame:
    areas = sections.geometry.to_numpy()
    area, observed = projection.areas_m2(areas), projection.areas_m2(shapely.intersection(areas, footprint))
    pavement = np.where(sections["is_pavement"] & is_covered(observed, area), observed, np.nan)
    scores = [
        round(pci(amounts, seen, scored_by), 1) if scored_by and seen > 0 else np.nan
        for amounts, seen in zip(sections[quantity_fields()].to_dict("records"), pavement, strict=True)
    ]
    return sections.assign(
        area_m2=area,
        observed_m2=observed,
        crack_density_m_m2=sections["length_m"] / pavement,
        pci_upper_bound=np.array(scores, float),
    )
