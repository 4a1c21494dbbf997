"""Timing a whole command as a user runs it."""

import compileall
import functools
import itertools
import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

import psutil

import crackgis


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    """The most memory that the command and all its children held at once."""
    result: dict[str, Any]


def timed_command(*arguments: object) -> Timing:
    command = [sys.executable, "-m", "crackgis", *map(str, arguments), "--json", "--quiet"]
    _compile_package()
    started_at, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as child:
        for look in itertools.count():
            try:
                output = child.communicate(timeout=0.05)[0]
                break
            except subprocess.TimeoutExpired:
                # Searching at every look would take a twentieth of a core from the command.
                if look % 20 == 0:
                    family = [child, *child.children(recursive=True)]
                peak = max(peak, sum(part.memory_info().rss for part in family if part.is_running()))
    if child.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return Timing(time.perf_counter() - started_at, peak / 1e6, json.loads(output))


@functools.cache
def _compile_package() -> None:
    """As pip does on installing, and a clone may not have had done."""
    compileall.compile_dir(crackgis.__path__[0], quiet=1)


def hardware() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
