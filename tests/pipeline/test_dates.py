"""Which day a mosaic was flown."""

import datetime

import pytest
from affine import Affine

import crackgis
from tests.raster.rasters import write
from tests.scenes import CRS, drawn, grid, ray

MASK = drawn([ray((10, 50), 0, 0, 80)], (100, 100))


def flights(folder, *tags):
    return [
        write(
            folder / f"{number}.tif", MASK, transform=grid() @ Affine.translation(100 * number, 0), tags=each
        )
        for number, each in enumerate({"FLIGHT_DATE": tag} if isinstance(tag, str) else tag for tag in tags)
    ]


def test_files_flown_weeks_apart_need_a_date(cli, tmp_path):
    files, out = flights(tmp_path, "2025-03-04", {}, "2025-03-20"), tmp_path / "out.gpkg"
    message = cli.error("vectorize", *files, "-o", out)
    assert all(word in message for word in ("2025-03-04", "2025-03-20", "2.tif", "--date"))
    assert not out.exists()
    assert crackgis.vectorize(files, out, date="2025-03-10").run.date == datetime.date(2025, 3, 10)


def test_a_vrt_does_not_hide_them(tmp_path):
    links = "".join(
        f"<SimpleSource><SourceFilename>{file}</SourceFilename></SimpleSource>"
        for file in flights(tmp_path, "2025-03-04", "2025-08-01")
    )
    (tmp_path / "all.vrt").write_text(
        f'<VRTDataset rasterXSize="100" rasterYSize="100"><SRS>{CRS}</SRS>'
        f"<GeoTransform>{', '.join(map(str, grid().to_gdal()))}</GeoTransform>"
        f'<VRTRasterBand dataType="Byte" band="1">{links}</VRTRasterBand></VRTDataset>',
        "utf-8",
    )
    with pytest.raises(crackgis.CrackgisError, match="too far apart"):
        crackgis.process(tmp_path / "all.vrt", tmp_path / "out.gpkg")


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        (["2025-03-06", "2025-03-04"], datetime.date(2025, 3, 4)),
        (["0026-05-14"], None),
        (["2162-05-14", "2025-03-04"], datetime.date(2025, 3, 4)),
        ([{"ACQUISITION_DATE": "1970-01-01", "FLIGHT_DATE": "2025-03-04"}], datetime.date(2025, 3, 4)),
    ],
)
def test_the_earliest_plausible_tag_dates_the_survey(tmp_path, tags, date):
    assert crackgis.vectorize(flights(tmp_path, *tags), tmp_path / "out.gpkg").run.date == date
