"""Any depth, range, curve or photometric tag gives the same photograph."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import crackgis
from crackgis.raster import open_imagery
from tests.raster.rasters import TILED, difference, pavement, read_whole, write
from tests.scenes import SAMPLES

SCENE = pavement()
SHARES = SCENE / 255
# As if from a camera's raw file, with no trace of 8 bits.
SMOOTH = (SCENE + np.random.default_rng(0).uniform(-0.5, 0.5, SCENE.shape)) / 255
LINEAR = SMOOTH**2.2

SAME = {
    "signed bytes": ((SCENE.astype(int) - 128).astype("i1"), {}),
    "signed 16 bits": ((SCENE.astype(int) * 257 - 32768).astype("i2"), {}),
    "15 bits": (np.rint(SHARES * 32767).astype("i2"), {}),
    "11 bits": (np.rint(SHARES * 2047).astype("u2"), {}),
    "out of 10,000": (np.rint(SHARES * 10_000).astype("u2"), {}),
    "per cent": ((SHARES * 100).astype("f4"), {}),
    "32 bits": (SCENE.astype("u4") * 0x01010101, {}),
    "minus to plus one": ((SHARES * 2 - 1).astype("f4"), {}),
    "16 true bits": (np.rint(SMOOTH * 65535).astype("u2"), {}),
    "15 true bits": (np.rint(SMOOTH * 32767).astype("i2"), {}),
    "true per cent": ((SMOOTH * 100).astype("f4"), {}),
    "true floats": (SMOOTH.astype("f4"), {}),
    "16-bit CMYK": (np.dstack([255 - SCENE, 0 * SCENE[..., 0]]).astype("u2") * 257, {"photometric": "cmyk"}),
    "CMYK": (np.dstack([255 - SCENE, 0 * SCENE[..., 0]]), {"photometric": "cmyk"}),
}
# These say nothing of their exposure, so only the picture's proportions can come back.
EXPOSED = {
    "reflectance": (LINEAR * 0.2).astype("f4"),
    "linear light": LINEAR.astype("f4"),
    "linear from bytes": (SHARES**2.2 * 1.7).astype("f4"),
    "reflectance out of 10,000": np.rint(LINEAR * 3000).astype("u2"),
    "linear 16 bits": np.rint(LINEAR * 30_000).astype("u2"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_scene_comes_back(tmp_path, name):
    pixels, profile = SAME[name]
    found = read_whole(open_imagery(write(tmp_path / "a.tif", pixels, **profile)))
    assert difference(found.pixels, SCENE).max() <= 1 and found.valid.all()


@pytest.mark.parametrize(("dtype", "factor"), [("u2", 257), ("u2", 256), ("u2", 1), ("f4", 1 / 255)])
@pytest.mark.parametrize(
    "photograph",
    [SCENE // 2, SCENE // 4, SCENE[..., 1] // 3, np.rint(SCENE // 4 * 1.6).astype("u1")],
    ids=["dark", "few levels", "grey", "levels missing"],
)
def test_a_deep_copy_of_a_dark_photograph_is_that_photograph(tmp_path, photograph, dtype, factor):
    deep = write(tmp_path / "deep.tif", (photograph * float(factor)).astype(dtype))
    expected = read_whole(open_imagery(write(tmp_path / "bytes.tif", photograph)))
    assert np.array_equal(read_whole(open_imagery(deep)).pixels, expected.pixels)


@pytest.mark.parametrize("name", EXPOSED)
def test_linear_light_gets_its_curve(tmp_path, name):
    found = read_whole(open_imagery(write(tmp_path / "a.tif", EXPOSED[name])))
    assert np.median(found.pixels) == approx(117, abs=2)
    assert difference(found.pixels, SCENE * (np.median(found.pixels) / np.median(SCENE))).max() <= 2.5
    assert found.valid.all()


def test_an_option_settles_what_the_values_cannot(cli, tmp_path):
    dark = write(tmp_path / "dark.tif", np.rint(SMOOTH * 30_000).astype("u2"))
    assert "--no-linear" in cli.run("process", dark, "-o", tmp_path / "guessed.gpkg").stderr
    assert cli.run("process", dark, "-o", tmp_path / "told.gpkg", "--no-linear").stderr == ""
    cli("report", tmp_path / "told.gpkg", "--ortho", dark, "-o", tmp_path / "report.html")
    found = read_whole(open_imagery(dark, linear=False))
    assert difference(found.pixels, SCENE * (30_000 / 65_535)).max() <= 1

    reflectance = write(tmp_path / "bytes.tif", np.rint(LINEAR * 255).astype("u1"))
    found = read_whole(open_imagery(reflectance, linear=True))
    assert difference(found.pixels, SCENE * (117 / np.median(SCENE))).mean() <= 1


def test_a_declared_scale_and_offset_are_applied(tmp_path):
    path = write(tmp_path / "a.tif", np.rint(LINEAR * 3000 + 1000).astype("u2"))
    with rasterio.open(path, "r+") as raster:
        raster.scales, raster.offsets = [1e-4] * 3, [-0.1] * 3
    expected = read_whole(open_imagery(write(tmp_path / "b.tif", (LINEAR * 0.3).astype("f4")))).pixels
    assert difference(read_whole(open_imagery(path)).pixels, expected).max() <= 1


@pytest.mark.parametrize(
    "pixels", [SMOOTH * 4000 + 20_000, (SMOOTH - 0.5) / 0.2], ids=["pedestal", "z-scores"]
)
def test_a_range_without_a_black_is_stretched(tmp_path, pixels):
    found = read_whole(open_imagery(write(tmp_path / "a.tif", pixels.astype("f4")))).pixels
    assert np.quantile(found, [0.001, 0.999]) == approx([31, 224], abs=8)
    assert np.corrcoef(found.ravel(), SCENE.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535), ("i2", 255), ("f4", 1)])
def test_white_is_zero(tmp_path, dtype, white):
    ink = (255.0 - SCENE[..., 1]) * (white / 255)
    path = write(tmp_path / "a.tif", ink.astype(dtype), photometric="miniswhite")
    assert difference(read_whole(open_imagery(path)).pixels[..., 0], SCENE[..., 1]).max() <= 1


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.sampled_from(
        [
            ("u2", 1, 65535),
            ("u2", 16, 65535),
            ("i2", 1, -32768),
            ("i2", 4, 32767),
            ("f4", 1 / 255, -9999),
            ("f4", 1 / 255, 255),
            ("f4", 1, -3.4e38),
            ("f4", 1, np.inf),
            ("f8", 1, -1.7e308),
        ]
    ),
    st.integers(1, 200),
    st.booleans(),
)
def test_an_undeclared_fill_is_unobserved(tmp_path_factory, kind, margin, is_tiled):
    dtype, scale, fill = kind
    values = np.pad(SCENE * float(scale), ((0, margin), (0, margin), (0, 0)), constant_values=fill)
    values[100:140, 300:340] = fill
    path = write(
        tmp_path_factory.mktemp("fill") / "a.tif", values.astype(dtype), **(TILED if is_tiled else {})
    )
    found = read_whole(open_imagery(path), shape=values.shape)
    assert np.array_equal(found.valid, values[..., 0] != fill)
    assert np.array_equal(found.pixels[:95, :415], SCENE[:95, :415])


def test_reflectance_gives_the_photographs_cracks(cli, tmp_path):
    with rasterio.open(SAMPLES / "road_2025.tif") as raster:
        crop = np.moveaxis(raster.read(window=((600, 1300), (1000, 1900))), 0, -1)[..., :3]
    photograph = crackgis.process(write(tmp_path / "a.tif", crop), tmp_path / "a.gpkg").branches
    cli(
        "process",
        write(tmp_path / "b.tif", ((crop / 255) ** 2.2 / 5).astype("f4")),
        "-o",
        tmp_path / "b.gpkg",
    )
    linear = crackgis.open_survey(tmp_path / "b.gpkg").branches
    assert photograph["length_m"].sum() > 1
    assert linear["length_m"].sum() == approx(photograph["length_m"].sum(), rel=0.05)
    widths = [
        (each["width_mean_mm"] * each["length_m"]).sum() / each["length_m"].sum()
        for each in (linear, photograph)
    ]
    assert widths[0] == approx(widths[1], rel=0.05)
