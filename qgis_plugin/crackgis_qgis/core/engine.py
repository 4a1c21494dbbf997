"""Finding the `crackgis` command, and calling it."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import settings
from .child import Finished, Watcher, run_child
from .errors import PluginError
from .locations import in_profile, plugin_version

NO_ENGINE = "The crackgis engine is not installed. Install it on the Set-up tab of the crackgis panel."

_PROGRESS_LINE = '{"stage":'
_ERROR_LINE = "Error: "


@dataclass(frozen=True)
class Engine:
    path: Path
    version: str

    @property
    def is_private(self) -> bool:
        return self.path == private_program("crackgis")

    def run(
        self, command: str, inputs: Sequence[object], options: Mapping[str, object], watcher: Watcher
    ) -> str:
        """What the command prints. A true option is a flag, an empty one is left out, and a list repeats."""

        def report_progress(line: str) -> bool:
            if not line.startswith(_PROGRESS_LINE):
                return False
            state = json.loads(line)
            share = state["done"] / state["total"] if state["total"] else None
            watcher.progress(state["stage"], share, state["seconds_left"])
            return True

        flags = [
            f"--{name}" if value is True else f"--{name}={value}"
            for name, given in options.items()
            for value in (given if isinstance(given, list) else [given])
            if value
        ]
        words = [self.path, command, *flags, "--progress-json", "--", *inputs]
        finished = run_child(words, watcher, on_error=report_progress)
        if finished.code:
            raise PluginError(_cause(finished), finished.errors)
        for warning in finished.errors.splitlines():
            watcher.warn(warning)
        return finished.output


def private_environment() -> Path:
    return in_profile("engine")


def private_program(name: str) -> Path:
    return private_environment() / (f"Scripts/{name}.exe" if sys.platform == "win32" else f"bin/{name}")


def find_engine(watcher: Watcher) -> Engine:
    """The one the user chose; else the first that suits of the private one and those on the PATH."""
    chosen = settings.recall("engine", "")
    if chosen:
        return engine_at(Path(chosen), watcher)
    # A desktop launcher often leaves pipx's folder off the PATH.
    installed = [shutil.which("crackgis"), shutil.which("crackgis", path=Path.home() / ".local" / "bin")]
    problems = []
    for path in [private_program("crackgis"), *(Path(found) for found in installed if found)]:
        if path.exists():
            try:
                return engine_at(path, watcher)
            except PluginError as problem:
                problems.append(problem)
    raise problems[0] if problems else PluginError(NO_ENGINE)


def engine_at(path: Path, watcher: Watcher) -> Engine:
    fix = "Install the engine on the Set-up tab of the crackgis panel, or choose another there."
    if not path.is_file():
        raise PluginError(f"The engine is no longer at {path}. {fix}")
    finished = run_child([path, "--version"], watcher)
    named = re.fullmatch(r"crackgis (\S+)", finished.output)
    if not named:
        raise PluginError(f"{path} is not a working crackgis engine. {fix}", finished.errors)
    version, series = named[1], plugin_version().split(".")[:2]
    if version.split(".")[:2] != series:
        raise PluginError(f"{path} is crackgis {version}, and this plugin needs {'.'.join(series)}. {fix}")
    return Engine(path, version)


def _cause(finished: Finished) -> str:
    last_line = finished.errors.rpartition("\n")[2]
    if last_line.startswith(_ERROR_LINE):
        return last_line.removeprefix(_ERROR_LINE)
    if finished.code < 0:
        return "The system ended the engine, perhaps for lack of memory. Close other programs and try again."
    return f"The engine failed ({last_line or f'exit code {finished.code}'}). The log has the details."
