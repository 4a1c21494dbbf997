"""`info`, `status` and `choices`: questions that change no file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.standards.catalogue import PUBLISHED
from crackgis.store import Summary, Survey
from crackgis.store.geopackage import connect, table_names
from crackgis.store.locations import candidates
from crackgis.store.trend import Trend, is_trend
from crackgis.store.trend_summary import TrendSummary
from crackgis.summaries import Result, TextTable

if TYPE_CHECKING:
    from crackgis.pipeline.inspection import RasterInfo


def info(
    path: StrPath,
    *,
    model: StrPath = "fast",
    device: str = "auto",
    bidx: Sequence[int] | None = None,
    crs: str | None = None,
    gsd: float | None = None,
) -> "Summary | TrendSummary | RasterInfo":
    """What a result holds; or whether a raster suits, and how long `process` will take with these options."""
    if is_trend(path):
        return Trend(path).summary()
    if "survey" in table_names(path) or _holds_only_vectors(path):
        return Survey(path).summary()
    from crackgis.pipeline.inspection import inspect_raster

    return inspect_raster(path, model, device, bidx, crs, gsd)


def _holds_only_vectors(path: StrPath) -> bool:
    if "gpkg_contents" not in table_names(path):
        return False
    with connect(Path(path)) as database:
        kinds = {kind for (kind,) in database.execute("SELECT data_type FROM gpkg_contents")}
    return kinds <= {"features", "attributes"}


@dataclass(frozen=True)
class SurveyStatus:
    path: str
    needs_update: bool | None = None
    imagery: list[dict[str, Any]] = field(default_factory=list)
    """Each raster's `name`, and its `path` if it is found."""
    from_mask: bool = False
    needs_raster_options: bool = False
    """Whether the rasters open only with the survey's own --crs, --gsd, --bidx or --linear."""
    error: dict[str, Any] | None = None

    def text_table(self) -> TextTable:
        if self.error:
            return TextTable(self.path, notes=[self.error["message"]])
        rows = {"Figures": "need `crackgis update`" if self.needs_update else "up to date"}
        rows["Imagery"] = ", ".join(file["path"] or f"{file['name']} (not found)" for file in self.imagery)
        return TextTable(self.path, rows)


@dataclass(frozen=True)
class Status(Result):
    kind = "status"

    surveys: list[SurveyStatus]

    def text_tables(self) -> list[TextTable]:
        return [survey.text_table() for survey in self.surveys]


def status(surveys: Sequence[Path]) -> Status:
    """A survey that cannot be read gives its error, and does not hide the others."""
    return Status([_survey_status(path) for path in surveys])


def _survey_status(path: Path) -> SurveyStatus:
    try:
        survey = Survey(path)
        needs_update, settings = survey.needs_update(), survey.run.settings
    except CrackgisError as error:
        return SurveyStatus(str(path), error=error.message.as_dict())
    imagery = [
        {"name": PureWindowsPath(name).name, "path": str(found[0].resolve()) if found else None}
        for name, found in zip(settings.get("inputs", []), candidates(settings, path), strict=False)
    ]
    has_options = any(map(settings.get, ("crs", "gsd", "bidx"))) or settings.get("linear") is not None
    return SurveyStatus(str(path), needs_update, imagery, survey.run.model is None, has_options)


@dataclass(frozen=True)
class Choices(Result):
    kind = "choices"

    options: dict[str, dict[str, str]]
    """For each option, its values and their labels. The first is the default."""

    def text_tables(self) -> list[TextTable]:
        return [TextTable(option, labels) for option, labels in self.options.items()]


def choices() -> Choices:
    from crackgis.exporting.formats import FORMATS
    from crackgis.models.model import SHIPPED

    # A format with several suffixes is offered under its first.
    suffixes = {form.name: suffix for suffix, form in reversed(FORMATS.items())}
    formats = {suffix: form.name for suffix, form in FORMATS.items() if suffixes[form.name] == suffix}
    return Choices(
        {
            "standard": {name: f"{row.title} ({row.pavement})" for name, row in PUBLISHED.items()},
            "model": {name: name if name == "fast" else f"{name} (needs PyTorch)" for name in SHIPPED},
            "device": {"auto": "Automatic", "cpu": "CPU", "cuda": "NVIDIA GPU"},
            "units": {"metric": "Metric", "us": "US customary"},
            "format": {".xlsx": formats.pop(".xlsx"), **formats},
        }
    )
