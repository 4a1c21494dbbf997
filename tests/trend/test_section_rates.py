import pytest
from pytest import approx

import crackgis
from tests.condition.drawing import line, write_features
from tests.trend.flights import OLD, flown, trend_of


@pytest.mark.parametrize("option", ["standard", "roads"])
def test_cracks_that_were_only_classed_otherwise_have_no_rate(tmp_path, option):
    earlier, later = (flown(tmp_path, year, OLD, widths_mm={0: 8}) for year in (2024, 2025))
    assert trend_of(earlier, later).sections["linear_low_m_per_year"].tolist() == approx([0], abs=0.01)
    roads = write_features(tmp_path / "roads.gpkg", [line((0, -2), (6, -2))])
    crackgis.update(later, **{option: {"standard": "ltpp", "roads": roads}[option]})
    (section,) = trend_of(earlier, later).sections.itertuples()
    assert section.from_linear_low_m > 2
    assert section.to_linear_low_m == 0
    assert section.length_m_per_year == approx(0, abs=0.01)
    assert section.linear_low_m_per_year == approx(float("nan"), nan_ok=True)
