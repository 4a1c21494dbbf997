"""Where a survey's rasters are, recorded without naming a folder: surveys get handed on.

Each folder on the way is stored as a 16-bit code of its name. That picks it out from its neighbours on a
disk that has it, and is too short to give the name away. The plugin's `core/sources.py` reads this too.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

_MOST_FOLDERS_APART = 3


def located(inputs: Sequence[PurePath], survey: Path) -> dict[str, Any]:
    """The settings by which a survey at this path finds these files."""
    home = survey.resolve().parent
    route = cache(lambda folder: _route_to(folder, home))
    return {
        "inputs": [path.name for path in inputs],
        "input_folders": [route(path.parent) for path in inputs],
    }


def without_paths(settings: Mapping[str, Any], survey: Path) -> dict[str, Any]:
    """Release 0.1 stored whole paths. These are the same settings without them."""
    if "input_folders" in settings or "inputs" not in settings:
        return dict(settings)
    stored = [_as_stored(name) for name in settings["inputs"]]
    found = candidates(settings, survey)
    inputs = [existing[0] if existing else path for path, existing in zip(stored, found, strict=True)]
    aoi = settings.get("aoi") and _as_stored(settings["aoi"]).name
    return {**settings, **located(inputs, survey), "aoi": aoi}


def candidates(settings: Mapping[str, Any], survey: Path) -> list[list[Path]]:
    """For each input, the existing files that may be it, the likeliest first."""
    home, names = survey.resolve().parent, settings.get("inputs", [])
    follow = cache(_follow)

    def places(name: str, route: Mapping[str, Any] | None) -> Iterator[Path]:
        if route is None:
            yield from _near(_as_stored(name), home)
            return
        name = _as_stored(name).name
        if route["up"] is not None and route["up"] <= len(home.parents):
            start = [home, *home.parents][route["up"]]
            yield from (folder / name for folder in follow(start, route["down"]))
        if route["drive"] is not None:
            yield from (
                folder / name for folder in follow(Path(route["drive"][:2] + "/"), route["from_root"])
            )
        yield home / name

    routes = settings.get("input_folders") or [None] * len(names)
    return [
        list(dict.fromkeys(filter(os.path.isfile, places(name, route))))
        for name, route in zip(names, routes, strict=False)
    ]


def _route_to(folder: PurePath, home: Path) -> dict[str, Any]:
    """The way from the survey's folder, for a project that moves whole, and the way from the drive's root."""
    real = folder.resolve() if isinstance(folder, Path) else folder
    shared = sum(real.is_relative_to(parent) for parent in (home, *home.parents))
    # Resolving turns a mapped drive into its server's name, which is not ours to hand on.
    rooted = real if len(real.drive) <= len("Z:") else folder
    return {
        "up": len(home.parts) - shared if shared else None,
        "down": _codes(real.parts[shared:]) if shared else "",
        "drive": rooted.drive if len(rooted.drive) <= len("Z:") else None,
        "from_root": _codes(rooted.parts[1:]),
    }


def _codes(names: Sequence[str]) -> str:
    return " ".join(hashlib.sha256(name.lower().encode(errors="replace")).hexdigest()[:4] for name in names)


def _follow(start: Path, codes: str) -> list[Path]:
    folders = [start]
    for code in codes.split():
        parents, folders = folders, []
        for parent in parents:
            with suppress(OSError):
                folders += [child for child in parent.iterdir() if _codes([child.name]) == code]
    return folders


def _as_stored(name: str) -> PurePath:
    """A survey made on Windows may be opened elsewhere."""
    return PureWindowsPath(name) if os.name != "nt" and PureWindowsPath(name).drive else Path(name)


def _near(path: PurePath, home: Path) -> Iterator[Path]:
    """A whole path itself, then where its last parts would be if the project has moved."""
    yield Path(path)
    for folder in [home, *home.parents][:_MOST_FOLDERS_APART]:
        for depth in range(min(_MOST_FOLDERS_APART + 1, len(path.parts) - 1), 0, -1):
            yield folder.joinpath(*path.parts[-depth:])
