"""update."""

from typing import Any

import click

import crackgis
from crackgis.cli import options
from crackgis.cli.console import reporting
from crackgis.summaries import Result


@click.command()
@click.argument("path", metavar="FILE", type=options.PATH)
@options.date
@options.layout
@reporting
def update(**arguments: Any) -> Result:
    """Apply an inspector's edits and decisions to a survey.

    Rebuilds the graph, patterns and sections in the same file, which may be open in QGIS. An option that is
    not given stays as it was.
    """
    return crackgis.update(**arguments).summary()
