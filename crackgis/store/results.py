"""Either kind of result, opened by what it holds."""

from pathlib import Path

from crackgis.errors import CrackgisError
from crackgis.files import StrPath
from crackgis.store import Survey
from crackgis.store.geopackage import table_names
from crackgis.store.trend import Trend, is_trend


def open_result(source: StrPath | Survey | Trend) -> Survey | Trend:
    """Always from the file, because an open result keeps layers that `update` may have changed since."""
    path = source.path if isinstance(source, Survey | Trend) else Path(source)
    if is_trend(path):
        return Trend(path)
    if path.exists() and "survey" not in table_names(path):
        raise CrackgisError(
            f"{path} is neither a survey nor a trend. Give a file made by `crackgis process` or `trend`."
        )
    survey = Survey(path)
    survey.check_updated()
    return survey
