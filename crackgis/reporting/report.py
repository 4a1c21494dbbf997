"""`report`: a survey or a trend in, one HTML file out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd

from crackgis import __version__
from crackgis.errors import CrackgisError, Message
from crackgis.files import StrPath, check_output, replacing
from crackgis.progress import Progress, silent
from crackgis.reporting.imagery import Imagery
from crackgis.reporting.survey_page import survey_page
from crackgis.reporting.trend_page import trend_page
from crackgis.store import Survey
from crackgis.store.imagery import mosaic_of
from crackgis.store.locations import candidates
from crackgis.store.results import open_result
from crackgis.store.trend import Trend
from crackgis.store.units import System, Units
from crackgis.summaries import Result, TextTable

_STAGE = "Drawing the report"


@dataclass(frozen=True)
class Report(Result):
    kind = "report"

    path: str
    size_bytes: int
    photographs: int
    notes: list[str]

    def text_tables(self) -> list[TextTable]:
        return [TextTable(f"{self.path}, {self.size_bytes / 1e6:.1f} MB", notes=self.notes)]


def report(
    source: StrPath | Survey | Trend,
    out: StrPath,
    *,
    ortho: StrPath | Sequence[StrPath] = (),
    title: str | None = None,
    units: System = "metric",
    overwrite: bool = False,
    progress: Progress = silent,
) -> Report:
    """Write a self-contained, printable report.

    `ortho` is a survey's raster, if that has moved; or one for each of a trend's surveys, in date order.
    """
    result, system, out = open_result(source), Units(units), Path(out)
    rasters = [ortho] if isinstance(ortho, str | os.PathLike) else list(ortho)
    if out.suffix.lower() == ".pdf":
        raise CrackgisError("The report is HTML. Write it as .html, and print that to PDF from a browser.")
    found = candidates(result.run.settings, result.path) if isinstance(result, Survey) else []
    own = [path for paths in found for path in paths]

    with replacing(out, overwrite=overwrite, inputs=[result.path, *rasters, *own]) as draft:
        progress(_STAGE, 0, 1)
        if isinstance(result, Trend):
            template, page = "trend.html", trend_page(result, system, rasters)
        else:
            with mosaic_of(result, rasters) as mosaic:
                check_output(out, overwrite=overwrite, inputs=mosaic.files if mosaic else ())
                imagery = Imagery(mosaic, result.projection) if mosaic else None
                template, page = "survey.html", survey_page(result, system, imagery)
        page |= {"title": title or result.path.stem, "crs_name": result[result.CRS_LAYER].crs.name}
        html = _templates(system).get_template(template).render(page)
        draft.write_text(html, "utf-8", "replace")
        progress(_STAGE, 1, 1)

    dated = [picture for _, by_date in page.get("time_lapses", []) for picture in by_date.values()]
    photographs = sum(map(bool, page.get("photographs", dated)))
    notes: list[str] = []
    if isinstance(result, Trend) and not rasters:
        cause = "There are no photographs of the changes."
        fix = "For those, pass --ortho for each survey, in date order."
        notes.append(Message(cause, fix, code="no_trend_imagery", option="ortho"))
    elif page.get("crops") and not photographs:
        cause = "There are no photographs, because the survey's orthomosaic was not found."
        notes.append(Message(cause, "Pass --ortho.", code="no_imagery", option="ortho"))
    return Report(str(out), out.stat().st_size, photographs, notes)


def _templates(units: Units) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("crackgis.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(units=units, version=__version__)
    templates.filters.update(number=units.number, measure=units.text, count="{:,}".format)
    templates.tests.update(known=pd.notna)
    return templates
