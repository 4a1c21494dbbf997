"""Inspection XML for PAVER. It follows what other programs write for PAVER, and is untried in it."""

import datetime
import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import pandas as pd

from crackgis.errors import CrackgisError
from crackgis.exporting.quantities import inspections
from crackgis.exporting.tables import Tables, for_xml, standard_of
from crackgis.standards.catalogue import DISTRESSES, Quantity, quantities
from crackgis.standards.thresholds import D6433
from crackgis.store import Survey
from crackgis.store.run import is_coarse
from crackgis.store.units import Units

_SEVERITIES = {"low": "L", "medium": "M", "high": "H", "unknown": "L"}
_PID_PARTS = 3


def write_paver(path: Path, tables: Tables) -> None:
    samples = for_xml(_samples(tables))
    standard, units = standard_of(tables.result), tables.units
    has_codes = any(standard in distress.paver_codes for distress in DISTRESSES.values())
    scored_as = standard if has_codes else D6433.name
    found = [quantity for quantity in quantities() if samples[quantity.field].any()]
    coded = [(quantity, code) for quantity in found if (code := quantity.distress.paver_codes.get(scored_as))]

    root = Element("pavementData")
    for date, of_date in samples.groupby("date"):
        inspection = SubElement(
            root,
            "geospatialInspectionData",
            inspectionDate=f"{datetime.date.fromisoformat(str(date)):%m/%d/%Y}",
            units="English" if units.system == "us" else "Metric",
            level="SAMPLE",
        )
        for sample in of_date.to_dict("records"):
            inspection.append(_element(sample, _pid(sample, tables.pid), coded, units))
    indent(root)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)

    if not has_codes:
        tables.notes.append(f"The severities are those of {standard}, and PAVER will score them as ASTM's.")
    if uncoded := sorted({row.label for _, row, _ in found if scored_as not in row.paver_codes}):
        tables.notes.append(f"Distresses left out, as they have no PAVER code: {', '.join(uncoded)}.")
    if any(quantity.severity == "unknown" for quantity, _ in coded):
        tables.notes.append("PAVER has no unknown severity, so those quantities are entered as low.")
    if not tables.pid and not all(map(_is_pid, samples["section_id"])):
        example = root[0][0].get("PID")
        tables.notes.append(f"PAVER's ids are placeholders, such as {example}. Set your own with --pid.")


def _samples(tables: Tables) -> pd.DataFrame:
    """The sections that PAVER may score. It would take grass, or unseen cracks, for sound pavement."""
    result = tables.result
    sections = inspections(result)
    pixels_mm = [result.run.gsd_mm] if isinstance(result, Survey) else result.surveys["gsd_mm"]
    if any(map(is_coarse, pixels_mm)):
        raise CrackgisError(
            "This imagery is too coarse to show most cracks, so PAVER's score would mislead. Export to .xlsx."
        )
    samples = sections[sections["is_rated"]]
    if samples.empty:
        raise CrackgisError(
            "PAVER needs observed sections of pavement, and this result has none.",
            "Run `crackgis update` on each survey with --sections, or with --roads and --road-width.",
            code="no_pavement",
        )
    if samples["date"].isna().any():
        raise CrackgisError(
            "PAVER needs the survey's date.", "Run `crackgis update` with --date YYYY-MM-DD.", code="no_date"
        )
    if left_out := len(sections) - len(samples):
        tables.notes.append(f"Sections left out, as not observed or not pavement: {left_out:,}.")
    return samples


def _element(sample: dict[str, Any], pid: str, coded: list[tuple[Quantity, int]], units: Units) -> Element:
    totals: dict[tuple[int, str], float] = defaultdict(float)
    for (field, distress, severity), code in coded:
        if sample[field] > 0:
            totals[code, _SEVERITIES[severity]] += units[distress.unit].of(sample[field])
    element = Element(
        "inspectedElement",
        inspectedElementID="1" if _is_pid(sample["section_id"]) else sample["section_id"],
        size=f"{units['m2'].of(sample['observed_m2']):.3f}",
        PID=pid,
        inspectedType="R",
        noDistresses="false" if totals else "true",
    )
    distresses = SubElement(SubElement(element, "inspectionData"), "PCIDistresses")
    for (code, level), amount in totals.items():
        attributes = {"distressCode": str(code), "severity": level, "quantity": f"{amount:.3f}"}
        SubElement(distresses, "levelDistress", attributes)
    return element


def _pid(sample: dict[str, Any], template: str | None) -> str:
    if template is None:
        if _is_pid(sample["section_id"]):
            return sample["section_id"]
        # Sample units cut along a road are samples of one section; the user's own polygons are sections.
        template = "NETWORK::{route}::1" if pd.notna(sample.get("route")) else "NETWORK::BRANCH::{section_id}"

    def value(match: re.Match[str]) -> str:
        if pd.isna(sample.get(match[1])):
            raise CrackgisError(f"Section {sample['section_id']} has no {match[0]}. Change --pid.")
        return str(sample[match[1]])

    pid = re.sub(r"\{(\w+)\}", value, template)
    if not _is_pid(pid):
        raise CrackgisError(f"{pid} is not a PAVER id. Give --pid that makes NETWORK::BRANCH::SECTION.")
    return pid


def _is_pid(text: str) -> bool:
    return len(text.split("::")) == _PID_PARTS
