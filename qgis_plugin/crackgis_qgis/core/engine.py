"""Finding the `crackgis` command, and calling it."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import choices, settings
from .child import Finished, Watcher, run_child
from .errors import Message, PluginError
from .locations import in_profile, plugin_version

Json = dict[str, Any]


@dataclass(frozen=True)
class Engine:
    path: Path
    version: str

    @property
    def is_private(self) -> bool:
        return self.path == private_program("crackgis")

    def run(
        self, command: str, inputs: Sequence[object], options: Mapping[str, object], watcher: Watcher
    ) -> Json:
        """The command's result. A true option is a flag, an empty one is left out, and a list repeats."""
        outcome: dict[str, Json] = {}

        def read_event(line: str) -> bool:
            try:
                event = json.loads(line)
                kind = event["event"]
            except (ValueError, TypeError, KeyError):  # A native library's own output.
                return False
            if kind == "progress":
                share = event["done"] / event["total"] if event["total"] else None
                watcher.progress(event["stage"], share, event["seconds_left"])
            elif kind == "warning":
                watcher.warn(Message.from_json(event))
            else:
                outcome[kind] = event
            return True

        flags = [
            f"--{name}" if value is True else f"--{name}={value}"
            for name, given in options.items()
            for value in (given if isinstance(given, list) else [given])
            if value
        ]
        words = [self.path, command, *flags, "--json-lines", "--", *inputs]
        finished = run_child(words, watcher, on_output=read_event)
        if "error" in outcome:
            raise PluginError(Message.from_json(outcome["error"]), finished.errors)
        if finished.code or "result" not in outcome:
            raise PluginError(_crash_text(finished), finished.errors)
        return outcome["result"]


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
    raise problems[0] if problems else _unusable("The crackgis engine is not installed.")


def engine_at(path: Path, watcher: Watcher) -> Engine:
    if not path.is_file():
        raise _unusable(f"The engine is no longer at {path}.")
    finished = run_child([path, "--version"], watcher)
    program, _, version = finished.output.partition(" ")
    if program != "crackgis":
        raise _unusable(f"{path} is not a working crackgis engine.", finished.errors)
    series = plugin_version().split(".")[:2]
    if version.split(".")[:2] != series:
        raise _unusable(f"{path} is crackgis {version}, and this plugin needs {'.'.join(series)}.")
    engine, installation = Engine(path, version), f"{path} {version} {path.stat().st_mtime_ns}"
    if not choices.are_from(installation):
        try:
            choices.keep(installation, engine.run("choices", [], {}, watcher)["options"])
        except PluginError as error:
            raise _unusable(f"{path} is not a working crackgis engine. {error}", error.details) from error
    return engine


def _unusable(cause: str, details: str = "") -> PluginError:
    fix = "Install the engine on the Set-up tab of the crackgis panel, or choose another there."
    return PluginError(Message(f"{cause} {fix}", cause, "no_engine"), details)


def _crash_text(finished: Finished) -> str:
    if finished.code < 0:
        return "The system ended the engine, perhaps for lack of memory. Close other programs and try again."
    last_line = finished.errors.rpartition("\n")[2]
    return f"The engine failed ({last_line or f'exit code {finished.code}'}). The log has the details."
