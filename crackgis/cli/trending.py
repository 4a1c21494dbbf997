"""trend."""

from typing import Any

import click

import crackgis
from crackgis.cli import options
from crackgis.cli.console import reporting
from crackgis.summaries import Result


@click.command()
@click.argument("surveys", metavar="SURVEY.gpkg...", nargs=-1, required=True, type=options.PATH)
@options.output("The GeoPackage to write.")
@reporting
def trend(**arguments: Any) -> Result:
    """Find which cracks are new, grew, widened or are gone.

    Give two or more surveys of the same pavement, in any order. They are aligned by their cracks.
    """
    return crackgis.trend(**arguments).summary()
