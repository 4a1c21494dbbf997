"""What a command shows: progress and logs on stderr and its result on stdout, or all as JSON lines."""

import codecs
import functools
import io
import json
import logging
import sys
import time
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from crackgis.cli.options import combined
from crackgis.errors import Message
from crackgis.progress import Progress, silent
from crackgis.summaries import Result

JSON_LINES = "--json-lines"


def reporting(command: Callable[..., Result]) -> Callable[..., None]:
    """Give a command a `progress` argument and the reporting options, and print what it returns."""

    @combined(
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON."),
        click.option("--progress-json", is_flag=True, help="Report progress on stderr as JSON lines."),
        click.option(
            JSON_LINES, is_flag=True, help="Print progress, warnings and the outcome as JSON lines."
        ),
        click.option("-v", "--verbose", is_flag=True, help="Log more."),
        click.option("-q", "--quiet", is_flag=True, help="No progress and no warnings."),
    )
    @functools.wraps(command)
    def run(
        as_json: bool, progress_json: bool, json_lines: bool, verbose: bool, quiet: bool, **arguments: Any
    ) -> None:
        logger = logging.getLogger("crackgis")
        logger.handlers = [_LogHandler(json_lines)]
        logger.setLevel(logging.ERROR if quiet else logging.INFO if verbose else logging.WARNING)
        # A library's warning speaks of its own code, which a user cannot act on.
        warnings.showwarning = lambda message, category, *_: logger.info("%s: %s", category.__name__, message)
        with _progress(json_lines, progress_json, quiet) as progress:
            result = command(progress=progress, **arguments)
        if json_lines:
            print_event("result", result.as_dict())
        else:
            click.echo(json.dumps(result.as_dict(), indent=2, default=str) if as_json else result.as_text())

    return run


def print_event(event: str, fields: Mapping[str, Any]) -> None:
    click.echo(json.dumps({"event": event, **fields}, default=str))


def allow_any_encoding() -> None:
    """Redirected output on Windows is in the system's code page, and most have no ². It becomes 2."""

    def nearest(error: Any) -> tuple[str, int]:
        plain = unicodedata.normalize("NFKC", error.object[error.start : error.end])
        return plain.encode("ascii", "replace").decode(), error.end

    codecs.register_error("nearest", nearest)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="nearest")


class _LogHandler(logging.Handler):
    def __init__(self, json_lines: bool) -> None:
        super().__init__()
        self._json_lines = json_lines

    def emit(self, record: logging.LogRecord) -> None:
        if self._json_lines and record.levelno >= logging.WARNING:
            message = record.msg if isinstance(record.msg, Message) else Message(record.getMessage())
            print_event("warning", message.as_dict())
        else:
            # Looked up each time, because the progress bar redirects stderr while it is drawn.
            print(self.format(record), file=sys.stderr)


@contextmanager
def _progress(json_lines: bool, progress_json: bool, quiet: bool) -> Iterator[Progress]:
    if progress_json:
        yield _ProgressLines(lambda state: click.echo(json.dumps(state), err=True), for_program=True)
    elif quiet:
        yield silent
    elif json_lines:
        yield _ProgressLines(functools.partial(print_event, "progress"), for_program=True)
    elif not sys.stderr.isatty():
        yield _ProgressLines(_log_progress, for_program=False)
    else:
        from rich.console import Console
        from rich.progress import Progress as Bars

        with Bars(console=Console(stderr=True), transient=True) as bars:
            task_for = functools.cache(bars.add_task)
            yield lambda stage, done, total: bars.update(task_for(stage), completed=done, total=total)


def _log_progress(state: dict[str, Any]) -> None:
    left = "" if state["seconds_left"] is None else f", {state['seconds_left']} s left"
    click.echo(f"{state['stage']}: {state['done'] / (state['total'] or 1):.0%}{left}", err=True)


class _ProgressLines:
    """Progress for a log file, or more often for a parent program, which also hears of each stage's start."""

    def __init__(self, show: Callable[[dict[str, Any]], None], *, for_program: bool) -> None:
        self._show, self._for_program = show, for_program
        self._shown_at = time.monotonic()
        self._starts: dict[str, tuple[float, float]] = {}

    def __call__(self, stage: str, done: float, total: float) -> None:
        now = time.monotonic()
        announce = self._for_program and stage not in self._starts
        started_at, done_at_start = self._starts.setdefault(stage, (now, done))
        if announce or now - self._shown_at >= (0.2 if self._for_program else 10):
            self._shown_at = now
            gained = done - done_at_start
            left = round((now - started_at) * (total - done) / gained) if gained > 0 else None
            self._show({"stage": stage, "done": done, "total": total, "seconds_left": left})
