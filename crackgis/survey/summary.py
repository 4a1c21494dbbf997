"""A survey's headline figures, for people and for programs."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from crackgis.survey.geopackage import connect
from crackgis.survey.run import Run

_TOTALS = """
    SELECT
        (SELECT total(area_m2) FROM footprint) AS observed_m2,
        (SELECT count(*) FROM cracks) AS crack_count,
        (SELECT count(*) FROM review) AS review_count,
        (SELECT count(*) FROM review WHERE status = 'open') AS open_review_count,
        count(*) AS branch_count,
        total(length_m) AS length_m,
        total(length_m * width_resolved) AS width_resolved_m,
        sum(length_m * width_mean_mm * width_resolved) / sum(length_m * width_resolved) AS width_mean_mm,
        max(CASE WHEN width_resolved THEN width_max_mm END) AS width_max_mm
    FROM branches
"""


@dataclass(frozen=True)
class Summary:
    path: str
    source: str
    date: str | None
    model: str | None
    gsd_mm: float
    finest_crack_mm: float
    observed_m2: float
    crack_count: int
    branch_count: int
    length_m: float
    width_resolved_m: float
    """The length of crack whose width the pixels resolve. The two widths are over that length."""
    width_mean_mm: float | None
    width_max_mm: float | None
    review_count: int
    open_review_count: int
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        return {"kind": "survey", **asdict(self)}

    def as_text(self) -> str:
        rows = {
            "Source": f"{self.source}, {self.gsd_mm:.1f} mm a pixel"
            + (f", {self.date}" if self.date else ""),
            "Observed": f"{self.observed_m2:,.1f} m²",
            "Cracks": f"{self.length_m:,.1f} m in {self.crack_count:,} cracks of {self.branch_count:,} branches",
            "Width": self._width_text(),
            "Review": f"{self.open_review_count:,} of {self.review_count:,} places open",
        }
        return "\n".join([text_table(self.path, rows), *self.notes])

    def _width_text(self) -> str:
        if self.width_mean_mm is None or self.width_max_mm is None:
            return "none resolved"
        share = self.width_resolved_m / self.length_m
        return f"mean {self.width_mean_mm:.1f} mm, widest {self.width_max_mm:.1f} mm, over the {share:.0%} resolved"


def text_table(title: str, rows: dict[str, str]) -> str:
    """The layout of every closing summary."""
    width = max(map(len, rows)) + 2
    return "\n".join([title, *(f"  {name:<{width}}{text}" for name, text in rows.items())])


def summarise(path: Path, run: Run) -> Summary:
    with connect(path) as database:
        totals = dict(database.execute(_TOTALS).fetchone())
    notes = []
    if run.is_coarse:
        notes.append(
            f"These pixels cannot show cracks under about {run.finest_crack_mm:.0f} mm wide, which is most of "
            "them. The quantities are a floor, and there is no score."
        )
    date = run.date.isoformat() if run.date else None
    return Summary(
        str(path), run.source, date, run.model, run.gsd_mm, run.finest_crack_mm, notes=notes, **totals
    )
