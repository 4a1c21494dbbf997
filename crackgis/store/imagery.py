"""Finding a survey's orthomosaic again."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path, PureWindowsPath

import geopandas as gpd
import shapely

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.geometry import transformed
from crackgis.raster import Mosaic, open_imagery
from crackgis.store.locations import candidates
from crackgis.store.survey import Survey
from crackgis.store.swatches import differs, swatches_of

logger = logging.getLogger(__name__)


@contextmanager
def mosaic_of(survey: Survey, ortho: Sequence[StrPath]) -> Iterator[Mosaic | None]:
    """The rasters given, or else the survey's own if they can be found. Never another flight's."""
    mosaic = _checked(survey, [Path(path) for path in ortho]) if ortho else _own(survey)
    with mosaic or nullcontext():
        yield mosaic


def _own(survey: Survey) -> Mosaic | None:
    found = candidates(survey.run.settings, survey.path) if survey.run.model else []
    if not found or not all(found):
        return None
    refusals = []
    for choice in range(max(map(len, found))):
        try:
            return _checked(survey, [paths[min(choice, len(paths) - 1)] for paths in found])
        except CrackgisError as error:
            refusals.append(error)
    logger.warning(refusals[0].message)
    return None


def _checked(survey: Survey, paths: list[Path]) -> Mosaic:
    settings = survey.run.settings
    # The options that opened the survey's raster suit it under another folder, but no other raster.
    own = [PureWindowsPath(name).name for name in settings.get("inputs", [])] if survey.run.model else []
    same = [path.name for path in paths] == own
    options = {name: settings.get(name) for name in ("bidx", "linear", "crs")} if same else {}
    with ExitStack() as on_refusal:
        mosaic = on_refusal.enter_context(open_imagery(paths, gsd_mm=settings.get("gsd"), **options))
        if not covers(mosaic, survey.footprint):
            raise CrackgisError(
                f"{paths[0]} does not cover this survey.",
                "Give --ortho the survey's raster.",
                code="no_imagery",
                option="ortho",
            )
        if differs(mosaic, swatches_of(survey)):
            raise CrackgisError(
                f"{paths[0]} is not the imagery that this survey was made from.",
                "Give --ortho that flight's.",
                code="no_imagery",
                option="ortho",
            )
        on_refusal.pop_all()
    return mosaic


def covers(mosaic: Mosaic, ground: gpd.GeoDataFrame | gpd.GeoSeries) -> bool:
    """Whether any of the ground lies within the mosaic's extent, going by its bounding box."""
    outline = ground.envelope
    if outline.crs.geodetic_crs and mosaic.crs.geodetic_crs:
        outline = outline.to_crs(mosaic.crs)
    extent = transformed(shapely.box(0, 0, mosaic.width, mosaic.height), mosaic.transform)
    return bool(outline.intersects(extent).any())
