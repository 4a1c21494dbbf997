import pandas as pd
import pytest

import crackgis
from tests.trend.flights import OLD, assert_change, at, crack, flown, length, reasons, trend_of

FRESH = crack(2 + 1.6j, 3 + 3j, 4)
LINK = crack(OLD[0][0], OLD[1][0], 9)


@pytest.fixture(scope="module")
def surveys(tmp_path_factory):
    """A crack appears in 2023, another is missed in 2024, and two merge in 2025."""
    folder = tmp_path_factory.mktemp("cycles")
    return [
        flown(folder, 2022, OLD),
        flown(folder, 2023, [*OLD, FRESH], shift=0.3, degrees=0.5),
        flown(folder, 2024, [*OLD[:2], FRESH], shift=-0.4j),
        flown(folder, 2025, [*OLD, FRESH, LINK], shift=0.2 + 0.2j, degrees=-1),
    ]


def test_tracks_last_through_a_merger_and_a_miss(surveys):
    trend = trend_of(*surveys)
    years = trend.history.groupby("track_id")["date"].agg(lambda dates: [int(date[:4]) for date in dates])
    assert years.to_dict() == {
        1: [2022, 2023, 2024, 2025],
        2: [2022, 2023, 2024],
        3: [2022, 2023, 2025],
        4: [2023, 2024, 2025],
    }
    tracks = trend.tracks.set_index("track_id")
    assert tracks["merged_into"].dropna().to_dict() == {2: 1}
    assert tracks["length_m"][1] == pytest.approx(length(*OLD[:2], LINK), rel=0.03)
    assert tracks.geometry[3].distance(at(OLD[2][5])) < 0.01
    assert trend.members.query("date == '2025-05-01'")["track_id"].tolist() == [1, 4, 3]


def test_a_crack_that_one_cycle_missed_does_not_come_back_as_new(surveys):
    trend = trend_of(*surveys)
    last = trend.changes.query("to_date == '2025-05-01' and track_id == 3")
    assert set(zip(last["status"], last["reason"], strict=True)) == {("unconfirmed", "seen_before")}
    assert trend.intervals["grown_m"].iloc[-1] == pytest.approx(length(LINK), abs=0.08)


def test_a_later_survey_changes_nothing_earlier(surveys, tmp_path):
    short, whole = (crackgis.trend(surveys[:count], tmp_path / f"{count}.gpkg") for count in (3, 4))
    for layer, date in (("history", "date"), ("members", "date"), ("changes", "to_date")):
        assert getattr(whole, layer).query(f"{date} < '2025'").to_csv(index=False) == getattr(
            short, layer
        ).to_csv(index=False)


def test_the_order_of_the_arguments_does_not_matter(surveys, tmp_path):
    forwards = crackgis.trend(surveys[:3], tmp_path / "forwards.gpkg")
    shuffled = crackgis.trend([surveys[2], surveys[0], surveys[1]], tmp_path / "shuffled.gpkg")
    for layer in ("changes", "tracks", "history", "sections", "surveys"):
        pd.testing.assert_frame_equal(getattr(shuffled, layer), getattr(forwards, layer))


def test_a_track_lasts_through_a_flight_that_did_not_cover_it(tmp_path):
    trend = trend_of(
        flown(tmp_path, 2023, OLD),
        flown(tmp_path, 2024, OLD, box=(0, 0, 3.5, 4), shift=0.3),
        flown(tmp_path, 2025, OLD, shift=-0.5j),
    )
    assert_change(trend, not_observed=2 * length(OLD[2]))
    assert not reasons(trend)
    assert trend.tracks["last_seen"].tolist() == ["2025-05-01"] * 3


def test_a_crack_that_breaks_in_two_keeps_one_track(tmp_path):
    trend = trend_of(flown(tmp_path, 2024, OLD), flown(tmp_path, 2025, [OLD[0][:12], OLD[0][18:], *OLD[1:]]))
    assert len(trend.tracks) == 3
    assert trend.history.query("track_id == 1")["branch_count"].tolist() == [1, 2]
