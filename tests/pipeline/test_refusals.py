"""Each mistake gets one line that names it, and nothing is lost."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pytest
import rasterio.shutil
from PIL import Image

import crackgis
from tests.models.fixtures import cracked_photo
from tests.scenes import SAMPLES, drawn, ray, write_raster

PAVEMENT = np.random.default_rng(0).normal(130, 6, (200, 200, 3)).astype(np.uint8)


@pytest.fixture
def mask(tmp_path):
    return write_raster(tmp_path / "mask.tif", drawn([ray((20, 50), 0, 0, 100)], (100, 200)))


def truncated(path):
    path.write_bytes((SAMPLES / "road_2025.tif").read_bytes()[:400_000])


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "ortho.tif"),
        (lambda path: path.write_text("not an image"), "ortho.tif"),
        (truncated, "ortho.tif"),
        (lambda path: write_raster(path, PAVEMENT, crs=None, transform=None), "--gsd"),
        (lambda path: write_raster(path, PAVEMENT, gsd_m=0.1), "30 mm"),
        (lambda path: write_raster(path, PAVEMENT * 0, nodata=0), "nodata"),
    ],
    ids=["missing", "corrupt", "truncated", "ungeoreferenced", "coarse", "nodata"],
)
def test_bad_input(cli, tmp_path, make, cause):
    make(tmp_path / "ortho.tif")
    (tmp_path / "out.gpkg").write_text("last year's")

    assert cause in cli.error("process", tmp_path / "ortho.tif", "-o", tmp_path / "out.gpkg", "--overwrite")
    assert (tmp_path / "out.gpkg").read_text() == "last year's"
    assert {path.name for path in tmp_path.iterdir()} <= {"ortho.tif", "out.gpkg"}


def test_an_existing_output_needs_overwrite(cli, mask, tmp_path):
    out = tmp_path / "裂缝 é.result"
    out.write_text("last year's")
    assert "--overwrite" in cli.error("vectorize", mask, "-o", out)
    assert out.read_text() == "last year's"
    done = cli.run("vectorize", mask, "-o", out, "--overwrite", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(crackgis.open_survey(out).cracks) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"out": "mask.tif"}, "also an input"),
        ({"out": "nowhere/out.gpkg"}, "does not exist"),
        ({"out": "new!mask.tif"}, "! or ;"),
        ({"out": "mask.tif;2"}, "! or ;"),
        ({"out": "out.zip"}, "End its name"),
        ({"out": "."}, "not a file"),
        ({"date": "03/04/2025"}, "YYYY-MM-DD"),
        ({"workers": 0}, "--workers"),
    ],
)
def test_bad_options(mask, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(crackgis.CrackgisError, match=cause):
        crackgis.vectorize(mask, **{"out": "out.gpkg", "overwrite": True} | options)


def test_a_usage_error_is_one_line(cli, mask):
    assert "Missing option '-o'" in cli.error("vectorize", mask)


def test_a_link_is_written_through(mask, tmp_path):
    (tmp_path / "2025.gpkg").write_text("last year's")
    (tmp_path / "latest.gpkg").symlink_to("2025.gpkg")
    crackgis.vectorize(mask, tmp_path / "latest.gpkg", overwrite=True)
    assert (tmp_path / "latest.gpkg").is_symlink()
    assert len(crackgis.open_survey(tmp_path / "2025.gpkg").cracks) == 1


def test_a_file_behind_a_vrt_is_an_input_too(mask, tmp_path):
    rasterio.shutil.copy(mask, tmp_path / "mask.vrt", driver="VRT")
    with pytest.raises(crackgis.CrackgisError, match="also an input"):
        crackgis.vectorize(tmp_path / "mask.vrt", mask, overwrite=True)


def test_review_decisions_survive_overwrite(sample_survey, mask, tmp_path):
    out = shutil.copy(sample_survey, tmp_path / "reviewed.gpkg")
    pyogrio.write_dataframe(crackgis.open_survey(out).review.assign(status="rejected"), out, layer="review")
    before = out.read_bytes()
    with pytest.raises(crackgis.CrackgisError, match="decisions"):
        crackgis.vectorize(mask, out, overwrite=True)
    assert out.read_bytes() == before


def test_a_file_held_open_as_qgis_holds_it_is_not_replaced(cli, sample_survey, mask, tmp_path):
    out = shutil.copy(sample_survey, tmp_path / "open.gpkg")
    with closing(sqlite3.connect(out)) as viewer:
        viewer.execute("PRAGMA journal_mode = WAL")
        viewer.execute("SELECT count(*) FROM cracks").fetchall()
        assert "QGIS" in cli.error("vectorize", mask, "-o", out, "--overwrite")


def test_a_stale_log_is_not_left_beside_a_new_file(mask, tmp_path):
    (tmp_path / "out.gpkg-wal").write_bytes(b"stale" * 1000)
    crackgis.vectorize(mask, tmp_path / "out.gpkg")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mask.tif", "out.gpkg"]


@pytest.mark.parametrize("count", [1, 2])
def test_raw_photographs_are_sent_to_the_page_on_stitching(cli, tmp_path, count):
    photos = [tmp_path / f"DJI_000{number}.JPG" for number in range(count)]
    for seed, path in enumerate(photos):
        Image.fromarray(cracked_photo(seed)[0]).save(path, "JPEG")
    assert "docs/flying.md" in cli.error("process", *photos, "-o", tmp_path / "cracks.gpkg")
