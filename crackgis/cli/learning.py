"""The commands that train, adapt and score models."""

from dataclasses import fields, replace
from typing import Any

import click

import crackgis
from crackgis.cli import options
from crackgis.cli.console import reporting
from crackgis.summaries import Result
from crackgis.training.settings import ADAPTATION, TrainingSettings

_GEOFM_PARTS = ("cfam", "fcem", "skeleton", "uncertainty", "consistency", "detail")

_datasets = click.argument("datasets", nargs=-1, required=True, type=options.PATH, metavar="DATASET...")
_labels = click.option(
    "--labels",
    multiple=True,
    type=options.PATH,
    help="The label raster of a DATASET that is a raster; one each.",
)
_validation = click.option(
    "--val", "validation", multiple=True, type=options.PATH, help="A folder to validate on. May be repeated."
)


def _settings_options(defaults: TrainingSettings) -> options.Decorator:
    def option(name: str, kind: type, description: str) -> options.Decorator:
        default = getattr(defaults, name.replace("-", "_"))
        return click.option(f"--{name}", type=kind, default=default, show_default=True, help=description)

    return options.combined(
        option("minutes", float, "The time budget."),
        option("steps", int, "A budget of steps instead, with which a seed repeats a run exactly."),
        option("seed", int, "Seeds the weights and the crops."),
        option("batch-size", int, "Crops in a step. By default, the architecture's own."),
        option("learning-rate", float, "The peak rate. By default, the architecture's own."),
        option("temperature", float, "Above 1, smaller sets are drawn more than their share."),
        option("drawing", float, "Scales how often synthetic cracks, distractors and shadows are drawn."),
        option("checks", int, "How many times to score the validation images."),
        option("patience", int, "Stop after this many checks without a better score."),
        options.device,
    )


def _take_settings(arguments: dict[str, Any], defaults: TrainingSettings) -> TrainingSettings:
    return replace(defaults, **{field.name: arguments.pop(field.name) for field in fields(defaults)})


@click.command()
@_datasets
@options.output("The model file to write.")
@click.option(
    "--arch", type=click.Choice(["fast", "geofm", "pctc"]), help="The architecture.  [default: fast]"
)
@click.option(
    "--backbone", type=click.Choice(["small", "base", "large"]), help="geofm's DINOv2.  [default: small]"
)
@click.option("--layers", type=int, help="pctc's transformer layers: 4, 8 or 12.  [default: 4]")
@click.option(
    "--without",
    multiple=True,
    type=click.Choice([*_GEOFM_PARTS, "pre-conv"]),
    help="Switch off a part of geofm, or pctc's pre-conv. May be repeated.",
)
@click.option(
    "--output", "outputs", multiple=True, metavar="CLASS", help="Also map this class from a classes.json."
)
@click.option(
    "--start", metavar="MODEL", help="Go on training this model, or make fast a new geofm's detail path."
)
@click.option("--teacher", metavar="MODEL", help="Learn from this model's predictions as well as the labels.")
@click.option("--untaught", multiple=True, metavar="NAME", help="A set that the teacher is not run over.")
@_labels
@_validation
@click.option(
    "--weight", "weights", multiple=True, type=(str, float), metavar="NAME X", help="Multiply a set's share."
)
@_settings_options(TrainingSettings())
@click.option("--resume", is_flag=True, help="Carry on from the checkpoint that a stopped run left.")
@reporting
def train(
    backbone: str | None,
    layers: int | None,
    without: tuple[str, ...],
    weights: tuple[tuple[str, float], ...],
    **arguments: Any,
) -> Result:
    """Train a model on labelled images.

    A DATASET is a folder of images/ and masks/, a folder whose train/ and val/ are such folders, or a raster
    with --labels.
    """
    chosen = {
        name: value for name, value in {"backbone": backbone, "layers": layers}.items() if value is not None
    }
    chosen |= {part.replace("-", "_"): False for part in without}
    settings = _take_settings(arguments, TrainingSettings())
    return crackgis.train(options=chosen, weights=dict(weights), settings=settings, **arguments)


@click.command()
@click.argument("dataset", type=options.PATH)
@options.output("The model file to write.")
@options.model
@_labels
@_validation
@options.ortho
@_settings_options(ADAPTATION)
@reporting
def adapt(**arguments: Any) -> Result:
    """Adapt a model to a new surface from a few labelled images, or from a reviewed survey."""
    settings = _take_settings(arguments, ADAPTATION)
    return crackgis.adapt(settings=settings, **arguments)


@click.command()
@_datasets
@options.model
@options.device
@_labels
@click.option("--save", type=options.PATH, metavar="DIR", help="Write each predicted mask as DIR/NAME.png.")
@click.option(
    "--overlays", type=options.PATH, metavar="DIR", help="Draw each image's errors as DIR/NAME.png."
)
@click.option("--reliability", type=options.PATH, metavar="FILE.svg", help="Write the reliability plot.")
@click.option("--overwrite", is_flag=True, help="Replace those files if they exist.")
@reporting
def evaluate(**arguments: Any) -> Result:
    """Score a model against labelled images."""
    return crackgis.evaluate(**arguments)
