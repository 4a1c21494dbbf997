"""What the engine says of a survey: whether it needs `update`, and where its imagery is."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .child import Watcher
from .engine import find_engine
from .results import Result

Stamp = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Status:
    stamp: Stamp = ()
    """Of the file when the engine was asked."""
    needs_update: bool = False
    imagery: Sequence[tuple[str, Path | None]] = ()
    """Each raster's name, and its path if the engine finds it."""
    from_mask: bool = False
    needs_raster_options: bool = False
    is_known: bool = False
    """False if the engine could not be run, or could not read the file."""


def ask_status(surveys: Sequence[Result], watcher: Watcher) -> dict[Result, Status]:
    """For a background task."""
    stamps = [stamp_of(survey) for survey in surveys]
    answers = find_engine(watcher).run("status", [survey.path for survey in surveys], {}, watcher)["surveys"]
    return {
        survey: Status(
            stamp,
            bool(answer["needs_update"]),
            [(file["name"], file["path"] and Path(file["path"]).resolve()) for file in answer["imagery"]],
            answer["from_mask"],
            answer["needs_raster_options"],
            is_known=not answer["error"],
        )
        for survey, stamp, answer in zip(surveys, stamps, answers)
    }


def stamp_of(survey: Result) -> Stamp:
    """Changes when any program writes to the survey. A reader makes only an empty write-ahead log."""
    stats = []
    for suffix in ("", "-wal"):
        with suppress(OSError):
            stats.append(Path(f"{survey.path}{suffix}").stat())
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in stats if stat.st_size)
