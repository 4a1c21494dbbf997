"""The whole `process` command on a GPU, against plain float32 batch-1 PyTorch on the same card.

    python benchmarks/gpu.py SURVEYS [--device cuda:0] [--megapixels 1000]

`--device torch-cpu` runs the same code without a GPU, which checks it and measures nothing of use.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import torch
from mosaics import write_road
from timing import hardware, timed_command

from crackgis.models import load_model
from crackgis.models.networks import load_network
from crackgis.models.runtimes.torch import torch_devices
from crackgis.pipeline.workers import default_workers
from crackgis.raster import open_imagery

PLAIN_SIDE_PX = 448
PLAIN_SECONDS = 5.0


@torch.no_grad()
def plain_rate(model: str, device: torch.device) -> float:
    """One image of the papers' size at a time, there and back, in megapixels a second."""
    network = load_network(load_model(model)).to(device).eval()
    image = torch.rand(1, 3, PLAIN_SIDE_PX, PLAIN_SIDE_PX) * 255
    network(image.to(device)).cpu()
    started_at, calls = time.perf_counter(), 0
    while time.perf_counter() - started_at < PLAIN_SECONDS:
        network(image.to(device)).sigmoid().cpu()
        calls += 1
    return calls * PLAIN_SIDE_PX**2 / 1e6 / (time.perf_counter() - started_at)


def reading_seconds(road: Path) -> float:
    started_at, spec = time.perf_counter(), load_model("fast").spec
    with open_imagery([road]) as mosaic, ThreadPoolExecutor(default_workers()) as pool:
        grid = mosaic.grid(spec.gsd_range_mm)
        list(
            pool.map(lambda block: mosaic.read(grid, block, spec.halo) is None, mosaic.tiles(grid, spec.tile))
        )
    return time.perf_counter() - started_at


@click.command()
@click.argument("surveys", type=click.Path(exists=True, path_type=Path))
@click.option("--device", default="cuda:0")
@click.option("--megapixels", default=1000.0)
def main(surveys: Path, device: str, megapixels: float) -> None:
    (card,) = torch_devices(device)
    click.echo(
        "| Model | Plain PyTorch, megapixels a second | The whole command | Ratio |\n" + "| --- " * 4 + "|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        road = Path(scratch, "road.tif")
        megapixels = write_road(road, surveys, megapixels)
        for model in ("fast", "geofm"):
            plain = plain_rate(model, card)
            timing = timed_command(
                "process", road, "--out", Path(scratch, model), "--model", model, "--device", device
            )
            whole = megapixels / timing.seconds
            click.echo(f"| `{model}` | {plain:.1f} | {whole:.1f} | {whole / plain:.1f} |")
        click.echo(f"\nReading alone: {megapixels / reading_seconds(road):.0f} megapixels a second.")
    click.echo(f"{torch.cuda.get_device_name(card) if card.type == 'cuda' else 'No GPU'}, {hardware()}.")


if __name__ == "__main__":
    main()
