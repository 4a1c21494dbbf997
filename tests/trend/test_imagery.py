"""Through the default model: the synthetic samples, altered copies of one, and real flights."""

import json
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio.windows import Window

import crackgis
from benchmarks.known_change import (
    REPEAT_ERRORS,
    SAMPLE_YEARS,
    lengths_by_status,
    painted_out,
    repeat_pair,
    sample_figures,
)
from crackgis.store.trend_schema import CHANGED, STATUS_COLOURS
from tests.scenes import SAMPLES, write_raster

# The north-west of the 2025 sample. The right half of its alligator cracking lies in `COVER`.
CROP = Window(200, 200, 2000, 1400)
COVER = np.s_[50:700, 800:1500]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    surveys = [
        crackgis.process(SAMPLES / f"road_{year}.tif", folder / f"{year}.gpkg") for year in SAMPLE_YEARS
    ]
    return surveys, crackgis.trend(surveys, folder / "trend.gpkg")


def test_the_samples_growth_repair_and_identities(samples):
    figures = sample_figures(*samples)
    assert figures["growth_m"] == pytest.approx(figures["true_growth_m"], rel=0.1)
    assert figures["gone_m"] == pytest.approx(figures["repaired_m"], rel=0.15)
    assert figures["kept_identity"] >= 0.95 * figures["followed"]


def test_the_samples_errors_are_recovered_and_two_cracks_widen(samples):
    trend = samples[1]
    corrections = trend.surveys[["shift_east_m", "shift_north_m", "rotation_deg"]].to_numpy()
    assert corrections == pytest.approx(
        np.array([[0, 0, 0], [-0.32, 0.21, -0.35], [0.24, -0.38, 0.45]]), abs=0.01
    )
    widening = trend.tracks.query("widening_mm_per_year > 2 and merged_into.isna() and length_m > 1")
    assert widening["widening_mm_per_year"].tolist() == pytest.approx([4.2, 4.2], abs=1.5)


def test_gdal_validates_a_trend_and_qgis_opens_it_styled(samples, qgis_python):
    path = samples[1].path
    assert not qgis_python(
        "-m", "osgeo_utils.samples.validate_gpkg", "-k", "--extra", "--warning-as-error", path
    )
    layers = json.loads(
        qgis_python(Path(__file__).parents[1] / "survey/qgis_styles.py", path, "changes", "tracks")
    )
    assert layers["changes"] == {
        "features": len(samples[1].changes),
        "colours": list(STATUS_COLOURS.values()),
    }
    assert len(layers["tracks"]["colours"]) == 2


def sound_pavement(pixels):
    """The same pavement without its cracks."""
    grain = np.random.default_rng(0).normal(1, 0.06, (*pixels.shape[:2], 1))
    return cv2.medianBlur(np.ascontiguousarray(pixels), 31) * grain


ALTERATIONS = {
    "grey vehicle": lambda pixels: np.broadcast_to(pixels.mean(axis=(0, 1)), pixels.shape),
    "red vehicle": lambda pixels: sound_pavement(pixels) * [1.3, 0.5, 0.5],
    "shadow": lambda pixels: sound_pavement(pixels) * [0.4, 0.5, 0.62],
    "black shadow": lambda pixels: sound_pavement(pixels) * 0.15,
    "glare": lambda pixels: sound_pavement(pixels) * 1.8,
    "blur": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 5),
    "repair": lambda pixels: sound_pavement(pixels) * 0.85,
}


def altered_trend(folder, alteration, year):
    with rasterio.open(SAMPLES / "road_2025.tif") as raster:
        pixels = np.moveaxis(raster.read(window=CROP), 0, -1).copy()
    clear = crackgis.process(write_raster(folder / "clear.tif", pixels), folder / "a.gpkg", date="2025-05-01")
    pixels[COVER] = ALTERATIONS[alteration](pixels[COVER]).clip(0, 255)
    altered = crackgis.process(
        write_raster(folder / "altered.tif", pixels), folder / "b.gpkg", date=f"{year}-05-01"
    )
    return lengths_by_status(crackgis.trend([clear, altered], folder / "trend.gpkg").changes)


@pytest.mark.parametrize("year", [2024, 2026])
@pytest.mark.parametrize("alteration", [name for name in ALTERATIONS if name != "repair"])
def test_cracks_that_a_flight_could_not_see_are_unconfirmed(tmp_path, alteration, year):
    found = altered_trend(tmp_path, alteration, year)
    assert found["unconfirmed"] > 8
    assert found[list(CHANGED)].sum() < 0.03 * found["unconfirmed"]


def test_cracks_under_a_repair_are_gone(tmp_path):
    found = altered_trend(tmp_path, "repair", 2026)
    assert found["gone"] > 8
    assert found["unconfirmed"] < found["gone"] / 4  # hairlines that the smoother repair could not have shown


def test_real_repeat_flights_show_next_to_no_change(shared, tmp_path):
    repeats = [path for name in REPEAT_ERRORS for path in shared.glob(f"surveys/*/{name}")]
    table = pd.DataFrame([repeat_pair(path, tmp_path, "fast", repeat_first=False) for path in repeats])
    overlap = table[[*CHANGED, "unchanged", "unconfirmed"]].sum().sum()
    assert table[list(CHANGED)].sum().sum() <= 0.03 * overlap
    assert table["unchanged"].sum() >= 0.6 * overlap
    assert table["shift_error_mm"].max() <= 20


def test_real_cracks_painted_out_come_back(shared, tmp_path):
    found = painted_out(shared / "surveys/road_72", tmp_path, "fast", textured=True)
    assert found["found_m"] >= 0.8 * found["removed_m"] > 0
