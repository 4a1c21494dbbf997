"""File names, as users give them and as libraries need them."""

import os
import re
from pathlib import Path

from crackgis.errors import CrackgisError

StrPath = str | os.PathLike[str]

URI_OPTION = re.compile(r"\|(\w+)=")
"""What QGIS puts after a file's name, as in `project.gpkg|layername=roads`."""

_SQLITE_HEADER = b"SQLite format 3\0"


def file_of(value: StrPath) -> Path:
    """The file behind any input, without its layer."""
    return Path(URI_OPTION.split(os.fspath(value))[0])


def vector_path(path: StrPath, *, writing: bool = False) -> str:
    """The path to hand to pyogrio, which reads some names as an address and would then open another file."""
    from pyogrio.util import vsi_path

    whole, name = str(Path(path).absolute()), Path(path).name
    if vsi_path(whole) not in (whole, f"/vsizip/{whole}"):
        raise CrackgisError(f"{name} has ! or ; in its name or its folder's. Use another name or folder.")
    if writing and name.lower().endswith(".zip"):
        raise CrackgisError(f"A GeoPackage cannot be written as {name}. End its name with .gpkg.")
    return whole


def is_database(path: StrPath) -> bool:
    try:
        with Path(path).open("rb") as file:
            return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    except OSError:
        return False
