"""Timing a whole command as a user runs it."""

import json
import os
import platform
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    """The most memory that the command and all its children held at once."""
    result: dict[str, Any]


def timed_command(*arguments: object) -> Timing:
    command = [sys.executable, "-m", "crackgis", *map(str, arguments), "--json", "--quiet"]
    started_at, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.PIPE) as child:
        while True:
            try:
                output = child.communicate(timeout=0.05)[0]
                break
            except subprocess.TimeoutExpired:
                peak = max(
                    peak, sum(part.memory_info().rss for part in [child, *child.children(recursive=True)])
                )
    if child.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return Timing(time.perf_counter() - started_at, peak / 1e6, json.loads(output))


def hardware() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
