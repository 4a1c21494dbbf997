"""Installing the engine that came with the plugin into an environment of its own."""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from . import settings
from .child import Watcher, run_child
from .engine import Engine, engine_at, private_environment, private_program
from .errors import PluginError
from .locations import ENGINE_SOURCE, in_profile

_PYTHON_NAMES = ("python3.13", "python3.12", "python3.11", "python3", "python", "py")
_SUITS = "import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 11) or sys.maxsize < 2**32)"
_PYTHON_TO_FETCH = "3.12"
_PIP_INSTALL = ("-m", "pip", "install", "--no-input", "--disable-pip-version-check", "--progress-bar=off")

_ADVICE = {
    "No space left|not enough space": "The disk is full. Free some space and try again.",
    "CERTIFICATE_VERIFY_FAILED": "The package server's certificate was refused. Ask who runs your network.",
    "NewConnectionError|ProxyError|timed out|dns error": (
        "The package server cannot be reached. Check the connection; behind a proxy, set HTTPS_PROXY."
    ),
    "Long Path|long-paths": "A path is too long. Switch on long paths in Windows' settings, and try again.",
    "Permission denied|Access is denied": "The QGIS profile folder cannot be written to.",
}


def install_engine(watcher: Watcher, *, with_torch: bool) -> Engine:
    """Always from the plugin's own copy: the name `crackgis` on PyPI is not this project's."""
    if not (ENGINE_SOURCE / "pyproject.toml").is_file():
        raise PluginError("This copy of the plugin came without the engine. Install the plugin from its zip.")
    python = private_program("python")
    if not (python.exists() and _succeeds([python, "-m", "pip", "--version"], watcher)):
        _make_environment(watcher)
    requirement = f"{ENGINE_SOURCE}[torch]" if with_torch else ENGINE_SOURCE
    _step("Installing the engine", [python, *_PIP_INSTALL, "--prefer-binary", requirement], watcher)
    engine = engine_at(private_program("crackgis"), watcher)
    if with_torch:
        _torch_marker().touch()
    settings.remember("engine", "")
    return engine


def has_private_torch() -> bool:
    return _torch_marker().exists()


def _torch_marker() -> Path:
    return private_environment() / "torch-installed"


def _make_environment(watcher: Watcher) -> None:
    watcher.progress("Looking for Python")
    pythons, folder = _pythons(), private_environment()
    for python in pythons:
        if _succeeds([python, "-c", _SUITS], watcher):
            _step("Making a private environment", [python, "-m", "venv", "--clear", folder], watcher)
            return
    # No Python here is new enough, but any with pip can fetch uv, which fetches one that is.
    for python in pythons:
        if _succeeds([python, "-m", "pip", "--version"], watcher):
            tools = in_profile("tools")
            _step("Fetching uv", [python, *_PIP_INSTALL, "--upgrade", "--target", tools, "uv>=0.8"], watcher)
            uv = shutil.which("uv", path=tools / "bin")
            command = [uv, "venv", "--clear", "--seed", "--python", _PYTHON_TO_FETCH, folder]
            _step(f"Fetching Python {_PYTHON_TO_FETCH}", command, watcher)
            return
    raise PluginError(
        "The engine needs Python 3.11 or newer, with venv. Install it from python.org (on Debian or Ubuntu, "
        "the python3-venv package) and try again."
    )


def _pythons() -> list[Path]:
    # On Windows and macOS sys.executable is QGIS itself, and its Python lies nearby.
    own = [Path(sys.prefix) / "python.exe", Path(sys.prefix) / "bin" / "python3"]
    own += [Path(sys.executable).parent / name for name in ("bin/python3", "python")]
    on_path = [Path(found) for found in map(shutil.which, _PYTHON_NAMES) if found]
    return [python for python in dict.fromkeys([*on_path, *own]) if python.is_file()]


def _succeeds(command: Sequence[object], watcher: Watcher) -> bool:
    try:
        return run_child(command, watcher).code == 0
    except PluginError:
        return False


def _step(stage: str, command: Sequence[object], watcher: Watcher) -> None:
    def report(line: str) -> bool:
        fetched = re.match(
            r"(?:Collecting|Downloading) ([A-Za-z][\w.]*(?:-[A-Za-z]\w*)*)\S*( \(.*B\))?", line
        )
        if fetched:
            watcher.progress(f"Fetching {fetched[1]}{fetched[2] or ''}")
        elif line.startswith("Installing collected"):
            watcher.progress(f"Unpacking {line.count(',') + 1} packages")
        return False

    watcher.progress(stage)
    finished = run_child(command, watcher, on_output=report)
    if finished.code:
        log = f"{finished.output}\n{finished.errors}"
        known = (advice for sign, advice in _ADVICE.items() if re.search(sign, log))
        causes = re.findall(r"ERROR: (.*)", log) or [log.strip().rpartition("\n")[2]]
        raise PluginError(f"{stage} failed. {next(known, causes[-1])}", log)
