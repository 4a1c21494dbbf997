"""Every survey command, from the shell and from Python, on a small input and on large ones.

    python benchmarks/breadth.py SURVEYS

Each time is a ratio to `crackgis process` on the same input. Run it on an idle machine.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import rasterio
from mosaics import write_road
from timing import hardware, timed_command

import crackgis

SAMPLE = Path(__file__).parents[1] / "sample_surveys" / "road_2025.tif"


def seconds(call: Callable[[], object]) -> float:
    started_at = time.perf_counter()
    call()
    return time.perf_counter() - started_at


def write_mask(maps: Path, mask: Path) -> None:
    with rasterio.open(maps) as source, rasterio.open(mask, "w", **source.profile | {"count": 1}) as target:
        for _, window in source.block_windows(1):
            target.write(source.read([1], window=window) >> 7, window=window)


def timings(ortho: Path, folder: Path) -> dict[str, float]:
    first, second, maps, mask = (folder / name for name in ("a.gpkg", "b.gpkg", "maps.tif", "mask.tif"))
    found = {
        "process": timed_command("process", ortho, "-o", first, "--date", "2025-01-01").seconds,
        "process --maps": timed_command(
            "process", ortho, "-o", second, "--date", "2026-01-01", "--maps", maps
        ).seconds,
        "crackgis.process()": seconds(lambda: crackgis.process(ortho, folder / "c.gpkg")),
        "Survey.graph()": seconds(lambda: crackgis.open_survey(first).graph()),
    }
    write_mask(maps, mask)
    commands = {
        "vectorize": ["vectorize", mask, "-o", folder / "d.gpkg"],
        "info, raster": ["info", ortho],
        "info, survey": ["info", first],
        "update": ["update", first],
        "trend": ["trend", first, second, "-o", folder / "trend.gpkg"],
        "report": ["report", first, "-o", folder / "report.html"],
        "export, GeoJSON": ["export", first, "-o", folder / "branches.geojson"],
    }
    return found | {name: timed_command(*command).seconds for name, command in commands.items()}


@click.command()
@click.argument("surveys", type=click.Path(exists=True, path_type=Path))
def main(surveys: Path) -> None:
    columns = {}
    for name, cracked_every in {"Sample, 9 MP": None, "Sparse, 200 MP": 20, "Dense, 200 MP": 1}.items():
        with tempfile.TemporaryDirectory() as scratch:
            ortho = Path(scratch, "road.tif") if cracked_every else SAMPLE
            if cracked_every:
                write_road(ortho, surveys, 200, cracked_every)
            columns[name] = timings(ortho, Path(scratch))
    click.echo(f"| | {' | '.join(columns)} |\n" + "| --- " * (len(columns) + 1) + "|")
    for row in next(iter(columns.values())):
        ratios = " | ".join(f"{column[row] / column['process']:.2f}" for column in columns.values())
        click.echo(f"| `{row}` | {ratios} |")
    whole = ", ".join(f"{column['process']:.1f} s" for column in columns.values())
    click.echo(f"\n`process` took {whole}. {hardware()}.")


if __name__ == "__main__":
    main()
