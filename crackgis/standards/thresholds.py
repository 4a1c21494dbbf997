"""The thresholds that turn a width into a severity, and a piece's size into a type of pattern."""

import math
import tomllib
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crackgis.errors import CrackgisError, at_fault
from crackgis.files import StrPath
from crackgis.standards.catalogue import PUBLISHED
from crackgis.vectors.text import decoded

_LARGEST_BLOCK_M = 5.0
_SMALLEST_ALLIGATOR_M = 0.2


@dataclass(frozen=True)
class Standard:
    name: str
    medium_mm: float
    """The mean width at which a crack becomes medium."""
    high_mm: float | None = None
    """None where width alone never makes a crack high."""
    threshold_is_lower: bool = False
    """Whether a width exactly at a threshold takes the lower severity."""
    shortest_m: float = 0.0
    """Cracks shorter than this are not recorded."""
    alligator_piece_m: float = 0.5
    """The longest side of a piece of alligator cracking."""
    block_piece_m: float = 3.0
    """The longest side of a piece of block cracking."""

    @property
    def has_score(self) -> bool:
        return self == STANDARDS.get(self.name) and PUBLISHED[self.name].curves is not None

    def severities(self, width_mm: ArrayLike, error_mm: ArrayLike, resolved: ArrayLike) -> NDArray[np.intp]:
        """Indices into `SEVERITIES`. An unresolved width has a severity only if all its range has."""
        width = np.asarray(width_mm, float)
        error = np.where(resolved, 0, error_mm)
        thresholds = [self.medium_mm, self.high_mm or np.inf]
        least, most = (
            np.digitize(width + sign * error, thresholds, right=self.threshold_is_lower) for sign in (-1, 1)
        )
        return np.where((least == most) & ~np.isnan(width + error), least, UNKNOWN)


LOW, MEDIUM, HIGH, UNKNOWN = range(4)

STANDARDS = {name: Standard(name, **published.thresholds) for name, published in PUBLISHED.items()}
D6433 = STANDARDS["astm-d6433"]


@at_fault("standard")
def load_standard(standard: StrPath) -> Standard:
    """A standard by name, or an agency's own from a TOML file."""
    if known := STANDARDS.get(str(standard).lower()):
        return known
    path = Path(standard)
    if not path.is_file():
        raise CrackgisError(
            f"{path} is not a standard. Give {', '.join(STANDARDS)}, or a file of thresholds."
        )
    try:
        # Lines pasted from a web page or an email come with no-break spaces.
        values = tomllib.loads(decoded(path.read_bytes(), path).replace("\N{NO-BREAK SPACE}", " "))
    except (OSError, ValueError) as error:
        raise CrackgisError(
            f"Cannot read the thresholds in {path}: {error}. Write lines like medium_mm = 6.5"
        ) from error
    values["name"] = values.get("name") or path.stem
    if problem := _problem(values):
        raise CrackgisError(f"{path}: {problem}.")
    own = Standard(**values)
    # A result must not claim a published standard whose thresholds it does not use.
    return replace(own, name=f"{own.name} (own thresholds)") if own.name.lower() in STANDARDS else own


def _problem(values: dict) -> str | None:
    names = [field.name for field in fields(Standard)]
    for name, value in values.items():
        if name not in names:
            return f"{name} is not a threshold. Use {', '.join(names)}"
        if name == "name":
            if not isinstance(value, str):
                return "name must be text in quotes"
        elif name == "threshold_is_lower":
            if not isinstance(value, bool):
                return "threshold_is_lower must be true or false"
        elif type(value) not in (int, float) or not 0 <= value < math.inf:
            return f"{name} must be a number that is not negative, without quotes or a unit, not {value!r}"
    if "medium_mm" not in values:
        return "medium_mm is missing. Give the width at which a crack becomes medium"
    own = Standard(**values)
    if not 0 < own.medium_mm < (math.inf if own.high_mm is None else own.high_mm):
        return "medium_mm must be above 0 and below high_mm"
    if not _SMALLEST_ALLIGATOR_M <= own.alligator_piece_m < own.block_piece_m <= _LARGEST_BLOCK_M:
        return (
            "alligator_piece_m must be below block_piece_m, and both from "
            f"{_SMALLEST_ALLIGATOR_M} to {_LARGEST_BLOCK_M:g} metres"
        )
    return None
