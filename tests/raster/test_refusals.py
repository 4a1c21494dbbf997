"""Each bad input gets one line that names its cause, and nothing else reaches stderr."""

import re

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from affine import Affine

from crackgis import CrackgisError
from crackgis.raster import open_imagery, open_mask, reader
from tests.raster.rasters import JPEG, TILED, pavement, read_whole, write, write_photo
from tests.scenes import CRS, grid

SCENE = pavement()
SLOPE = np.add.outer(np.arange(300), np.arange(420)) / 2000


@pytest.fixture
def refusal(capfd, recwarn):
    def message(paths, opener=open_imagery, **options):
        with pytest.raises(CrackgisError) as caught:
            read_whole(opener(paths, **options))
        assert capfd.readouterr().err == ""
        assert not [
            warning for warning in recwarn if not issubclass(warning.category, PendingDeprecationWarning)
        ]
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return message


def test_a_path_that_is_not_a_raster(tmp_path, refusal):
    (tmp_path / "notes.tif").write_text("not an image")
    (tmp_path / "empty.tif").touch()
    assert "gone.tif does not exist" in refusal(tmp_path / "gone.tif")
    assert "notes.tif is not in a raster format" in refusal(tmp_path / "notes.tif")
    assert "empty.tif is empty" in refusal(tmp_path / "empty.tif")
    assert f"{tmp_path} cannot be read" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "profile"),
    [
        ("a.tif", {}),
        ("a.tif", JPEG),
        ("a.tif", JPEG | {"mask": np.ones((300, 420), bool)}),
        ("a.tif", {"driver": "COG"}),
        ("a.png", {"driver": "PNG"}),
        ("a.jpg", {"driver": "JPEG"}),
        ("a.jp2", {"driver": "JP2OpenJPEG"}),
    ],
)
def test_a_truncated_file(tmp_path, refusal, name, profile):
    path = write(tmp_path / name, SCENE, **profile)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    message = refusal(path)
    assert str(path) in message and "corrupt" in message


@pytest.mark.parametrize("profile", [JPEG, TILED | {"compress": "deflate"}, TILED | {"compress": "jpeg"}])
def test_damage_in_the_middle_of_a_file(tmp_path, refusal, profile):
    path = write(tmp_path / "a.tif", SCENE, **profile)
    with rasterio.open(path) as raster:
        offset = int(raster.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 1))
    with path.open("r+b") as file:
        file.seek(offset + 300)
        file.write(b"\xff\xd9" * 200)
    assert "a.tif is truncated or corrupt" in refusal(path)


def test_missing_or_contradicted_georeferencing_names_the_option(tmp_path, refusal):
    assert "--gsd" in refusal(write_photo(tmp_path / "photo.jpg", SCENE))
    assert "--gsd" in refusal(tmp_path / "photo.jpg", gsd_mm=-3)
    assert "--crs" in refusal(write_photo(tmp_path / "world.png", SCENE, grid()))
    assert "--crs" in refusal(tmp_path / "world.png", crs="EPSG:0")
    assert "--crs" in refusal(tmp_path / "world.png", crs="EPSG:4326")
    assert "leave out --gsd" in refusal(write(tmp_path / "a.tif", SCENE), gsd_mm=5)
    assert "gdalwarp" in refusal([tmp_path / "a.tif", write(tmp_path / "b.tif", SCENE, crs="EPSG:32634")])


def test_pixels_too_coarse(tmp_path, refusal):
    assert "100 mm, too coarse" in refusal(write(tmp_path / "a.tif", SCENE, gsd_m=0.1))
    assert open_imagery(write(tmp_path / "b.tif", SCENE, gsd_m=0.03)).gsd_mm == pytest.approx(30, rel=1e-3)


@pytest.mark.parametrize(
    "heights",
    [
        (SLOPE + 112).astype("f4"),
        (SLOPE - 3).astype("f4"),
        SLOPE,
        (SLOPE * 1000 + 20_000).astype("u2"),
        np.full((99, 99), 250, "i2"),
    ],
    ids=["metres", "below the sea", "under a metre", "millimetres", "level"],
)
def test_an_elevation_model(tmp_path, refusal, heights):
    assert "elevation model" in refusal(write(tmp_path / "dsm.tif", heights))


def test_what_is_not_a_mask(tmp_path, refusal):
    assert "elevation model" in refusal(write(tmp_path / "dsm.tif", SLOPE + 112), open_mask)
    assert "not a crack mask" in refusal(write(tmp_path / "ortho.tif", SCENE), open_mask)


@pytest.mark.parametrize("profile", [TILED | {"sparse_ok": True}, JPEG])
def test_nothing_but_nodata(tmp_path, refusal, profile):
    assert "nothing but nodata" in refusal(write(tmp_path / "a.tif", SCENE * 0, nodata=0, **profile))


def test_an_area_that_misses(tmp_path, refusal):
    path = write(tmp_path / "a.tif", SCENE)
    geopandas.GeoSeries([shapely.box(15, 44, 15.1, 44.1)], crs=4326).to_file(tmp_path / "aoi.geojson")
    assert "aoi.geojson misses" in refusal(path, aoi=tmp_path / "aoi.geojson")
    assert all(words in refusal(path, bounds=(0, 0, 1, 1)) for words in ("misses", "--bounds"))
    assert "--bounds is not a rectangle" in refusal(path, bounds=(1, 1, 0, 0))


def virtual(path, side, member=None):
    link = f'<SimpleSource><SourceFilename relativeToVRT="1">{member}</SourceFilename></SimpleSource>'
    path.write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{', '.join(map(str, grid().to_gdal()))}</GeoTransform>"
        f'<VRTRasterBand dataType="Byte" band="1">{link if member else ""}</VRTRasterBand></VRTDataset>'
    )
    return path


def test_a_small_file_that_declares_an_absurd_size(tmp_path, refusal):
    assert "2,000,000,000 x 2,000,000,000 pixels" in refusal(virtual(tmp_path / "a.vrt", 2_000_000_000))
    assert "nothing but nodata" in refusal(virtual(tmp_path / "b.vrt", 600_000))


def test_a_vrt_may_draw_only_on_local_files(tmp_path, refusal):
    for member in ["moved.tif", "/vsimem/a.tif"]:
        inner = virtual(tmp_path / "inner.vrt", 99, member)
        assert f"{member}, which is not a local file" in refusal(virtual(tmp_path / "a.vrt", 99, inner.name))


def test_a_vrt_that_draws_on_itself(tmp_path, refusal):
    virtual(tmp_path / "b.vrt", 99, "a.vrt")
    assert "a.vrt" in refusal(virtual(tmp_path / "a.vrt", 99, "b.vrt"))


def test_a_wide_stream_cut_short_is_not_taken_for_a_full_disk(tmp_path, refusal):
    path = write_photo(tmp_path / "a.png", np.tile(SCENE[:260, :, 1], (1, 50)), grid())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            reader, "_SMALL_STREAM_PIXELS", 0
        )  # as for a large one, whose end is not looked at first
        assert "a.png is truncated" in refusal(path, crs=CRS)


@pytest.mark.parametrize(("name", "driver"), [("a.nc", "netCDF"), ("a.ntf", "NITF"), ("a.tif", "PCIDSK")])
def test_a_sound_raster_in_another_format_is_not_called_corrupt(tmp_path, refusal, name, driver):
    message = refusal(write(tmp_path / name, SCENE, driver=driver))
    assert "not in a raster format that crackgis reads" in message and "corrupt" not in message


def test_nor_is_an_unknown_compression(tmp_path, refusal):
    with tifffile.TiffFile(write(tmp_path / "a.tif", SCENE), mode="r+") as file:
        file.pages.first.tags["Compression"].overwrite(34712)  # JPEG 2000, which GDAL has no TIFF codec for
    assert "uses a compression" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(1, 0, 10, 0, -1, 60)),
        ("EPSG:4326", Affine(0.003, 0, 10, 0, -0.003, 90)),
        ("EPSG:4326", Affine(1e-8, 0, 10, 0, -1e-8, 90)),
        (CRS, Affine(1e5, 0, 0, 0, -1e5, 5e6)),
        (CRS, Affine(0.003, 0, 1e30, 0, -0.003, 1e30)),
        (CRS, Affine(1e200, 0, 0, 0, -1e200, 0)),
    ],
)
def test_coordinates_that_do_not_suit_their_crs(tmp_path, refusal, crs, transform):
    message = refusal(write(tmp_path / "a.tif", SCENE[:40, :40], crs=crs, transform=transform))
    assert "--crs" in message and not re.search(r"\b(nan|inf)\b", message)
