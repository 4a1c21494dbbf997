import base64
import io

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pytest import approx

from crackgis.reporting.atlas import Site, atlas
from crackgis.reporting.figures import Label, MapLayer, draw
from crackgis.reporting.views import View, split_into_sheets
from crackgis.store.units import Units

METRIC = Units("metric")


def pixels(figure):
    return np.array(Image.open(io.BytesIO(base64.b64decode(figure.image.partition(",")[2])))).astype(int)


@given(st.floats(0, 360), st.floats(-2, 2), st.floats(30, 900))
def test_sheets_cover_any_road_at_a_legible_scale(heading, bend, length):
    steps = np.exp(1j * (np.radians(heading) + bend * np.linspace(0, 1, 30))) * length / 30
    places = np.cumsum(steps)
    road = shapely.linestrings(places.real, places.imag).buffer(3.5)
    views = [View.around(piece) for piece in split_into_sheets(road)]
    assert (road - shapely.union_all([view.outline for view in views])).area < 1e-6
    assert max(view.width for view in views) < 45
    assert len(views) <= 2 + length / 12


def test_a_long_road_shows_its_worst_stretch_in_detail():
    road = shapely.LineString([(0, 0), (2000, 3000)])
    cracked = [road.interpolate(along) for along in np.linspace(2500, 2505, 20)]
    lines = np.array([shapely.LineString([(at.x - 1, at.y), (at.x + 1, at.y)]) for at in cracked])
    site = Site(
        road.buffer(3), [MapLayer(lines, "#ff0000", 1)], np.array([], object), [], None, lines, np.ones(20)
    )
    maps = atlas(site, METRIC)
    assert maps.key_map and maps.sheets_in_all > 100
    red = [np.count_nonzero(pixels(sheet) @ [1, -1, 0] > 150) for sheet in maps.sheets]
    # Twenty lines of 2 m, at 50 pixels a metre or more, and 3 pixels wide.
    assert sum(red) > 20 * 100 * 3
    assert len(maps.sheets) <= 2


def test_a_turned_figure_keeps_marks_labels_scale_and_north_together():
    view = View((100, 200), 20, 10, angle=90)
    ring = shapely.Point(100, 205).buffer(2) - shapely.Point(100, 205).buffer(1)
    label = Label(shapely.Point(98, 205), "west", "pin")
    figure = draw(view, [MapLayer([ring], "none", 0, fill="black")], METRIC, labels=[label], width=200)
    grey = pixels(figure)[..., 0]
    # North is to the right, so west is up.
    assert (grey[50, 150], grey[50, 165]) == approx((255, 0), abs=20)
    assert figure.labels[0][0] == approx((75, 30))
    assert (figure.scale_text, figure.scale_percent, figure.north_deg) == ("5 m", 25, 90)


@pytest.mark.parametrize(
    ("metric", "us", "factor"),
    [
        ("length_m", "length_ft", 3.280840),
        ("area_m2", "area_ft2", 10.76391),
        ("width_mean_mm", "width_mean_in", 0.03937008),
        ("crack_density_m_m2", "crack_density_ft_ft2", 0.3048),
        ("block_low_m2_per_year", "block_low_ft2_per_year", 10.76391),
        ("widening_mm_per_year", "widening_in_per_year", 0.03937008),
        ("pci_upper_bound", "pci_upper_bound", 1),
    ],
)
def test_units(metric, us, factor):
    table = pd.DataFrame({metric: [1.0]})
    assert Units("us").convert(table).to_dict("list") == {us: [approx(factor)]}
    assert METRIC.convert(table).equals(table)


def test_a_key_maps_labels_do_not_hide_each_other():
    lines = np.array([shapely.LineString([(x, 0), (x + 1, 0)]) for x in range(1000, 1200, 10)])
    site = Site(shapely.box(0, -3, 5000, 3), [], np.array([], object), [], None, lines, np.ones(20))
    labels = atlas(site, METRIC).key_map.labels
    assert (
        len({place for place, _ in labels}) == len(labels) >= 5
    )  # 200 m of cracks, on sheets of at most 40 m
    assert all(15 < across < 30 for (across, _), _ in labels)
