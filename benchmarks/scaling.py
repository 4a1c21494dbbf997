"""How the time and memory of `process` grow with a survey.

    python benchmarks/scaling.py SURVEYS

Writes about 2 GB of scratch imagery. Run it on an idle machine.
"""

import itertools
import tempfile
from pathlib import Path

import click
from mosaics import road_pieces, write_mosaic, write_road
from timing import hardware, timed_command

CRACKED_EVERY = 10
DIAGONAL_PIECES = 248  # They span 317,440 pixels each way: 100 gigapixels.


def write_diagonal(path: Path, surveys: Path) -> float:
    pieces = itertools.islice(road_pieces(surveys, CRACKED_EVERY), DIAGONAL_PIECES)
    return write_mosaic(path, ((number, number // 2, piece) for number, piece in enumerate(pieces)))


@click.command()
@click.argument("surveys", type=click.Path(exists=True, path_type=Path))
def main(surveys: Path) -> None:
    inputs = {
        "0.4 gigapixels": lambda path: write_road(path, surveys, 400, CRACKED_EVERY),
        "4 gigapixels": lambda path: write_road(path, surveys, 4000, CRACKED_EVERY),
        "A diagonal road in 100 gigapixels": lambda path: write_diagonal(path, surveys),
    }
    click.echo(
        "| Input | Megapixels of road | Branches | Time, as a ratio | Time a pixel, as a ratio | Peak MB |"
    )
    click.echo("| --- " * 6 + "|")
    first = None
    for name, write in inputs.items():
        with tempfile.TemporaryDirectory() as scratch:
            megapixels = write(Path(scratch, "road.tif"))
            timing = timed_command("process", Path(scratch, "road.tif"), "--out", Path(scratch, "road.gpkg"))
        first = first or (timing.seconds, megapixels)
        ratio = timing.seconds / first[0]
        click.echo(
            f"| {name} | {megapixels:,.0f} | {timing.result['branch_count']:,} | {ratio:.1f} "
            f"| {ratio * first[1] / megapixels:.2f} | {timing.peak_mb:,.0f} |"
        )
    click.echo(f"\nThe first took {first[0]:.1f} s. {hardware()}.")


if __name__ == "__main__":
    main()
