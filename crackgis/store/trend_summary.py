"""A trend's headline figures, for people and for programs."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from crackgis.store.geopackage import connect
from crackgis.store.trend_schema import STATUSES
from crackgis.summaries import Result, TextTable


@dataclass(frozen=True)
class Alignment:
    """A survey, and the shift and rotation that align it with the first."""

    date: str
    source: str
    shift_east_m: float
    shift_north_m: float
    rotation_deg: float
    residual_mm: float | None
    aligned: bool

    def as_text(self, is_reference: bool) -> str:
        if is_reference:
            return f"{self.source}, reference survey"
        if not self.aligned:
            return f"{self.source}, could not be aligned"
        if not any((self.shift_east_m, self.shift_north_m, self.rotation_deg, self.residual_mm)):
            return f"{self.source}, not shifted"
        return (
            f"{self.source}, shifted {self.shift_east_m:+.3f} m east, {self.shift_north_m:+.3f} m north, "
            f"rotated {self.rotation_deg:+.2f}°; residual error {self.residual_mm:.1f} mm"
        )


@dataclass(frozen=True)
class IntervalSummary:
    """What happened between two consecutive surveys."""

    from_date: str
    to_date: str
    years: float
    compared_m2: float
    """The ground that both observed, and on which they could be aligned."""
    new_m: float
    grown_m: float
    widened_m: float
    gone_m: float
    unchanged_m: float
    unconfirmed_m: float
    not_observed_m: float
    growth_m_per_year: float | None
    """New and grown length. None where nothing could be compared."""
    note: str

    def text_table(self) -> TextTable:
        rows = {
            status.replace("_", " ").capitalize(): f"{getattr(self, f'{status}_m'):,.1f} m"
            for status in STATUSES
        }
        if self.growth_m_per_year is not None:
            rows["Growth"] = f"{self.growth_m_per_year:,.1f} m per year"
        title = f"{self.from_date} to {self.to_date}, {self.compared_m2:,.1f} m² compared"
        return TextTable(title, rows, [self.note] if self.note else [])


@dataclass(frozen=True)
class TrendSummary(Result):
    kind = "trend"

    path: str
    track_count: int
    growth_m_per_year: float | None
    """Over all the intervals that could be compared."""
    surveys: list[Alignment]
    intervals: list[IntervalSummary]

    def text_tables(self) -> list[TextTable]:
        rows = {survey.date: survey.as_text(survey is self.surveys[0]) for survey in self.surveys}
        rows["Cracks"] = f"{self.track_count:,} tracked"
        if self.growth_m_per_year is not None:
            rows["Growth"] = f"{self.growth_m_per_year:,.1f} m per year"
        return [TextTable(self.path, rows), *(interval.text_table() for interval in self.intervals)]


def summarise(path: Path) -> TrendSummary:
    with connect(path) as database:

        def rows(kind: type, table: str) -> list[dict[str, Any]]:
            columns = ", ".join(field.name for field in fields(kind))
            return [dict(row) for row in database.execute(f"SELECT {columns} FROM {table} ORDER BY 1")]

        (track_count,) = database.execute("SELECT count(*) FROM tracks").fetchone()
        (growth,) = database.execute(
            "SELECT sum(new_m + grown_m) / sum(years) FROM intervals WHERE growth_m_per_year IS NOT NULL"
        ).fetchone()
        surveys = [Alignment(**row) for row in rows(Alignment, "surveys")]
        return TrendSummary(
            str(path),
            track_count,
            growth,
            [replace(survey, aligned=bool(survey.aligned)) for survey in surveys],
            [IntervalSummary(**row) for row in rows(IntervalSummary, "intervals")],
        )
