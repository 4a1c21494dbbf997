"""Running a program outside QGIS, and ending it together with everything it started."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .errors import Cancelled, Message, PluginError
from .locations import scratch_folder

# QGIS sets these for its own Python, GDAL and PROJ. Each breaks or misleads the engine's copies.
_QGIS_VARIABLES = ("PYTHON", "__PYVENV", "GDAL_", "PROJ_", "GEOTIFF_", "OGR_", "QT_", "DYLD_")
_POLL_SECONDS = 0.1
_SECONDS_TO_TIDY_UP = 2.0


class Watcher:
    """Hears how work is going, on any thread, and may stop it. This one ignores it all."""

    def progress(self, stage: str, share: float | None = None, seconds_left: float | None = None) -> None:
        pass

    def warn(self, message: Message) -> None:
        pass

    def is_cancelled(self) -> bool:
        return False


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    errors: str


def clean_environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith(_QGIS_VARIABLES)}
    return {**kept, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"}


def run_child(
    command: Sequence[object],
    watcher: Watcher,
    *,
    on_output: Callable[[str], bool] = lambda line: False,
    on_error: Callable[[str], bool] = lambda line: False,
) -> Finished:
    """Block until the program ends. A line for which its handler returns true is left out of the result."""
    # An empty working folder, so that no file there can shadow one of the program's modules.
    with scratch_folder() as folder, ThreadPoolExecutor(2) as readers:
        child = _start([str(word) for word in command], folder)
        output = readers.submit(_read, child.stdout, on_output)
        errors = readers.submit(_read, child.stderr, on_error)
        try:
            while not _ends_within(child, _POLL_SECONDS):
                if watcher.is_cancelled():
                    raise Cancelled
        finally:
            _end_family(child)
        return Finished(child.returncode, output.result(), errors.result())


def _start(command: list[str], folder: Path) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise PluginError(f"Cannot start {command[0]}: {error.strerror}.") from error


def _read(stream: IO[str] | None, handle: Callable[[str], bool]) -> str:
    with stream or contextlib.nullcontext(()) as lines:
        return "".join(line for line in lines if not handle(line.strip())).rstrip()


def _ends_within(child: subprocess.Popen[str], seconds: float) -> bool:
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(seconds)
    return child.returncode is not None


def _end_family(child: subprocess.Popen[str]) -> None:
    if sys.platform == "win32":
        if child.poll() is None:
            command = ["taskkill", "/PID", str(child.pid), "/T", "/F"]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        # An interrupt first, so that the engine can remove its drafts.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGINT)
            _ends_within(child, _SECONDS_TO_TIDY_UP)
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
