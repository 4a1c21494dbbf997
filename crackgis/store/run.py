"""The one row that says how a survey was made."""

import datetime
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from crackgis import __version__
from crackgis.errors import CrackgisError, at_fault
from crackgis.store.versions import FORMATS

COARSEST_SCORED_GSD_MM = 10.0
# Before any such survey of pavement, and after 1970 and 1980, to which a camera's clock resets.
_EARLIEST_FLIGHT = datetime.date(1990, 1, 1)


@dataclass(frozen=True)
class Run:
    date: datetime.date | None
    gsd_mm: float
    source: str
    """The input's file name. `store.locations` finds the files again."""
    model: str | None
    """None for a survey made from a mask."""
    model_sha256: str | None
    settings: dict[str, Any]
    crackgis_version: str = __version__

    @property
    def finest_crack_mm(self) -> float:
        return finest_crack_mm(self.gsd_mm)

    @property
    def is_coarse(self) -> bool:
        """Whether most cracks are invisible at this pixel size, so that no score may be given."""
        return is_coarse(self.gsd_mm)

    def as_row(self) -> dict[str, Any]:
        return asdict(self) | {
            "format_version": FORMATS["survey"],
            "date": self.date and self.date.isoformat(),
            "finest_crack_mm": self.finest_crack_mm,
            "settings": json.dumps(self.settings, ensure_ascii=False),
        }

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        return cls(
            as_date(row["date"]),
            row["gsd_mm"],
            row["source"],
            row["model"],
            row["model_sha256"],
            json.loads(row["settings"]),
            row["crackgis_version"],
        )


def finest_crack_mm(gsd_mm: float) -> float:
    """A dark crack still shows when it is half a pixel wide."""
    return gsd_mm / 2


def is_coarse(gsd_mm: float) -> bool:
    # Rounded, because a nominal 10 mm pixel is 10.004 mm on the ground at a UTM zone's middle.
    return round(gsd_mm, 1) > COARSEST_SCORED_GSD_MM


@at_fault("date")
def as_date(date: datetime.date | str | None) -> datetime.date | None:
    """A flight's date, from wherever it came. One that no flight can have had is refused."""
    if not date:
        return None
    try:
        day = datetime.datetime.fromisoformat(str(date).strip()).date()
    except ValueError as error:
        raise CrackgisError(f"{date!r} is not a date. Write it as YYYY-MM-DD.") from error
    # It may already be tomorrow where the flight was.
    if day > datetime.datetime.now(datetime.UTC).date() + datetime.timedelta(days=1):
        raise CrackgisError(f"The date {day} is in the future. Give the day of the flight as YYYY-MM-DD.")
    if day < _EARLIEST_FLIGHT:
        raise CrackgisError(f"The date {day} is too long ago. Give the day of the flight as YYYY-MM-DD.")
    return day
