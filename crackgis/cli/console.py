"""What a command shows: progress and logs on stderr, its result on stdout."""

import functools
import json
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import click

from crackgis.cli.options import combined
from crackgis.progress import Progress, silent

_SECONDS_BETWEEN_LINES = {"lines": 10.0, "json": 0.2}


class Result(Protocol):
    def as_dict(self) -> dict[str, Any]: ...

    def as_text(self) -> str: ...


def reporting(command: Callable[..., Result]) -> Callable[..., None]:
    """Give a command a `progress` argument and the reporting options, and print what it returns."""

    @combined(
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
        click.option("--progress-json", is_flag=True, help="Report progress on stderr as JSON lines."),
        click.option("-v", "--verbose", is_flag=True, help="Log more."),
        click.option("-q", "--quiet", is_flag=True, help="No progress and no warnings."),
    )
    @functools.wraps(command)
    def run(as_json: bool, progress_json: bool, verbose: bool, quiet: bool, **arguments: Any) -> None:
        logger = logging.getLogger("crackgis")
        logger.handlers = [_StderrHandler()]
        logger.setLevel(logging.ERROR if quiet else logging.INFO if verbose else logging.WARNING)
        # A library's warning speaks of its own code, which a user cannot act on.
        warnings.showwarning = lambda message, category, *_: logger.info("%s: %s", category.__name__, message)
        style = "json" if progress_json else "none" if quiet else "bar" if sys.stderr.isatty() else "lines"
        with _progress(style) as progress:
            result = command(progress=progress, **arguments)
        click.echo(json.dumps(result.as_dict(), indent=2, default=str) if as_json else result.as_text())

    return run


class _StderrHandler(logging.Handler):
    """Looks stderr up on each record, because the progress bar redirects it while it is drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


@contextmanager
def _progress(style: str) -> Iterator[Progress]:
    if style != "bar":
        yield silent if style == "none" else _ProgressLines(style)
        return
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True) as bars:
        task_for = functools.cache(bars.add_task)
        yield lambda stage, done, total: bars.update(task_for(stage), completed=done, total=total)


class _ProgressLines:
    """Progress for a log file or a parent program."""

    def __init__(self, style: str) -> None:
        self._style = style
        self._printed_at = time.monotonic()
        self._starts: dict[str, tuple[float, float]] = {}

    def __call__(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        announce = self._style == "json" and stage not in self._starts
        started_at, done_at_start = self._starts.setdefault(stage, (now, done))
        if not announce and now - self._printed_at < _SECONDS_BETWEEN_LINES[self._style]:
            return
        self._printed_at = now
        gained = done - done_at_start
        left = round((now - started_at) * (total - done) / gained) if gained > 0 else None
        if self._style == "json":
            line = json.dumps({"stage": stage, "done": done, "total": total, "seconds_left": left})
        else:
            line = f"{stage}: {done / (total or 1):.0%}" + ("" if left is None else f", {left} s left")
        click.echo(line, err=True)
