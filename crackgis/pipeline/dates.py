"""The day of the flight, from the tags of a mosaic's files."""

import datetime
from contextlib import suppress

from crackgis.errors import CrackgisError
from crackgis.raster import Mosaic
from crackgis.store.run import as_date

LONGEST_SURVEY_DAYS = 10


def flight_date(mosaic: Mosaic) -> datetime.date | None:
    """The earliest file's date. Files flown weeks apart are not one survey."""
    dated = sorted((date, path) for path, tags in mosaic.dates.items() if (date := _first_plausible(tags)))
    if not dated:
        return None
    (first, earliest), (last, latest) = dated[0], dated[-1]
    if (last - first).days > LONGEST_SURVEY_DAYS:
        raise CrackgisError(
            f"{earliest} was flown on {first} and {latest} on {last}, too far apart for one survey.",
            "Process each flight on its own, or give --date if they belong together.",
            option="date",
        )
    return first


def _first_plausible(tags: tuple[datetime.date, ...]) -> datetime.date | None:
    for tag in tags:
        with suppress(CrackgisError):  # such as a camera whose clock was never set
            return as_date(tag)
    return None
