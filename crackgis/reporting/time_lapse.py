"""The largest changes in a trend, photographed at each date."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import geopandas as gpd
import shapely
from affine import Affine

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.geometry import LocalProjection, transformed
from crackgis.raster import open_imagery
from crackgis.reporting.crops import photograph, spread
from crackgis.reporting.figures import MapFigure
from crackgis.reporting.imagery import Imagery
from crackgis.store.geopackage import connect
from crackgis.store.imagery import covers
from crackgis.store.swatches import differs, read_trend_swatches
from crackgis.store.trend import Trend
from crackgis.store.trend_schema import CHANGED
from crackgis.store.units import Units

_MOST_DATES, _MOST_PLACES = 3, 4


def time_lapses(
    trend: Trend, projection: LocalProjection, ortho: Sequence[StrPath], units: Units
) -> list[tuple[dict[str, Any], dict[str, MapFigure | None]]]:
    """Each change with its photographs by date. `ortho` is one raster for each survey, in date order."""
    surveys = trend.surveys.sort_values("date")
    if len(ortho) != len(surveys):
        raise CrackgisError(
            f"This trend has {len(surveys)} surveys. Give one --ortho for each, in date order."
        )
    observed = shapely.make_valid(projection.project(trend.intervals.union_all()))
    if observed.is_empty:
        return []
    shown = surveys.assign(ortho=ortho)[surveys["aligned"]].tail(_MOST_DATES)
    changes = trend.changes[trend.changes["status"].isin(CHANGED)]
    changes = changes[changes["from_date"].isin(shown["date"])]
    # The longest of each kind comes before the second longest of any.
    changes = changes.sort_values("length_m", ascending=False)
    changes = changes.iloc[changes.groupby("status").cumcount().argsort(kind="stable")]
    crops = spread(changes, projection.project(changes.geometry.to_numpy()), _MOST_PLACES)

    with ExitStack() as stack:
        pictured = {}
        for survey in shown.itertuples():
            mosaic = stack.enter_context(open_imagery(survey.ortho))
            error = _inverse_alignment(trend, survey, projection)
            pictured[survey.date] = Imagery(mosaic, projection, error)
            wanted = gpd.GeoSeries([projection.unproject(transformed(observed, error))], crs=projection.crs)
            with connect(trend.path) as database:
                swatches = read_trend_swatches(database, survey.date)
            has_other_name = Path(survey.ortho).name in set(surveys["source"]) - {survey.source}
            is_other_flight = differs(mosaic, swatches) if swatches else has_other_name
            if is_other_flight or not covers(mosaic, wanted):
                raise CrackgisError(
                    f"{survey.ortho} is not the raster of {survey.date}. Give each --ortho in date order."
                )
        return [
            (crop.fields, {date: photograph(crop, seen, observed, units) for date, seen in pictured.items()})
            for crop in crops
        ]


def _inverse_alignment(trend: Trend, survey: Any, projection: LocalProjection) -> Affine:
    """From the trend's frame back to where the survey's own georeferencing put things."""
    overlap = trend.intervals.geometry[trend.intervals["to_date"] == survey.date]
    middle = projection.project(overlap.union_all()).centroid
    if middle.is_empty:
        return Affine.identity()
    shift = Affine.translation(-survey.shift_east_m, -survey.shift_north_m)
    return shift @ Affine.rotation(-survey.rotation_deg, (middle.x, middle.y))
