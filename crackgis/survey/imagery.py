"""Finding a survey's orthomosaic again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import geopandas as gpd
import shapely

from crackgis.errors import CrackgisError
from crackgis.outputs import StrPath
from crackgis.raster import Mosaic, open_imagery
from crackgis.raster.area import transformed
from crackgis.survey.store import Survey

logger = logging.getLogger(__name__)


@contextmanager
def mosaic_of(survey: Survey, ortho: Sequence[StrPath]) -> Iterator[Mosaic | None]:
    """The rasters given, or else the survey's own if they are still where they were."""
    settings = survey.run.settings
    own = [Path(path) for path in settings.get("inputs", [])] if survey.run.model else []
    paths = [Path(path) for path in ortho] or own
    # The options that opened the survey's raster suit it under another folder, but no other raster.
    same = [path.name for path in paths] == [path.name for path in own]
    options = {"bidx": settings.get("bidx"), "crs": settings.get("crs")} if same else {}
    with ExitStack() as opened:
        mosaic = None
        try:
            if ortho or (own and all(path.is_file() for path in own)):
                found = opened.enter_context(open_imagery(paths, gsd_mm=settings.get("gsd"), **options))
                if not covers(found, survey.footprint):
                    raise CrackgisError(
                        f"{paths[0]} does not cover this survey. Give --ortho the survey's raster."
                    )
                mosaic = found
        except CrackgisError as error:
            if ortho:
                raise
            logger.warning("%s", error)
        yield mosaic


def covers(mosaic: Mosaic, ground: gpd.GeoDataFrame | gpd.GeoSeries) -> bool:
    """Whether any of the ground lies within the mosaic's extent, going by its bounding box."""
    outline = ground.envelope
    if outline.crs.geodetic_crs and mosaic.crs.geodetic_crs:
        outline = outline.to_crs(mosaic.crs)
    extent = transformed(shapely.box(0, 0, mosaic.width, mosaic.height), mosaic.transform)
    return bool(outline.intersects(extent).any())
