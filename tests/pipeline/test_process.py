import datetime
import json
import subprocess
import sys

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely

import crackgis
from tests.scenes import SAMPLES, write_raster

SAMPLE = SAMPLES / "road_2025.tif"


def share_near(lines, others, distance_m):
    """The share of the length of `lines` that lies within a distance of `others`."""
    points = shapely.points(shapely.get_coordinates(shapely.segmentize(lines.geometry.to_numpy(), 0.002)))
    near, _ = shapely.STRtree(others.geometry.to_numpy()).query(points, "dwithin", distance_m)
    return len(np.unique(near)) / len(points)


def test_the_samples_true_cracks_are_found(sample_survey):
    survey = crackgis.open_survey(sample_survey)
    truth = gpd.read_file(SAMPLES / "true_cracks_2025.geojson").to_crs(survey.branches.crs)

    assert share_near(survey.branches, truth, 0.012) > 0.85
    assert share_near(truth, survey.branches, 0.012) > 0.85
    assert survey.cracks["length_m"].sum() == pytest.approx(truth.length.sum(), rel=0.12)
    assert (survey.run.date.year, survey.run.model, survey.run.source) == (2025, "fast", "road_2025.tif")


@pytest.mark.parametrize("device", ["onnx-cpu", "torch-cpu", "cuda"])
def test_each_runtime_agrees_with_the_default(device, cli, tmp_path):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    cli("process", SAMPLE, "--out", tmp_path / "cpu.gpkg", "--device", "cpu")
    cli("process", SAMPLE, "--out", tmp_path / "other.gpkg", "--device", device, "--workers", 3)
    default, other = (crackgis.open_survey(tmp_path / name) for name in ("cpu.gpkg", "other.gpkg"))

    assert default.run.settings["runtime"] != other.run.settings["runtime"]
    precision, recall = (
        share_near(a.branches, b.branches, 0.012) for a, b in ((default, other), (other, default))
    )
    assert 2 * precision * recall / (precision + recall) >= 0.98
    assert other.summary().length_m == pytest.approx(default.summary().length_m, rel=0.01)


def test_maps_aoi_date_and_json(sample_survey, cli, tmp_path):
    whole = crackgis.open_survey(sample_survey)
    area = whole.cracks.geometry[0].centroid.buffer(1.0)
    gpd.GeoSeries([area], crs=whole.cracks.crs).to_crs(4326).to_file(tmp_path / "aoi.geojson")

    summary = cli.json(
        "process", SAMPLE, "-o", tmp_path / "part.gpkg", "--aoi", tmp_path / "aoi.geojson",
        "--maps", tmp_path / "maps.tif", "--date", "2021-02-03",
    )  # fmt: skip

    assert summary["observed_m2"] == pytest.approx(
        area.intersection(whole.footprint.geometry[0]).area, rel=0.01
    )
    assert summary["length_m"] == pytest.approx(whole.branches.clip(area).length.sum(), rel=0.04)
    part = crackgis.open_survey(tmp_path / "part.gpkg")
    assert part.run.date == datetime.date(2021, 2, 3)
    with rasterio.open(tmp_path / "maps.tif") as maps:
        assert maps.descriptions == ("mask", "skeleton", "uncertainty")
        assert (maps.dataset_mask() > 0).sum() * maps.res[0] ** 2 == pytest.approx(
            summary["observed_m2"], rel=0.01
        )
        on_cracks = part.branches.interpolate(0.5, normalized=True).get_coordinates().to_numpy()
        assert np.median([skeleton for _, skeleton, _ in maps.sample(on_cracks)]) > 128
    assert sorted(path.name for path in tmp_path.iterdir()) == ["aoi.geojson", "maps.tif", "part.gpkg"]
    from_maps = crackgis.vectorize(tmp_path / "maps.tif", tmp_path / "again.gpkg")
    assert from_maps.summary().length_m == pytest.approx(summary["length_m"], rel=0.05)


def test_numpy_values_are_good_options(sample_survey, tmp_path):
    bounds = crackgis.open_survey(sample_survey).cracks[:1].total_bounds
    survey = crackgis.process(SAMPLE, tmp_path / "out.gpkg", bounds=bounds, bidx=np.int64(2), progress=None)
    assert (survey.run.settings["bounds"], survey.run.settings["bidx"]) == (bounds.tolist(), [2])
    assert survey.footprint.total_bounds == pytest.approx(bounds, abs=0.01)


def test_a_sliver_of_imagery_is_no_crack(tmp_path):
    with rasterio.open(SAMPLE) as raster:
        sliver = np.dstack(raster.read(window=((1000, 1008), (1200, 1800))))
    assert crackgis.process(write_raster(tmp_path / "sliver.tif", sliver), tmp_path / "out.gpkg").cracks.empty


def test_progress_is_reported_as_json_lines(cli, tmp_path):
    done = cli.run("process", SAMPLE, "-o", tmp_path / "out.gpkg", "--progress-json")
    stages = [json.loads(line)["stage"] for line in done.stderr.splitlines()]
    assert list(dict.fromkeys(stages)) == ["Finding cracks", "Building the graph"]
    assert "Cracks" in done.stdout


def test_info_on_a_raster(cli):
    described = cli.json("info", SAMPLE)
    assert described["gsd_mm"] == pytest.approx(3, rel=0.01)
    assert described["suits"] is True
    assert described["date"].startswith("2025")


def test_coarse_imagery_says_what_it_cannot_show(cli, tmp_path):
    pavement = np.random.default_rng(0).normal(130, 6, (200, 200, 3)).astype(np.uint8)
    coarse = write_raster(tmp_path / "coarse.tif", pavement, gsd_m=0.02)
    assert "cannot show cracks under about 10 mm" in cli("process", coarse, "-o", tmp_path / "out.gpkg")


def test_help_imports_nothing_heavy():
    script = (
        "import sys, crackgis.cli; print([m for m in ('numpy', 'rasterio', 'torch') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_an_unknown_option_in_python_is_an_error(tmp_path):
    with pytest.raises(TypeError, match="overwite"):
        crackgis.process(SAMPLE, tmp_path / "out.gpkg", overwite=True)
