"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Existence is checked by the library, so that the command and the Python API give the same message.
PATH = click.Path(path_type=Path)
# Plain text, because a Path would change the slashes in a layer's name.
VECTOR = click.Path()


def combined(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def output(description: str) -> Decorator:
    return combined(
        click.option("-o", "--out", required=True, type=PATH, help=description),
        click.option("--overwrite", is_flag=True, help="Replace the output if it exists."),
    )


model = click.option("--model", default="fast", show_default=True, help="fast, geofm, or a model file.")
device = click.option("--device", default="auto", show_default=True, help="auto, cpu, cuda or cuda:N.")
ortho = click.option(
    "--ortho", multiple=True, type=PATH, help="The survey's raster, if it has moved. Repeat for tiles."
)
date = click.option("--date", metavar="YYYY-MM-DD", help="The day of the flight, if the raster does not say.")
layout = combined(
    click.option(
        "--roads", type=VECTOR, help="Road centrelines, for the cracks' direction and for sample units."
    ),
    click.option("--road-width", type=float, metavar="M", help="The pavement's width along --roads."),
    click.option("--sections", type=VECTOR, help="Your own section polygons: FILE, or FILE|layername=NAME."),
    click.option(
        "--section-id", metavar="FIELD", help="The field that names them.  [default: the likeliest]"
    ),
    click.option(
        "--standard", help="astm-d6433, ltpp, astm-d5340, or a file of thresholds.  [default: astm-d6433]"
    ),
)
