"""Where a survey's rasters are. The engine's `survey/locations.py` writes the codes for folders."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any


def source_paths(settings: dict[str, Any], survey: Path) -> list[Path]:
    """Each input where it is found, or else where it would be beside the survey."""
    names, home = settings.get("inputs", []), survey.parent
    follow = lru_cache(maxsize=None)(_follow)
    paths = []
    for name, trail in zip(names, settings.get("input_folders") or [None] * len(names)):
        folders = []
        if trail and trail["up"] is not None:
            folders += follow(Path(os.path.normpath(home.joinpath(*[".."] * trail["up"]))), trail["down"])
        if trail and trail["drive"] is not None:
            folders += follow(Path(trail["drive"][:2] + "/"), trail["from_root"])
        found = filter(os.path.isfile, (folder / name for folder in folders))
        paths.append(next(found, home / name).resolve())  # in format 1, the name is a whole path
    return paths


def _follow(start: Path, codes: str) -> list[Path]:
    if not codes:
        return [start]
    code, _, rest = codes.partition(" ")
    found: list[Path] = []
    with suppress(OSError):
        for child in start.iterdir():
            if hashlib.sha256(child.name.lower().encode(errors="replace")).hexdigest().startswith(code):
                found += _follow(child, rest)
    return found
