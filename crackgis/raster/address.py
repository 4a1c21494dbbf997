"""Rasters named by a URL or a GDAL /vsi path, either of which may hold a password or a signature."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from crackgis.errors import CrackgisError

_URL = re.compile("https?://", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    """It prints without credentials, so any message may name it."""

    for_gdal: str = field(repr=False)

    def __str__(self) -> str:
        return without_credentials(self.for_gdal.removeprefix("/vsicurl/"))


Location = Path | Address


def without_credentials(address: str) -> str:
    without_query, *rest = re.split("[?#]", address)
    if "@" in "".join(rest) and re.search(r"://[^/]*:(?!\d+/)", without_query):
        return address.partition(":")[0] + "://..."  # the ? or # may be part of a password
    return re.sub("(?<=://).*@", "", without_query)


def local_path(name: str | os.PathLike[str]) -> Path:
    """For a command that takes no addresses."""
    if isinstance(location := location_of(name), Address):
        raise CrackgisError(f"{location} is not a file on this computer. Download it first.")
    return location


def location_of(name: str | os.PathLike[str]) -> Location:
    """Only a string can be an address, so a `Path` that a survey has stored never reaches the network."""
    if isinstance(name, str) and _URL.match(name):
        return Address(f"/vsicurl/{name}")
    return Address(name) if isinstance(name, str) and name.startswith("/vsi") else Path(name)
