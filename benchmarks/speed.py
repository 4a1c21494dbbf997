"""The whole `process` command against bare forward passes, on the same cores in the same run.

    python benchmarks/speed.py SURVEYS [--megapixels 200]

Needs the `torch` and `test` extras. Run it on an idle machine.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
import onnxruntime
from baselines import SIDE_PX, PSPNet, UNet, as_onnx
from mosaics import write_road
from timing import hardware, timed_command

from crackgis.models import load_model, start_predictor
from crackgis.pipeline.workers import default_workers

ROUNDS = 3
SECONDS_A_ROUND = 3.0


def megapixels_a_second(forward: Callable[[], object], side_px: int, callers: int) -> float:
    def keep_calling(_: int) -> float:
        forward()
        started_at, calls = time.perf_counter(), 0
        while time.perf_counter() - started_at < SECONDS_A_ROUND:
            forward()
            calls += 1
        return calls * side_px**2 / 1e6 / (time.perf_counter() - started_at)

    with ThreadPoolExecutor(callers) as pool:
        return sum(pool.map(keep_calling, range(callers)))


def baseline_rate(graph: bytes) -> float:
    """The better of two ways to use every core: all on one image, or one image each."""
    cores, rates = default_workers(), []
    feed = {"images": np.random.default_rng(0).random((1, 3, SIDE_PX, SIDE_PX), np.float32)}
    for threads, callers in ((cores, 1), (1, cores)):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        rates.append(megapixels_a_second(lambda session=session: session.run(None, feed), SIDE_PX, callers))
    return max(rates)


def own_forward_rate() -> float:
    model = load_model("fast")
    side, predictor = model.spec.tile, start_predictor(model, "cpu")
    image = np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8)
    return megapixels_a_second(lambda: predictor(image), side, default_workers())


@click.command()
@click.argument("surveys", type=click.Path(exists=True, path_type=Path))
@click.option("--megapixels", default=200.0)
def main(surveys: Path, megapixels: float) -> None:
    onnxruntime.disable_telemetry_events()
    unet, pspnet = as_onnx(UNet()), as_onnx(PSPNet())
    with tempfile.TemporaryDirectory() as scratch:
        road, out, timings = Path(scratch, "road.tif"), Path(scratch, "road.gpkg"), []
        megapixels = write_road(road, surveys, megapixels)

        def whole_command() -> float:
            timings.append(timed_command("process", road, "--out", out, "--overwrite", "--device", "cpu"))
            return megapixels / timings[-1].seconds

        contenders = {
            "U-Net, ResNet-50: forward pass": lambda: baseline_rate(unet),
            "PSPNet, ResNet-50: forward pass": lambda: baseline_rate(pspnet),
            "`fast`: forward pass": own_forward_rate,
            "`crackgis process`: the whole command": whole_command,
        }
        rounds = [[measure() for measure in contenders.values()] for _ in range(ROUNDS)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    click.echo("| What | Megapixels a second | Times the U-Net |\n| --- | --- | --- |")
    for name, rate in zip(contenders, rates, strict=True):
        click.echo(f"| {name} | {rate:.2f} | {rate / rates[0]:.1f} |")
    click.echo(
        f"\n{megapixels:.0f} megapixels, {timings[0].result['branch_count']:,} branches, "
        f"peak memory {max(timing.peak_mb for timing in timings):.0f} MB. Median of {ROUNDS} rounds. "
        f"{hardware()}, ONNX Runtime {onnxruntime.__version__}."
    )


if __name__ == "__main__":
    main()
