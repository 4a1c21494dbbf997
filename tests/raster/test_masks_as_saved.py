"""One drawn crack network, as other tools save it, gives one survey or a refusal that names the fix."""

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import crackgis
from crackgis.raster import open_mask
from tests.raster.rasters import TILED, pavement, read_whole, write
from tests.scenes import drawn, ray

CRACKS = drawn(
    [ray((30, 60), 10, 0, 330), ray((200, 30), 100, 0, 240), ray((250, 250), 0, 0, 100)], (300, 420), 4
)
BLURRED = cv2.GaussianBlur(CRACKS.astype("f4"), None, 1.0)
SOFT = (
    np.where(CRACKS, 0.55 + 0.45 * BLURRED, 0.02 + 0.7 * BLURRED)
    .clip(0, np.where(CRACKS, 1, 0.45))
    .astype("f4")
)
LOGITS = np.log(SOFT / (1.001 - SOFT))
COLLAR = np.arange(420) >= 380
CLEAR = {"photometric": "rgb", "alpha": "yes"}


def whole(values, dtype="u1"):
    return np.rint(values).astype(dtype)


def with_collar(values, fill):
    return np.where(COLLAR, fill, values).astype(values.dtype)


# The pixels, the file's profile, and the options without which it is refused.
SAVED = {
    "two classes": (np.dstack([1 - SOFT, SOFT]), {}, {}),
    "two classes, crack first": (np.dstack([SOFT, 1 - SOFT]), {}, {}),
    "one-hot": (np.dstack([1 - CRACKS, CRACKS]), {}, {}),
    "two classes in bytes": (whole(np.dstack([1 - SOFT, SOFT]) * 255), {}, {}),
    "three classes": (np.dstack([(1 - SOFT) * 0.9, (1 - SOFT) * 0.1, SOFT]), {}, {"bidx": 3}),
    "an empty first band": (np.dstack([SOFT * 0, SOFT]), {}, {"bidx": 2}),
    "nodata 255": (CRACKS * 255, {"nodata": 255}, {}),
    "nodata 1": (CRACKS, TILED | {"nodata": 1}, {}),
    "nodata as background": (whole(np.where(CRACKS, 1, 255)), {"nodata": 255}, {}),
    "NaN as background": (np.where(CRACKS, 1, np.nan), {}, {}),
    "black on nodata": (255 - CRACKS * 255, {"nodata": 255}, {}),
    "red on clear": (CRACKS[..., None] * np.uint8([255, 0, 0, 255]), CLEAR, {}),
    "black on clear": (CRACKS[..., None] * np.uint8([0, 0, 0, 255]), CLEAR, {}),
    "out of 255": (whole(SOFT * 255), {}, {}),
    "out of 255 with nodata 255": (
        whole((SOFT * 270).clip(0, 255) - 10 * (SOFT > 0.3) * (1 - CRACKS)),
        {"nodata": 255},
        {},
    ),
    "per cent": (whole(SOFT * 100), {}, {}),
    "out of 65535": (whole(SOFT * 65535, "u2"), TILED, {}),
    "floats to 255": (SOFT * 255, {}, {}),
    "floats of 0 and 255": (CRACKS * np.float32(255), {}, {}),
    "logits": (LOGITS, {}, {"threshold": 0}),
    "classes 1 and 2": (CRACKS + 1, {}, {"threshold": 2}),
    "minus and plus one": (CRACKS.astype("i2") * 2 - 1, {}, {"threshold": 0}),
    "black on white": (255 - CRACKS * 255, {}, {"invert": True}),
    "red on white": (255 - CRACKS[..., None] * np.uint8([0, 255, 255]), {}, {"invert": True}),
    "probability of background": (1 - SOFT, {}, {"invert": True}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_mask_gives_its_cracks(tmp_path, name):
    pixels, profile, options = SAVED[name]
    path = write(tmp_path / "mask.tif", pixels, **profile)
    for option in options:
        with pytest.raises(crackgis.CrackgisError, match=f"--{option}"):
            open_mask(path)
    found = read_whole(open_mask(path, **options))
    assert np.array_equal(found.pixels >= 128, CRACKS)
    assert found.valid.all()


@pytest.mark.parametrize(
    "pixels",
    [
        with_collar(CRACKS, 255),
        with_collar(CRACKS.astype("i2"), -1),
        with_collar(CRACKS, 127),
        with_collar(whole(SOFT * 100), 255),
        with_collar(whole(SOFT * 10_000, "u2"), 65_535),
        with_collar(SOFT, 255),
        with_collar(SOFT, -9999),
        with_collar(SOFT, -3.4e38),
    ],
)
def test_an_undeclared_fill_is_neither_crack_nor_sound(tmp_path, pixels):
    found = read_whole(open_mask(write(tmp_path / "mask.tif", pixels)))
    assert np.array_equal(found.pixels >= 128, CRACKS)
    assert (found.valid == ~COLLAR).all()


def test_nodata_that_is_only_a_collar_stays_unobserved(tmp_path):
    found = read_whole(open_mask(write(tmp_path / "mask.tif", with_collar(CRACKS * 0, 255), nodata=255)))
    assert not found.pixels.any() and (found.valid == ~COLLAR).all()


def test_a_band_is_known_by_its_name(tmp_path):
    path = write(tmp_path / "mask.tif", np.dstack([1 - SOFT, SOFT * 0, SOFT]))
    with rasterio.open(path, "r+") as raster:
        raster.descriptions = ("background", "pothole", "Crack")
    assert np.array_equal(read_whole(open_mask(path)).pixels >= 128, CRACKS)


@pytest.mark.parametrize(
    ("pixels", "profile", "options", "cause"),
    [
        (with_collar(CRACKS * 255, 255), {"nodata": 255}, {}, "both for cracks and for nodata"),
        (pavement()[..., 1], {}, {}, "not a crack mask"),
        (pavement() / np.float32(255), {}, {}, "crackgis process"),
        ((pavement() / np.float32(255)) ** 2.2 / 5, {}, {}, "crackgis process"),
        (whole(np.random.default_rng(0).random((300, 420))), {}, {}, "not a crack mask"),
        (np.pad(CRACKS, ((0, 80), (0, 0)), constant_values=1), {}, {}, "broad strip along its edge"),
        (CRACKS, {"compress": "jpeg"}, {}, "JPEG has blurred"),
        (CRACKS, {}, {"invert": True}, "leave out --invert"),
        (CRACKS, {}, {"bidx": 2}, "1 band"),
        (CRACKS, {}, {"threshold": np.nan}, "not a number"),
        (whole(SOFT * 80), {}, {}, "out of 100 or of 255"),
        (whole(np.abs(np.indices((300, 420))[0] - 150) < 50), {"gsd_m": 0.02}, {}, "1200 mm across"),
    ],
)
def test_what_cannot_be_cracks_is_not_traced(tmp_path, pixels, profile, options, cause):
    with pytest.raises(crackgis.CrackgisError, match=cause):
        crackgis.vectorize(write(tmp_path / "mask.tif", pixels, **profile), tmp_path / "out.gpkg", **options)
    assert not (tmp_path / "out.gpkg").exists()


@given(st.integers(20, 250), st.booleans())
def test_the_threshold_is_the_least_value_that_is_crack(tmp_path_factory, threshold, invert):
    values = 255 - whole(SOFT * 255) if invert else whole(SOFT * 255)
    threshold = 255 - threshold if invert else threshold
    path = write(tmp_path_factory.mktemp("threshold") / "mask.tif", values)
    found = read_whole(open_mask(path, threshold=threshold, invert=invert))
    assert np.array_equal(found.pixels >= 128, (values >= threshold) ^ invert)


def test_the_command_takes_the_options(cli, tmp_path):
    plain = crackgis.vectorize(write(tmp_path / "plain.tif", CRACKS), tmp_path / "plain.gpkg")
    path = write(tmp_path / "odd.tif", np.dstack([SOFT * 0, 7 - 4 * CRACKS.astype("f4")]))
    cli("vectorize", path, "-o", tmp_path / "odd.gpkg", "--bidx", 2, "--threshold", 5, "--invert")
    assert crackgis.open_survey(tmp_path / "odd.gpkg").branches["length_m"].sum() == approx(
        plain.branches["length_m"].sum()
    )
    assert plain.branches["length_m"].sum() == approx(670 * 0.003, rel=0.02)


@pytest.mark.parametrize(
    ("command", "clean", "name", "tolerance"),
    [
        ("vectorize", "mask", "mask_two_classes", 0.05),
        ("vectorize", "mask", "mask_nodata_255", 0.01),
        ("process", "clean", "reflectance", 0.05),
        ("process", "clean", "collar_65535", 0.01),
    ],
)
def test_real_files(shared, tmp_path, command, clean, name, tolerance):
    expected, found = (
        getattr(crackgis, command)(shared / "cases" / f"{each}.tif", tmp_path / f"{each}.gpkg")
        for each in (clean, name)
    )
    assert found.branches["length_m"].sum() == approx(expected.branches["length_m"].sum(), rel=tolerance)
    assert found.footprint["area_m2"].sum() == approx(expected.footprint["area_m2"].sum(), rel=0.01)
