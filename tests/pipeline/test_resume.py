"""Runs that stop, and runs on a cluster, give the graph of an unbroken local run."""

import json
import os
import random
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import rasterio
from geopandas.testing import assert_geodataframe_equal
from threadpoolctl import threadpool_limits

import crackgis
from tests.scenes import SAMPLES, write_raster


class Stop(Exception):
    pass


def stop_after(blocks):
    def progress(stage, done, total):
        if done >= blocks:
            raise Stop

    return progress


@pytest.fixture(scope="module")
def road(tmp_path_factory):
    """24 blocks of cracked road."""
    with rasterio.open(SAMPLES / "road_2025.tif") as raster:
        pixels = np.dstack(raster.read())[:2048, :3072]
    path = tmp_path_factory.mktemp("road") / "road.tif"
    return write_raster(path, np.tile(pixels, (2, 2, 1)), tiled=True, compress="jpeg", photometric="ycbcr")


@pytest.fixture(scope="module")
def unbroken(road):
    return crackgis.process(road, road.with_suffix(".gpkg"))


def assert_same_survey(path, expected):
    found = crackgis.open_survey(path)
    assert len(found.branches) > 100
    for layer in ("cracks", "branches", "nodes", "review", "footprint"):
        assert_geodataframe_equal(getattr(found, layer), getattr(expected, layer))
    assert list(found.evidence()) == list(expected.evidence())


def first_progress(*arguments, **options):
    reports = []
    crackgis.process(*arguments, progress=lambda *report: reports.append(report), **options)
    return reports[0]


def test_killed_at_ten_random_moments(road, unbroken, tmp_path, cli):
    out, moments = tmp_path / "out.gpkg", random.Random(7)
    command = [
        sys.executable,
        "-m",
        "crackgis",
        "process",
        road,
        "-o",
        out,
        "--workers",
        "1",
        "--progress-json",
    ]
    done_at_start = []
    for kill in range(10):
        stage = "Finding cracks" if kill < 7 else "Building the graph"
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL) as child:
            reports = (json.loads(line) for line in child.stderr if line.startswith(b"{"))
            report = next(reports)
            done_at_start.append(report["done"])
            while report["stage"] != stage:
                report = next(reports)
            time.sleep(moments.uniform(0, 0.4 if kill < 7 else 0.1))
            child.kill()
        out.unlink(missing_ok=True)  # A quick machine may finish before the kill.

    cli("process", road, "-o", out)
    assert max(done_at_start) == 24
    assert_same_survey(out, unbroken)
    assert [path.name for path in tmp_path.iterdir()] == ["out.gpkg"]


def test_a_full_disk_costs_no_finished_work(road, unbroken, tmp_path, cli):
    out = tmp_path / "out.gpkg"
    with pytest.raises(Stop):
        crackgis.process(road, out, progress=stop_after(24))

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    failed = cli.run("process", road, "-o", out, "--quiet", preexec_fn=small_disk)
    assert (failed.returncode, len(failed.stderr.splitlines())) == (1, 1), failed.stderr
    assert "Cannot write" in failed.stderr
    assert not out.exists()
    assert first_progress(road, out) == ("Finding cracks", 24, 24)
    assert_same_survey(out, unbroken)


@pytest.mark.parametrize("change", ["nothing", "date", "statistics", "pixels", "bands", "model"])
def test_work_is_reused_only_for_the_same_input_model_and_settings(change, tmp_path):
    def pavement(seed):
        pixels = np.random.default_rng(seed).normal(130, 6, (64, 3000, 3)).astype(np.uint8)
        return write_raster(tmp_path / "strip.tif", pixels)

    strip, out = pavement(0), tmp_path / "out.gpkg"
    with pytest.raises(Stop):
        crackgis.process(strip, out, progress=stop_after(2))
    options = {"date": {"date": "2020-01-01"}, "bands": {"bidx": [3, 2, 1]}}.get(change, {})
    if change == "statistics":
        with rasterio.open(strip) as raster:
            raster.stats()
        assert (tmp_path / "strip.tif.aux.xml").exists()
    if change == "pixels":
        pavement(1)
    if change == "model":
        options["model"] = tmp_path / "other"
        weights = crackgis.models.load_model("fast").path.read_bytes()
        options["model"].write_bytes(weights.replace(b'\\"halo\\": 32', b'\\"halo\\": 48'))

    assert first_progress(strip, out, **options)[1] == (
        2 if change in ("nothing", "date", "statistics") else 0
    )


def test_two_runs_cannot_write_one_output(road, tmp_path, cli):
    def second_run(stage, done, total):
        assert "Another run" in cli.error("process", road, "-o", tmp_path / "out.gpkg")
        raise Stop

    with pytest.raises(Stop):
        crackgis.process(road, tmp_path / "out.gpkg", progress=second_run)


@pytest.mark.parametrize("threads", [1, 2])
def test_widths_do_not_depend_on_the_threads_that_blas_has(road, unbroken, tmp_path, threads):
    with threadpool_limits(threads, "blas"):
        found = crackgis.process(road, tmp_path / "out.gpkg")
    assert found.branches["width_error_mm"].equals(unbroken.branches["width_error_mm"])


def test_a_dask_cluster_that_loses_a_worker(road, unbroken, tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster:
        victims = [next(iter(cluster.workers.values())).pid]

        def kill_midway(stage, done, total):
            if victims and done >= 8:
                os.kill(victims.pop(), signal.SIGKILL)

        crackgis.process(
            road, tmp_path / "out.gpkg", scheduler=cluster.scheduler_address, progress=kill_midway
        )
    assert not victims
    assert_same_survey(tmp_path / "out.gpkg", unbroken)
