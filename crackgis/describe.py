"""`info`: one way to ask about any file that crackgis reads or writes."""

from collections.abc import Sequence
from pathlib import Path

from crackgis.files import StrPath
from crackgis.pipeline.inspection import RasterInfo, inspect_raster
from crackgis.store import Summary, Survey
from crackgis.store.geopackage import connect, table_names
from crackgis.store.trend import Trend, is_trend
from crackgis.store.trend_summary import TrendSummary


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
    if is_trend(path):
        return Trend(path).summary()
    if "survey" in table_names(path) or _holds_only_vectors(path):
        return Survey(path).summary()
    return inspect_raster(path, model, device, bidx, crs, gsd)


def _holds_only_vectors(path: StrPath) -> bool:
    if "gpkg_contents" not in table_names(path):
        return False
    with connect(Path(path)) as database:
        kinds = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
    return kinds <= {"features", "attributes"}
