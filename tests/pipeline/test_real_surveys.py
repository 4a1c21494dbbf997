from benchmarks.accuracy import figures


def test_centrelines_lengths_and_review_on_real_roads(shared):
    found = figures(shared / "surveys")
    assert found["f1"] >= 0.83
    assert 0.9 <= found["length_ratio"] <= 1.1
    assert found["most_places"] <= 60
    assert found["area_reviewed"] <= 0.2
    assert found["errors_reviewed"] >= max(0.4, found["correct_reviewed"])
