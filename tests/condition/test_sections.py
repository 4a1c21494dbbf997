import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from rasterio.features import rasterize
from rasterio.warp import calculate_default_transform

import crackgis
from crackgis.condition.quantities import section_quantities
from crackgis.geometry import AffineApproximation, LocalProjection
from crackgis.store.survey_schema import OUTSIDE
from crackgis.zones.layout import Layout
from tests.condition.drawing import lattice, line, placed, surveyed, write_features, write_mask
from tests.scenes import CRS, ORIGIN, write_raster

CRACK = {20: [line((0.5, 1), (5.5, 1))]}
HALVES = [shapely.box(0, 0, 2, 3), shapely.box(2, 0, 6, 3)]


def test_own_sections_keep_their_ids_and_an_unobserved_one_has_no_score(tmp_path, cli):
    shapes = [*HALVES, shapely.box(5.9, 3.1, 9, 9), shapely.box(0, 3, 5, 4), shapely.box(50, 0, 60, 3)]
    ids = ["=1+1", "007", "sliver", "<b>clean", "unflown"]
    sections = write_features(tmp_path / "own.gpkg", shapes, lanes=range(5), Section_ID=ids)
    mask, out = write_mask(tmp_path / "mask.tif", (6, 4), CRACK), tmp_path / "out.gpkg"
    summary = cli.json("vectorize", mask, "--out", out, "--sections", sections)

    table = crackgis.open_survey(out).sections
    assert table["section_id"].tolist() == ids
    assert table["length_m"].tolist() == approx([1.5, 3.5, 0, 0, 0], abs=0.02)
    assert table["observed_m2"].tolist() == approx([6, 12, 0.09, 5, 0], abs=0.01)
    assert table["crack_density_m_m2"].tolist() == approx(
        [0.25, 0.292, np.nan, 0, np.nan], abs=0.003, nan_ok=True
    )
    # 0.25 m/m² is 7.6 ft in 100 ft², between the curve's points at 4 and 10.
    assert table["pci_upper_bound"].tolist() == approx(
        [72.7, 70.9, np.nan, 100, np.nan], abs=0.3, nan_ok=True
    )
    assert summary["crack_density_m_m2"] == approx(5 / 23, rel=0.01)


def test_cracks_in_no_section_and_in_two_are_accounted_for(tmp_path):
    sections = write_features(tmp_path / "own.gpkg", [shapely.box(0, 0, 2, 3), shapely.box(1, 0, 3, 3)])
    survey = surveyed(tmp_path, (6, 3), CRACK, sections=sections)
    table = survey.sections.set_index("section_id")
    assert table["length_m"].to_dict() == approx({"1": 1.5, "2": 2, OUTSIDE: 2.5}, abs=0.02)
    assert np.isnan(table["pci_upper_bound"][OUTSIDE])
    assert "count 1.0 m of crack more than once" in survey.summary().as_text()


@pytest.mark.parametrize("suffix", ["shp", "geojson", "kml", "gpkg"])
def test_sections_and_roads_as_users_save_them(tmp_path, suffix):
    def saved(name, shapes, **fields):
        table = gpd.GeoDataFrame(fields, geometry=placed(np.array(shapes, object)), crs=CRS).to_crs(4326)
        table.set_geometry(table.force_3d(12)).to_file(tmp_path / f"{name}.{suffix}")
        return tmp_path / f"{name}.{suffix}"

    bow_tie = shapely.Polygon([(2, 0), (6, 2), (6, 0), (2, 2)])
    sections = saved(
        "sections é", [shapely.MultiPolygon(HALVES[:1]), bow_tie], fid=[7, 9], Name=["Ouest", "东"]
    )
    roads = saved("roads", [shapely.MultiLineString([[(0, 0), (0, 1)], [(0, 1), (0, 9)]])])
    table = surveyed(tmp_path, (6, 3), CRACK, sections=sections, roads=roads).sections
    assert table["section_id"].tolist() == ["Ouest", "东"]
    assert table["transverse_medium_m"].tolist() == approx([1.5, 3.5], abs=0.02)


@pytest.mark.parametrize(
    ("fields", "chosen", "expected"),
    [
        ({"surface": ["AC", "AC"], "area": [6.5, 12], "SEG_ID": [41.0, 42.0]}, None, ["41", "42"]),
        ({"name": ["Main", "Main"]}, None, ["Main", "Main (2)"]),
        ({"id": [None, None], "name": ["a", "b"]}, None, ["a", "b"]),
        ({"milepost": [12.1, 12.2]}, "milepost", ["12.1", "12.2"]),
        ({"area": [6.5, 12]}, None, ["1", "2"]),
        ({"name": [OUTSIDE, f"{OUTSIDE} (2)"]}, None, [f"{OUTSIDE} (2)", f"{OUTSIDE} (2) (2)"]),
        ({"id": [1, 2], "code": ["x", "y"]}, "CODE", ["x", "y"]),
    ],
)
def test_the_field_that_names_sections(tmp_path, fields, chosen, expected):
    options = {"sections": write_features(tmp_path / "own.gpkg", HALVES, **fields), "section_id": chosen}
    layout = Layout().with_options(options, CRS, placed(shapely.box(0, 0, 6, 3)))
    assert layout.sections["section_id"].tolist() == expected


def test_sample_units_carry_route_and_chainage(tmp_path):
    """The road starts 1 km before the imagery, and comes in two features."""
    parts = [line((20, 2), (50, 2)), line((-1000, 2), (20, 2))]
    roads = write_features(tmp_path / "roads.gpkg", parts, ROUTE=["A1", "A1"])
    survey = surveyed(tmp_path, (50, 11), {24: [line((1, 2), (49, 2))]}, 0.008, roads=roads, road_width=9)
    table = survey.sections
    assert table["section_id"].tolist()[-2:] == ["A1 1000-1025", "A1 1025-1050"]
    assert table["observed_m2"].tolist()[-2:] == approx([25 * 6.5] * 2, rel=0.01)
    assert table["longitudinal_medium_m"].tolist()[-2:] == approx([24, 24], rel=0.01)
    assert (len(table), set(table["route"])) == (2, {"A1"})


def test_sample_units_cover_bends_and_crossings_once(tmp_path):
    lines = [line((0, 0), (45, 0), (45, 90), (120, 150)), line((0, 50), (100, 60))]
    options = {"roads": write_features(tmp_path / "roads.gpkg", lines), "road_width": 5}
    everywhere = placed(shapely.box(-50, -50, 200, 200))
    layout = Layout().with_options(options, CRS, everywhere)
    units = layout.divide(everywhere, LocalProjection(CRS, ORIGIN), is_pavement=False)
    pavement = shapely.union_all(shapely.buffer(lines, 2.5, cap_style="flat")).area
    assert (units.area.sum(), units.union_all().area) == approx((pavement, pavement), rel=1e-3)
    assert units.area.between(135, 315).mean() > 0.8


def test_without_the_pavements_extent_there_is_no_density_or_score(tmp_path):
    roads = write_features(tmp_path / "roads.gpkg", [line((0, 1), (6, 1))])
    for options in ({}, {"roads": roads}):
        survey = surveyed(tmp_path, (6, 3), CRACK, **options)
        assert survey.sections[["crack_density_m_m2", "pci_upper_bound"]].isna().all(axis=None)
        assert "--road-width" in survey.summary().as_text()
    aoi = write_features(tmp_path / "aoi.gpkg", [shapely.box(0, 0, 6, 2)])
    summary = surveyed(tmp_path, (6, 3), CRACK, aoi=aoi).summary()
    assert (summary.crack_density_m_m2, summary.pci_upper_bound) == approx((5 / 12, 66.4), rel=0.01)


@pytest.mark.parametrize("options", [{"gsd_m": 0.015}, {"standard": "astm-d5340"}])
def test_coarse_pixels_and_other_standards_give_a_density_but_no_score(tmp_path, options):
    sections = write_features(tmp_path / "own.gpkg", HALVES)
    table = surveyed(tmp_path, (6, 3), CRACK, sections=sections, **options).sections
    assert table["crack_density_m_m2"].notna().all()
    assert table["pci_upper_bound"].isna().all()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=33 +units=us-ft"])
def test_quantities_are_ground_measures_in_any_crs(tmp_path, crs):
    lines = [*lattice(1, 1, 4, 3, 1), line((1, 4), (4, 5))]
    strokes = gpd.GeoSeries(placed(shapely.buffer(lines, 0.01)), crs=CRS).to_crs(crs)
    frame = placed(shapely.box(0, 0, 6, 6)).bounds
    transform, width, height = calculate_default_transform(CRS, crs, 1800, 1800, *frame)
    pixels = rasterize(strokes, (height, width), transform=transform, dtype="uint8")
    mask = write_raster(tmp_path / "mask.tif", pixels, crs=crs, transform=transform)
    roads = write_features(tmp_path / "roads.gpkg", [line((0, 3), (6, 3))])
    section = crackgis.vectorize(mask, tmp_path / "out.gpkg", roads=roads, road_width=5).sections.iloc[0]
    assert section[["observed_m2", "longitudinal_medium_m"]].tolist() == approx([30, 10**0.5], rel=0.01)
    assert section["block_medium_m2"] == approx(6, rel=0.05)


@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=2, max_size=4, unique=True),
        max_size=8,
    )
)
def test_lines_on_shared_edges_count_once(paths):
    lines = np.array(
        [shapely.LineString(path) for path in paths if shapely.LineString(path).is_simple], object
    )
    branches = gpd.GeoDataFrame(
        {"length_m": shapely.length(lines), "branch_id": 1, "distress": "linear", "severity": "low"},
        geometry=placed(lines),
        crs=CRS,
    )
    patterns = gpd.GeoDataFrame(columns=["distress", "severity", "area_m2", "geometry"], crs=CRS)
    squares = [shapely.box(x, y, x + 4, y + 4) for x in (-1, 3, 7) for y in (-1, 3, 7)]
    table = section_quantities(
        {"branches": branches, "patterns": patterns},
        placed(np.array(squares)),
        AffineApproximation(LocalProjection(CRS, ORIGIN)),
    )
    assert table["linear_low_m"].sum() == approx(branches["length_m"].sum(), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"roads": "near_area"}, "holds no lines"),
        ({"roads": "far_line"}, "comes near the imagery"),
        ({"sections": "far_area"}, "meets the imagery"),
        ({"sections": "near_area", "section_id": "code"}, "has no field code"),
        ({"road_width": 6}, "Pass --roads"),
        ({"roads": "near_line", "road_width": -1}, "whole width in metres"),
        ({"standard": "astm"}, "astm-d6433, ltpp"),
    ],
)
def test_a_bad_layout_is_refused_before_the_long_work(tmp_path, options, cause):
    shapes = {
        "near_area": HALVES[0],
        "far_area": shapely.box(900, 0, 901, 1),
        "near_line": line((0, 0), (5, 0)),
        "far_line": line((0, 900), (5, 900)),
    }
    files = {name: write_features(tmp_path / f"{name}.gpkg", [shape]) for name, shape in shapes.items()}
    stages = []
    options = {name: files.get(value, value) for name, value in options.items()}
    with pytest.raises(crackgis.CrackgisError, match=cause):
        surveyed(tmp_path, (6, 3), CRACK, progress=lambda *step: stages.append(step), **options)
    assert not stages


def test_the_sections_file_is_never_the_output(tmp_path):
    with pytest.raises(crackgis.CrackgisError, match="also an input"):
        surveyed(tmp_path, (6, 3), CRACK, sections=write_features(tmp_path / "survey.gpkg", HALVES))
