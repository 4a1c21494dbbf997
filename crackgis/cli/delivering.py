"""report and export."""

from typing import Any

import click

import crackgis
from crackgis.cli import options
from crackgis.cli.console import reporting
from crackgis.summaries import Result

# Plain text, because a path would fold the slashes of an address given here by mistake.
_source = click.argument("source", metavar="FILE")
_units = click.option(
    "--units",
    type=click.Choice(["metric", "us"], case_sensitive=False),
    default="metric",
    show_default=True,
    help="Metres and millimetres, or feet and inches.",
)


@click.command()
@_source
@options.output("The HTML file to write.")
@options.ortho
@click.option("--title", help="The heading, such as the name of the road.")
@_units
@reporting
def report(**arguments: Any) -> Result:
    """Write a printable report on a survey or a trend.

    It is one HTML file, which needs no network. For photographs in a trend's report, give --ortho once for
    each survey, in date order.
    """
    return crackgis.report(**arguments)


@click.command()
@_source
@click.option("-o", "--out", required=True, metavar="DESTINATION", help="A file, or a database's address.")
@click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
@click.option("--layer", multiple=True, help="A layer to export. Repeat it where the format holds several.")
@_units
@click.option("--dst-crs", metavar="CRS", help="Reproject to this, such as EPSG:4326.")
@click.option("--schema", default="crackgis", show_default=True, help="The PostGIS schema to load into.")
@click.option("--pid", metavar="TEMPLATE", help="PAVER's section id, such as 'CITY::{route}::10'.")
@reporting
def export(**arguments: Any) -> Result:
    """Export a survey or a trend for another system.

    The destination picks the format: .csv, .xlsx, .geojson, .shp, .gdb, .parquet, .graphml, .xml (PAVER),
    or postgresql://USER@HOST/DATABASE.
    """
    return crackgis.export(**arguments)
