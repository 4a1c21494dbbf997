"""Run the scenarios that FOLDER/wanted.json names, and give each one's traceback, or "" if it passed."""

import importlib
import json
import sys
import traceback

import qgis.utils
from desk import FOLDER, Desk


def main():
    problems = []

    def record(kind, error, trace, *_, **__):
        problems.append("".join(traceback.format_exception(kind, error, trace)))

    # An exception in a Qt slot would otherwise open a dialog and wait.
    sys.excepthook = qgis.utils.showException = record
    results = {}
    for wanted in json.loads((FOLDER / "wanted.json").read_text()):
        module, name = wanted.split(".")
        desk = Desk(name)
        try:
            getattr(importlib.import_module(f"scenarios.{module}"), name)(desk)
        except Exception:
            record(*sys.exc_info())
        desk.clear()
        results[wanted] = "\n".join(problems)
        problems.clear()
    return results
