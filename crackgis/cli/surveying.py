"""process, vectorize and info."""

from typing import Any

import click

import crackgis
from crackgis.cli import options
from crackgis.cli.console import reporting
from crackgis.summaries import Result

_bidx = click.option(
    "--bidx",
    multiple=True,
    callback=lambda _context, _option, values: [
        click.INT(band) for value in values for band in value.split(",")
    ],
    metavar="R,G,B",
    help="The bands to use, counted from 1: three for colour, or one for grey.",
)

_georeferencing = options.combined(
    click.option("--crs", help="The raster's CRS, such as EPSG:32633, if it declares none."),
    click.option("--gsd", type=float, metavar="MM", help="The pixel size of a photo with no georeferencing."),
)


def _bounds(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    edges = tuple(click.FLOAT(edge) for edge in text.strip("[]").replace(",", " ").split())
    if len(edges) != 4:
        raise click.BadParameter('give four numbers, as "left bottom right top".')
    return edges


_survey_options = options.combined(
    options.output("The GeoPackage to write."),
    options.date,
    click.option("--aoi", type=options.VECTOR, help="Polygons of the pavement to survey."),
    click.option(
        "--bounds", callback=_bounds, metavar='"L B R T"', help="A box to survey, in the raster's CRS."
    ),
    _georeferencing,
    options.layout,
    click.option("--workers", type=int, help="Tiles to work on at once.  [default: one a core]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the tiles on this Dask cluster."),
)


@click.command()
@click.argument("ortho", nargs=-1, required=True, type=options.PATH)
@_survey_options
@options.model
@options.device
@_bidx
@click.option(
    "--linear/--no-linear",
    default=None,
    help="Whether the values are linear light, such as reflectance.  [default: judged from them]",
)
@click.option("--maps", type=options.PATH, help="Also write the mask, skeleton and uncertainty as a GeoTIFF.")
@reporting
def process(**arguments: Any) -> Result:
    """Find and measure the cracks in an orthomosaic.

    Several files are one mosaic. If a run stops, the same command carries on where it was.
    """
    from crackgis.models.runtimes import warm_up

    warm_up(arguments["model"], arguments["device"])
    return crackgis.process(**arguments).summary(just_written=True)


@click.command()
@click.argument("mask", nargs=-1, required=True, type=options.PATH)
@_survey_options
@click.option("--bidx", type=int, metavar="N", help="The band that holds the cracks, counted from 1.")
@click.option("--threshold", type=float, metavar="X", help="The least value that is crack.")
@click.option("--invert", is_flag=True, help="Cracks are the low values, as in black on white.")
@reporting
def vectorize(**arguments: Any) -> Result:
    """Build the crack graph from a mask or probability raster.

    In a mask, zero is background and any other label is crack. A probability is crack from one half.
    """
    return crackgis.vectorize(**arguments).summary(just_written=True)


@click.command()
@click.argument("path", metavar="FILE", type=options.PATH)
@options.model
@options.device
@_bidx
@_georeferencing
@reporting
def info(progress: object, **arguments: Any) -> Result:
    """Say what a raster or a result holds.

    For a raster, also whether it suits, and how long it will take.
    """
    return crackgis.info(**arguments)
