"""Against a real server."""

import shutil
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from pytest import approx

import crackgis
from crackgis import CrackgisError
from crackgis.exporting.address import is_address, parse_address
from tests.exporting.postgres import PASSWORD
from tests.reporting.results import NAMES, total, write_sections


def dump(database):
    tables = database.query("SELECT tablename FROM pg_tables WHERE schemaname = 'crackgis'")
    return {name: sorted(database.query(f"SELECT row::text FROM crackgis.{name} row")) for (name,) in tables}


def test_a_survey_and_a_trend_load_with_their_totals(cli, database, road_survey, road_trend):
    for source, layer, table in (
        (road_survey, "branches", "branches"),
        (road_trend, "changes", "trend_changes"),
    ):
        for _ in range(2):
            done = cli.run("export", source, "--out", database.url(), "--json", "--verbose")
            assert done.returncode == 0, done.stderr
            assert PASSWORD not in done.stdout + done.stderr
        ((count, length, drawn),) = database.query(
            f"SELECT count(*), sum(length_m), sum(ST_Length(geom::geography)) FROM crackgis.{table}"
        )
        assert (count, length) == (total(source, layer, 1), approx(total(source, layer, "length_m")))
        assert drawn == approx(length, rel=0.002)
    assert str(road_survey.parent) not in str(dump(database))


def test_surveys_lie_side_by_side_and_reload_after_an_update(database, drawn_survey, empty_survey, tmp_path):
    assert drawn_survey.name == empty_survey.name
    crackgis.export(empty_survey, database.url())
    crackgis.export(drawn_survey, database.url())
    ids = "SELECT section_id FROM crackgis.sections ORDER BY fid"
    assert [name for (name,) in database.query(ids)] == ["A", *NAMES]

    moved = shutil.copy(drawn_survey, tmp_path / "renamed.gpkg")
    crackgis.update(moved, date="2025-06-07", sections=write_sections(tmp_path / "new.gpkg", ["B"], 12))
    assert "in place of its earlier load" in crackgis.export(moved, database.url()).notes[0]
    assert database.query(ids) == [("A",), ("B",)]
    assert database.query("SELECT date FROM crackgis.survey ORDER BY fid") == [
        ("2025-03-04",),
        ("2025-06-07",),
    ]

    database.query("DELETE FROM crackgis.datasets WHERE file = 'renamed.gpkg'")
    assert database.query(ids) == [("A",)]


def test_a_failed_load_changes_nothing(database, drawn_survey, road_survey):
    crackgis.export(drawn_survey, database.url())
    database.query("ALTER TABLE crackgis.nodes ADD CHECK (degree < 0) NOT VALID")
    before = dump(database)
    for source in (drawn_survey, road_survey):
        with pytest.raises(CrackgisError, match=r"Nothing was loaded.*violates check"):
            crackgis.export(source, database.url())
    assert dump(database) == before


def test_the_users_own_tables_are_left_alone(database, drawn_survey):
    database.query("CREATE TABLE public.branches AS SELECT 'High Street' AS name")
    with pytest.raises(CrackgisError, match="is not crackgis's"):
        crackgis.export(drawn_survey, database.url(), schema="public")
    tables = database.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
    assert tables == [("branches",), ("spatial_ref_sys",)]
    assert database.query("SELECT * FROM public.branches") == [("High Street",)]


def test_a_schema_keeps_its_first_units_and_crs(database, drawn_survey, road_survey, site_survey):
    schema = 'Odd "%s"; --'
    crackgis.export(drawn_survey, database.url(), schema=schema, units="us", dst_crs="EPSG:25833")
    assert crackgis.export(road_survey, database.url(), schema=schema, units="us").crs == "EPSG:25833"
    for source, options, advice in [
        (road_survey, {}, "Pass --units us"),
        (road_survey, {"units": "us", "dst_crs": 4326}, "holds geometry in EPSG:25833"),
        (site_survey, {"units": "us"}, "local site grid"),
    ]:
        with pytest.raises(CrackgisError, match=advice):
            crackgis.export(source, database.url(), schema=schema, **options)
    crackgis.export(site_survey, database.url())
    srids = "SELECT f_table_schema::text, srid FROM geometry_columns WHERE f_table_name = 'branches'"
    assert dict(database.query(srids)) == {schema: 25833, "crackgis": 0}


def test_loads_at_the_same_time_do_not_double(database, drawn_survey):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(crackgis.export, [drawn_survey] * 3, [database.url()] * 3))
    assert database.value("SELECT count(*) FROM crackgis.branches") == 6


def test_a_user_needs_only_a_schema_to_write_in(database, drawn_survey):
    database.query(f"CREATE ROLE loader LOGIN PASSWORD '{PASSWORD}'; CREATE SCHEMA mine AUTHORIZATION loader")
    with pytest.raises(CrackgisError, match=r"permission denied.*--schema"):
        crackgis.export(drawn_survey, database.url("loader"))
    crackgis.export(drawn_survey, database.url("loader"), schema="mine", layer="cracks")
    assert database.value("SELECT count(*) FROM mine.cracks") == 6


def test_a_wrong_password_is_not_repeated(cli, database, drawn_survey):
    url = database.url(password="wr0ng-Zk9")
    assert "authentication failed" in (line := cli.error("export", drawn_survey, "--out", url, "--verbose"))
    with pytest.raises(CrackgisError) as raised:
        crackgis.export(drawn_survey, url)
    swapped = cli.error("export", url, "--out", "out.csv")
    assert "wr0ng" not in line + swapped + "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:hun@ter2@db.invalid/roads",
        "postgresql://me:hun/ter2@db.invalid/roads",
        "postgresql://me:hun?ter2@db.invalid/roads",
        "postgresql://me:hun%ter2@db.invalid/roads",
        "postgresql://me:hunter2/roads",
        "postgresql://db.invalid/roads?password=hun&ter2",
        "postgresql://db.invalid/roads&password=hunter2",
        "postgresql:/me:hunter2@db.invalid/roads.csv",
        "mysql://me:hunter2@db.invalid/roads.csv",
        "PG:dbname=roads password=hun ter2",
        "host=db.invalid;password=hunter2",
    ],
)
def test_a_malformed_address_is_refused_without_being_quoted(text):
    assert is_address(text)
    with pytest.raises(CrackgisError, match="not a PostgreSQL address") as raised:
        parse_address(text)
    shown = "".join(traceback.format_exception(raised.value))
    assert "hun" not in shown and "ter2" not in shown


@pytest.mark.parametrize(
    "text",
    [
        "postgres://me:hun%40ter2@db.invalid:5433/roads",
        "postgresql+psycopg2://me@db.invalid:5433/roads?password=hun%40ter2",
        "PG:host=db.invalid port=5433 user=me password=hun@ter2 dbname=roads",
    ],
)
def test_an_address_shows_without_its_password(text):
    address = parse_address(text)
    assert address.parameters["password"] == "hun@ter2"
    assert str(address) == "postgresql://me@db.invalid:5433/roads"
    assert "ter2" not in repr(address)


@pytest.mark.parametrize("text", ["C:/roads/out.csv", r"C:\roads\out.csv", "2025-05-14T10:00.csv", "pg.csv"])
def test_a_path_is_not_an_address(text):
    assert not is_address(text)
