"""status and choices."""

from pathlib import Path

import click

from crackgis.cli import options
from crackgis.cli.console import reporting
from crackgis.summaries import Result


@click.command()
@click.argument("surveys", metavar="SURVEY.gpkg...", nargs=-1, required=True, type=options.PATH)
@reporting
def status(surveys: tuple[Path, ...], progress: object) -> Result:
    """Say whether surveys need `update`, and where their imagery is."""
    from crackgis import describe

    return describe.status(surveys)


@click.command()
@reporting
def choices(progress: object) -> Result:
    """List the standards, models, devices, units and export formats."""
    from crackgis import describe

    return describe.choices()
