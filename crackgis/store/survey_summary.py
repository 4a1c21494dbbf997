"""A survey's headline figures, for people and for programs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crackgis.errors import Message
from crackgis.standards.catalogue import (
    DISTRESSES,
    SEVERITIES,
    TOO_SHORT,
    UNDIRECTED,
    Distress,
    standard_title,
)
from crackgis.store.geopackage import connect, read_layer
from crackgis.store.quantities import AMOUNT_FIELDS, total_quantities
from crackgis.store.run import Run
from crackgis.store.staleness import is_stale
from crackgis.store.survey_schema import LAYERS, OUTSIDE
from crackgis.store.units import Units
from crackgis.summaries import Result, TextTable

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

_SECTIONS = """
    SELECT
        count(*) FILTER (WHERE section_id != :outside) AS section_count,
        sum(crack_density_m_m2 * observed_m2) / sum(observed_m2) FILTER (WHERE crack_density_m_m2 NOT NULL)
            AS crack_density_m_m2,
        round(sum(pci_upper_bound * observed_m2)
            / sum(observed_m2) FILTER (WHERE pci_upper_bound NOT NULL), 1) AS pci_upper_bound,
        count(*) FILTER (WHERE is_pavement) AS paved,
        count(*) FILTER (WHERE is_pavement AND crack_density_m_m2 IS NULL) AS unseen,
        total(length_m) FILTER (WHERE section_id = :outside) AS outside_m,
        total(length_m) AS length_m
    FROM sections
"""


@dataclass(frozen=True)
class Summary(Result):
    kind = "survey"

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
    standard: str
    quantities: dict[str, float]
    """By quantity field, such as `alligator_low_m2`."""
    section_count: int
    crack_density_m_m2: float | None
    """This and the score are means by area, over the sections that have one."""
    pci_upper_bound: float | None
    notes: list[str]

    def text_tables(self) -> list[TextTable]:
        rows = {
            "Source": f"{self.source}, {self.gsd_mm:.1f} mm per pixel"
            + (f", {self.date}" if self.date else ""),
            "Area surveyed": f"{self.observed_m2:,.1f} m²",
            "Cracks": f"{self.length_m:,.1f} m in {self.crack_count:,} crack" + "s" * (self.crack_count != 1),
            "Width": self._width_text(),
            **{row.label: text for row in DISTRESSES.values() if (text := self._distress_text(row))},
            "Sections": self._sections_text(),
            "Review": f"{self.open_review_count:,} of {self.review_count:,} flagged areas still to check",
        }
        return [TextTable(self.path, rows, self.notes)]

    def _distress_text(self, distress: Distress) -> str:
        unit = Units("metric")[distress.unit]
        return ", ".join(
            f"{self.quantities[field]:,.{unit.decimals}f} {unit.symbol} {severity}"
            for severity, field in distress.fields.items()
            if self.quantities[field]
        )

    def _sections_text(self) -> str:
        text = f"{self.section_count:,}, rated by {standard_title(self.standard)}"
        if self.crack_density_m_m2 is not None:
            text += f"; crack density {self.crack_density_m_m2:.2f} m/m²"
        return text if self.pci_upper_bound is None else f"{text}; PCI at most {self.pci_upper_bound:.0f}"

    def _width_text(self) -> str:
        if self.width_mean_mm is None or self.width_max_mm is None:
            return "not measurable at this pixel size" if self.length_m else "no cracks to measure"
        share = self.width_resolved_m / self.length_m
        widths = f"mean {self.width_mean_mm:.1f} mm, maximum {self.width_max_mm:.1f} mm"
        return f"{widths}, for the {share:.0%} of length wide enough to measure"


def summarise(path: Path, run: Run, *, may_be_stale: bool) -> Summary:
    quantities, notes = _quantities(path)
    with connect(path) as database:
        totals = dict(database.execute(_TOTALS).fetchone())
        sections = dict(database.execute(_SECTIONS, {"outside": OUTSIDE}).fetchone())
        notes += _section_notes(sections, totals["length_m"])
        if may_be_stale and is_stale(database):
            cause = "These figures do not yet reflect the latest edits."
            notes.append(Message(cause, "Run `crackgis update`.", code="needs_update"))
    if run.is_coarse:
        notes.append(
            f"This imagery cannot show cracks under about {run.finest_crack_mm:.0f} mm wide, which is most "
            "of them. The true quantities are greater, and there is no PCI."
        )
    date = run.date.isoformat() if run.date else None
    return Summary(
        str(path),
        run.source,
        date,
        run.model,
        run.gsd_mm,
        run.finest_crack_mm,
        standard=run.settings.get("standard", {}).get("name", "no standard"),
        quantities=quantities,
        notes=notes,
        **totals,
        **sections,
    )


def _section_notes(sections: dict[str, Any], length_m: float) -> list[str]:
    """Takes the figures that serve only as notes out of `sections`."""
    notes: list[str] = []
    if not sections.pop("paved"):
        fix = "Pass --sections, --aoi, or --roads with --road-width."
        notes.append(Message("Crack density and PCI need the pavement's extent.", fix, code="no_pavement"))
    if unseen := sections.pop("unseen"):
        notes.append(f"Sections with too little imagery for a crack density or a PCI: {unseen:,}.")
    if outside_m := sections.pop("outside_m"):
        notes.append(f"{outside_m:,.1f} m of crack is in no section, and is listed under {OUTSIDE}.")
    if (twice_m := sections.pop("length_m") - length_m) > 0.05:
        notes.append(
            f"Some sections overlap, so their totals count {twice_m:,.1f} m of crack more than once."
        )
    return notes


def _quantities(path: Path) -> tuple[dict[str, float], list[str]]:
    """A survey that is being edited may hold any text, which must not keep it from being summarised."""
    with connect(path) as database:
        stored = {
            name: [column["name"] for column in database.execute(f"PRAGMA table_info({name})")]
            for name in AMOUNT_FIELDS
            if LAYERS[name].is_in(database)
        }
    layers, notes = {}, []
    for name, fields in stored.items():
        wanted = ["branch_id", "distress", "severity", "status", AMOUNT_FIELDS[name]]
        columns = [field for field in fields if field.lower() in wanted]
        rows = read_layer(path, name, columns=columns, read_geometry=False, use_arrow=True)
        rows = rows.rename(columns=str.lower).reindex(columns=wanted)
        rows["severity"] = rows["severity"].astype("string").fillna("unknown")
        is_known = rows["distress"].isin([*DISTRESSES, TOO_SHORT]) & rows["severity"].isin(SEVERITIES)
        layers[name] = rows[is_known]
        if count := (~is_known & rows["distress"].notna()).sum():
            notes.append(f"Rows of {name} left out, as their distress or severity is not known: {count:,}.")
    quantities = total_quantities(layers).iloc[0].to_dict()
    if any(quantities[field] for field in DISTRESSES[UNDIRECTED].fields.values()):
        cause = "Telling longitudinal from transverse cracks needs the road's direction."
        notes.append(Message(cause, "Pass --roads.", code="missing", option="roads"))
    return quantities, notes
