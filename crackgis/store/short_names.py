"""Field names of at most ten characters, for the Shapefile. Each measure keeps its unit."""

import itertools
import re
from collections.abc import Iterable

from crackgis.standards.catalogue import DISTRESSES

_LONGEST = 10

# Applied in order, to a name that is too long.
_ABBREVIATIONS = {
    "_(l)ow_|_(m)edium_|_(h)igh_|_(u)nknown_": r"_\1\2\3\4_",
    "(?<=_[lmhu])_count": "_n",
    # Units.
    "_per_year": "_yr",
    "ft2": "sf",
    "crack_density_m_m2": "dens_m_m2",
    "crack_density_ft_sf": "dens_ft_sf",
    # A trend's two dates.
    "^from_": "f_",
    "^to_": "t_",
    "length": "len",
    # Everything else.
    "width_mean": "w_mean",
    "width_max": "w_max",
    "width_error": "w_err",
    "width_resolved": "w_resolved",
    "_width": "_w",
    "branch_count": "n_branch",
    "junction_count": "n_junction",
    "azimuth": "azim",
    "uncertainty": "uncertain",
    "piece_size": "piece",
    "is_pavement": "pavement",
    "not_observed": "unseen",
    "observed": "obs",
    "pci_upper_bound": "pci_max",
    "growth": "grow",
    "widening": "wide",
    "compared": "compar",
    "unchanged": "unchang",
    "unconfirmed": "unconf",
    "merged_into": "merged_to",
}


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A distinct name for each. One that a user added is cut short, and numbered if it then clashes."""
    chosen: dict[str, str] = {}
    for name in sorted(names, key=lambda name: len(name.encode()) > _LONGEST):
        short, taken = abbreviated(name), {other.lower() for other in chosen.values()}
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        options = (short.encode()[: _LONGEST - len(end)].decode(errors="ignore") + end for end in endings)
        chosen[name] = next(option for option in options if option.lower() not in taken)
    return chosen


def abbreviated(name: str) -> str:
    if len(name) > _LONGEST:
        # A section's quantities: alligator_low_m2 is al_l_m2.
        for distress in DISTRESSES.values():
            name = re.sub(
                f"(?<![a-z]){distress.name}_", f"{distress.abbreviation or distress.name[:2]}_", name
            )
        for long, short in _ABBREVIATIONS.items():
            name = re.sub(long, short, name)
    return name
