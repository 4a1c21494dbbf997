import geopandas as gpd
import numpy as np
import pytest
import shapely
from pytest import approx
from shapely.affinity import rotate

import crackgis
from crackgis.standards.catalogue import quantity_fields
from tests.condition.drawing import amounts, crazing, lattice, line, surveyed, write_features


def assert_amounts(survey, **expected):
    """Lengths within 2% and areas within 15%, and the sections add up to the same."""
    found = amounts(survey)
    assert found == {
        field: approx(amount, rel=0.15 if field.endswith("m2") else 0.02)
        for field, amount in expected.items()
    }
    fields = quantity_fields()
    assert survey.sections[fields].sum().to_dict() == approx(survey.summary().quantities, abs=0.002)
    assert survey.sections["length_m"].sum() == approx(survey.branches["length_m"].sum(), abs=0.002)


@pytest.mark.parametrize("degrees", [0, 37, 90])
def test_a_straight_road(tmp_path, degrees):
    def turned(shapes):
        return [rotate(shape, degrees, origin=(7, 7)) for shape in shapes]

    cracks = {
        7: turned([line((1.5, 4.6), (12.5, 4.6)), *crazing(shapely.box(2, 6, 5, 7.2), 0.25)]),
        20: turned([line((6, 5.2), (6, 9.5)), *lattice(8, 6, 12, 9, 1)]),
        90: turned([line((2, 9), (5, 9))]),
    }
    roads = write_features(tmp_path / "roads.gpkg", turned([line((0, 7), (14, 7))]))
    survey = surveyed(tmp_path, (14, 14), cracks, roads=roads, road_width=6)
    assert_amounts(
        survey,
        longitudinal_low_m=11,
        transverse_medium_m=4.3,
        longitudinal_high_m=2.97,
        alligator_medium_m2=3.6,
        block_medium_m2=12,
    )
    sizes = survey.patterns.set_index("distress")["piece_size_m"]
    assert sizes.to_dict() == {"alligator": approx(0.28, abs=0.06), "block": approx(1, abs=0.06)}
    linear = survey.branches[~survey.branches["distress"].isin(["alligator", "block"])]
    assert not linear.intersects(survey.patterns.union_all()).any()


@pytest.mark.parametrize("source", ["roads", "sections", "aoi"])
def test_a_curved_road(tmp_path, source):
    def polar(radius, degrees):
        return (
            0.5 + np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]) * np.c_[radius]
        )

    centreline, along = (
        shapely.LineString(polar([r], np.linspace(*a, 90))) for r, a in ((11, (0, 90)), (12, (3, 87)))
    )
    across = [shapely.LineString(polar([9.6, 11.4], [angle, angle])) for angle in (5, 25, 45, 65, 85)]
    shape = centreline if source == "roads" else centreline.buffer(1.75, cap_style="flat")
    options = {source: write_features(tmp_path / "road.geojson", [shape])}
    survey = surveyed(tmp_path, (14, 14), {7: [along], 20: across}, **options)
    assert_amounts(survey, longitudinal_low_m=along.length, transverse_medium_m=9)


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((4, 4), {"linear_low_m": 5}),
        ((8, 4), {"linear_low_m": 5}),
        ((14, 4), {"longitudinal_low_m": 3, "transverse_low_m": 2}),
        ((4, 14), {"longitudinal_low_m": 2, "transverse_low_m": 3}),
    ],
)
def test_only_an_elongated_footprint_gives_an_axis(tmp_path, size, expected):
    survey = surveyed(tmp_path, size, {7: [line((0.5, 0.5), (3.5, 0.5)), line((2, 1.5), (2, 3.5))]})
    assert_amounts(survey, **expected)
    assert ("--roads." in survey.summary().as_text()) == ("linear_low_m" in expected)


def test_a_run_keeps_its_direction_through_junctions(tmp_path):
    """The middle branch is at 55 degrees to the road, and alone it would be transverse."""
    run = line((0.5, 1), (3, 1), (3.4, 1.15), (3.68, 1.55), (4.08, 1.7), (7, 1.7))
    spurs = [line((3.4, 1.15), (3.6, 0.3)), line((3.68, 1.55), (3.5, 2.5))]
    survey = surveyed(tmp_path, (10, 3), {7: [run, *spurs]})
    assert len(survey.branches) == 5
    assert_amounts(survey, longitudinal_low_m=run.length, transverse_low_m=sum(spur.length for spur in spurs))


PATCH = shapely.box(1, 1, 4, 3)
PARALLEL = [line((1, y), (4, y)) for y in np.linspace(1, 2.2, 6)]


@pytest.mark.parametrize(
    ("width", "lines", "expected"),
    [
        (7, crazing(PATCH, 0.12), {"alligator_medium_m2": 6}),
        (7, crazing(PATCH, 0.3, gap=0.08), {"alligator_medium_m2": 6}),
        (20, crazing(PATCH, 0.3), {"alligator_high_m2": 6}),
        (7, crazing(shapely.box(1, 1, 4, 1.6), 0.2), {"alligator_medium_m2": 1.8}),
        (7, lattice(1, 1, 3.7, 2.8, 0.45), {"alligator_medium_m2": 4.86}),
        (20, [*PARALLEL, line((2, 1), (2, 2.2)), line((2.4, 1), (2.4, 2.2))], {"alligator_low_m2": 3.6}),
        (7, lattice(1, 1, 4, 2.8, 0.6), {"block_low_m2": 5.4}),
        (7, lattice(1, 1, 4, 3, 1.5, 0.4), {"block_low_m2": 6}),
        (90, lattice(0.2, 0.2, 5.8, 5.8, 2.8), {"block_high_m2": 31.36}),
        (7, crazing(shapely.box(0.5, 0.5, 5.5, 5.5), 1, gap=0.2), {"block_low_m2": 25}),
        (7, lattice(-0.5, -0.5, 6.5, 6.5, 1), {"block_low_m2": 36}),
        (7, lattice(1, 1, 4, 1.18, 0.2, 0.18), {"alligator_medium_m2": 0.54}),
        (7, lattice(1, 1, 1.6, 1.18, 0.2, 0.18), {"linear_low_m": 1.92}),
        (7, PARALLEL, {"linear_low_m": 18}),
        (7, lattice(1, 1, 2, 2, 1), {"linear_low_m": 4}),
        (7, [line((0, 3), (6, 3)), line((3, 0), (3, 6))], {"linear_low_m": 12}),
    ],
)
def test_patterns(tmp_path, width, lines, expected):
    assert_amounts(surveyed(tmp_path, (6, 6), {width: lines}), **expected)


@pytest.mark.parametrize(
    ("right", "side", "gaps"),
    [
        (4, 1.5, [(1.7, 1, 0.45)]),
        (4, 1.5, [(2.5, 1.7, 0.45)]),
        (4, 1, [(1.5, 1, 0.4), (2, 2.5, 0.4), (3.5, 3, 0.4)]),
        (8.5, 2.5, [(2.2, 1, 0.9), (3.5, 4.7, 0.9), (7.2, 6, 0.5)]),
    ],
)
def test_a_few_long_gaps_do_not_undo_a_block_area(tmp_path, right, side, gaps):
    missing = shapely.union_all([shapely.Point(x, y).buffer(length / 2) for x, y, length in gaps])
    lines = shapely.difference(lattice(1, 1, right, right, side), missing)
    survey = surveyed(tmp_path, (right + 2, right + 2), {14: lines}, gsd_m=0.006)
    assert_amounts(survey, block_medium_m2=(right - 1) ** 2)


def test_cells_that_only_touch_at_their_corners_are_no_block_area(tmp_path):
    cells = [shapely.box(at, at, at + 0.8, at + 0.8).boundary for at in np.arange(0.5, 4.6, 0.8)]
    assert_amounts(surveyed(tmp_path, (6, 6), {7: cells}), linear_low_m=6 * 3.2)


def test_specks_do_not_enlarge_a_pattern(tmp_path):
    specks = [line((x, y), (x + 0.07, y)) for x in np.arange(4.2, 5.6, 0.2) for y in np.arange(1, 3, 0.15)]
    survey = surveyed(tmp_path, (6, 4), {7: [*crazing(PATCH, 0.3), *specks]})
    assert survey.patterns["area_m2"].tolist() == [approx(6, rel=0.05)]


def test_a_few_pieces_run_together_leave_no_hole(tmp_path):
    lines = shapely.difference(lattice(1, 1, 3, 3, 0.25), shapely.box(1.51, 1.51, 2.24, 2.24))
    assert surveyed(tmp_path, (4, 4), {7: lines}).patterns["area_m2"].tolist() == [approx(4, rel=0.03)]


@pytest.mark.parametrize(
    ("lines", "along", "across", "portions"),
    [
        ([line((1, 1), (6, 1), (6, 4))], 5, 3, 2),
        ([line((4, 1), (1, 1), (1, 5))], 3, 4, 2),
        ([line((1, 1), (4, 1), (4, 3), (7, 3))], 6, 2, 3),
        ([line((1, 1), (6, 1), (6, 5), (1, 5), (1, 1))], 10, 8, None),
        # Side cracks make three branches of one run, and only the middle one turns.
        ([line((1, 1), (7, 1), (7, 5)), line((3, 1), (3, 3)), line((7, 4), (5, 4))], 8, 6, 2),
        # A short jog, and a crack that only slants away.
        ([line((1, 1), (4, 1), (4, 1.6), (7, 1.6))], 6.6, 0, 0),
        ([line((1, 1), (6, 1), (6.9, 2.2))], 6.5, 0, 0),
    ],
)
def test_a_crack_that_turns_is_counted_in_portions(tmp_path, lines, along, across, portions):
    roads = write_features(tmp_path / "roads.gpkg", [line((0, 3), (8, 3))])
    halves = write_features(tmp_path / "halves.gpkg", [shapely.box(0, 0, 8, 2.5), shapely.box(0, 2.5, 8, 6)])
    survey = surveyed(tmp_path, (8, 6), {14: lines}, gsd_m=0.006, roads=roads, sections=halves)
    expected = {"longitudinal_medium_m": along} | ({"transverse_medium_m": across} if across else {})
    assert_amounts(survey, **expected)
    assert portions is None or len(survey.portions) == portions
    assert_amounts(crackgis.update(survey.path), **expected)


def test_a_branch_that_turns_stays_whole_and_each_section_gets_its_portion(tmp_path):
    roads = write_features(tmp_path / "roads.gpkg", [line((0, 3), (8, 3))])
    halves = write_features(tmp_path / "halves.gpkg", [shapely.box(0, 0, 8, 2), shapely.box(0, 2, 8, 6)])
    cracks = {14: [line((1, 1), (6, 1), (6, 4))]}
    survey = surveyed(tmp_path, (8, 6), cracks, gsd_m=0.006, roads=roads, sections=halves)
    assert survey.branches["distress"].tolist() == ["longitudinal"]
    assert survey.portions["length_m"].sum() == approx(survey.branches["length_m"].sum())
    table = survey.sections[["longitudinal_medium_m", "transverse_medium_m"]].to_numpy()
    assert table == approx(np.array([[5, 1], [0, 2]]), abs=0.03)


def test_pieces_over_three_metres_are_not_blocks(tmp_path):
    assert_amounts(surveyed(tmp_path, (8, 8), {7: lattice(0.5, 0.5, 7.5, 7.5, 3.5)}), linear_low_m=42)


def test_a_long_pattern_crosses_tiles_and_is_rated_in_portions(tmp_path):
    cracks = {
        24: [*lattice(1, 0.5, 26, 2.5, 1), *lattice(1, 3.5, 51, 4.25, 0.25)],
        96: lattice(26, 0.5, 51, 2.5, 1),
    }
    survey = surveyed(tmp_path, (52, 5), cracks, gsd_m=0.008)
    assert (len(survey.patterns), len(survey.sections)) == (8, 4)
    assert_amounts(survey, block_medium_m2=50, block_high_m2=50, alligator_high_m2=37.5)


@pytest.mark.parametrize("name", ["road_69", "road_71", "road_72", "road_73"])
def test_labels_and_model_agree_on_real_roads(shared, tmp_path, name):
    road = shared / "surveys" / name
    labels = crackgis.vectorize(road / "labels_3mm.tif", tmp_path / "labels.gpkg")
    found = crackgis.process(road / "flight_3mm.tif", tmp_path / "found.gpkg")
    true, predicted = (
        (table := gpd.clip(each.patterns, labels.footprint)).area.groupby(table["distress"]).sum()
        for each in (labels, found)
    )
    difference = f"{predicted.sum() / true.sum() - 1:+.0%}"
    print(name, "labels", true.round(1).to_dict(), "model", predicted.round(1).to_dict(), difference)
    assert predicted["alligator"] == approx(true["alligator"], rel=0.2)
    assert predicted.sum() == approx(true.sum(), rel=0.2)


@pytest.mark.parametrize("piece", [0.06, 0.1])
def test_the_finest_closed_network_is_not_rated_low(tmp_path, piece):
    survey = surveyed(tmp_path, (2, 2), {7: lattice(0.4, 0.4, 1.6, 1.6, piece)}, gsd_m=0.002)
    assert_amounts(survey, alligator_medium_m2=1.44)


@pytest.mark.parametrize("leg", [0.15, 0.5])
def test_a_zigzag_is_judged_by_its_course_and_not_by_its_legs(tmp_path, leg):
    steps = np.arange(0, 3.01, leg)
    swing = 1.4 * leg * (np.arange(len(steps)) % 2)
    along, across = (
        line(*zip(0.5 + steps, 1 + swing, strict=True)),
        line(*zip(4.5 + swing, 0.5 + steps, strict=True)),
    )
    roads = write_features(tmp_path / "roads.gpkg", [line((0, 2), (6, 2))])
    survey = surveyed(tmp_path, (6, 4), {7: [along], 14: [across]}, roads=roads)
    assert set(amounts(survey)) == {"longitudinal_low_m", "transverse_medium_m"}
