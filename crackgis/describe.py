"""`info`: one way to ask about any file that crackgis reads or writes."""

from collections.abc import Sequence

from crackgis.change import Trend, TrendSummary, is_trend
from crackgis.outputs import StrPath
from crackgis.pipeline.inspection import RasterInfo, inspect_raster
from crackgis.survey import Summary, Survey
from crackgis.survey.geopackage import table_names


def info(
    path: StrPath,
    *,
    model: StrPath = "fast",
    device: str = "auto",
    bidx: Sequence[int] | None = None,
    crs: str | None = None,
    gsd: float | None = None,
) -> Summary | TrendSummary | RasterInfo:
    """What a result holds; or whether a raster suits, and how long `process` will take with these options."""
    if "survey" in table_names(path):
        return Survey(path).summary()
    if is_trend(path):
        return Trend(path).summary()
    return inspect_raster(path, model, device, bidx, crs, gsd)
