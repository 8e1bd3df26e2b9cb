"""The rate of a feed with a state, by simulation."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from streams import reading_detector, readings, told, with_fault

import oodit


def watched(detector, rows, folder, **options):
    with detector.feed(state=folder, **options) as feed:
        table = feed.inspect(rows)
    return table, (table.verdict == "unknown").to_numpy(), feed.events


def test_a_clean_stream_gets_the_fits_own_results(tmp_path):
    detector, rows = reading_detector(), readings(20_000, 1)
    table, _, events = watched(detector, rows, tmp_path)
    plain = detector.inspect(rows)
    pd.testing.assert_frame_equal(table[plain.columns], plain)
    assert table.frozen_p_value.equals(plain.p_value)
    assert events == []


@pytest.mark.parametrize("alpha", [0.01, 0.05])
def test_a_slow_drift_is_told_once_and_keeps_the_rate(tmp_path, alpha):
    rows = readings(24_000, 2)
    rows["c"] += np.linspace(0, 40, len(rows))
    table, flagged, events = watched(reading_detector(), rows, tmp_path, alpha=alpha)
    assert told(events) == [("rebased", None)]
    assert events[0]["column"] == "c"
    assert "mean of" in events[0]["reason"]
    assert (table.frozen_p_value[-6000:] <= alpha).mean() > 0.95
    for quarter in np.split(flagged, 4):
        assert alpha / 2 < quarter.mean() < 2 * alpha
    assert (table.p_value >= table.frozen_p_value).all()


def test_anomalies_are_still_seen_and_named_after_a_drift_has_drowned_the_score(tmp_path):
    rows = with_fault(readings(6000, 3), 0, 6000, by=5000)
    odd = np.arange(2000, 6000, 200)
    rows.loc[odd, "b"] += 12
    table, flagged, _ = watched(reading_detector(), rows, tmp_path)
    assert flagged[odd].all()
    assert set(table.column[odd]) == {"b"}
    assert 0.03 < flagged[1000:].mean() < 0.07


def test_one_drift_does_not_hide_the_next(tmp_path):
    rows = readings(16_000, 4)
    rows["c"] += np.linspace(0, 60, len(rows)).clip(max=15)
    rows[["a", "b"]] += np.linspace(-3, 3, len(rows)).clip(min=0)[:, None]
    events = watched(reading_detector(), rows, tmp_path, budget=5000)[2]
    first, second = (each["column"] for each in events if each["event"] == "rebased")
    assert first == "c"
    assert second in ("a", "b")


@pytest.mark.parametrize("start", range(2044, 2050))
def test_a_sudden_fault_opens_at_once_wherever_it_falls_in_a_drift(tmp_path, start):
    rows = with_fault(readings(2400, 5), 0, 2400, by=5000)
    rows.loc[start : start + 149, "a"] += 30
    table, flagged, events = watched(reading_detector(), rows, tmp_path)
    assert told(events[3:]) == [("opened", 2), ("closed", 2)]
    assert flagged[start : start + 150].all()
    assert (table.episode[start + 3 : start + 150] == 2).all()
    assert abs(events[-1]["start"] - start) < 10 > abs(events[-1]["end"] - start - 149)


@pytest.mark.parametrize("patience", [200, 1500])
def test_a_lasting_fault_is_absorbed_only_with_an_event_and_its_end_is_no_fault(tmp_path, patience):
    rows = with_fault(readings(7000, 6), 500, 4000)
    _, flagged, events = watched(reading_detector(), rows, tmp_path, patience=patience)
    assert told(events) == [("opened", 1), ("rebased", 1), ("closed", 1)]
    assert flagged[500 : 500 + patience].all()
    assert "count as normal" in events[-1]["text"]
    assert 0.02 < flagged[600 + patience : 4000].mean() < 0.07
    assert 0.03 < flagged[5200:].mean() < 0.07


def test_clean_streams_are_seldom_rebased_even_by_a_small_fit(tmp_path):
    random, events = np.random.default_rng(0), []
    for trial in range(40):
        detector = oodit.Detector(["raw:knn"]).fit(random.normal(size=(300, 3)))
        events += watched(detector, random.normal(size=(5000, 3)), tmp_path / str(trial))[2]
    names = [each["event"] for each in events]
    assert names.count("rebased") <= 1
    assert names.count("opened") <= 40 * 5000 / 10_000


@pytest.mark.parametrize("budget", [100, 300])
def test_false_alerts_keep_within_the_budget_on_independent_inputs(tmp_path, budget):
    random = np.random.default_rng(budget)
    detector = oodit.Detector(["raw:knn"]).fit(random.normal(size=(5000, 2)))
    events = watched(detector, random.normal(size=(150_000, 2)), tmp_path, budget=budget)[2]
    assert 0 < len([e for e in events if e["event"] == "opened"]) <= 150_000 / budget


def test_false_alerts_keep_near_the_budget_on_a_series(tmp_path):
    level = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=44_000))
    rows = pd.DataFrame({"time": pd.date_range("2025", periods=len(level), freq="h"), "x": level})
    detector = oodit.Detector(time="time").fit(rows[:4000])
    events = watched(detector, rows[4000:], tmp_path, budget="30d")[2]
    months = 40_000 / (30 * 24)
    assert months / 4 < len([e for e in events if e["event"] == "opened"]) <= months


def test_a_steady_trickle_of_gross_anomalies_is_no_storm_of_alerts(tmp_path):
    rows, random = readings(40_000, 7), np.random.default_rng(0)
    odd = random.random(len(rows)) < 0.01
    rows.loc[odd, "c"] *= 10
    _, flagged, events = watched(reading_detector(), rows, tmp_path)
    assert flagged[odd].all()
    assert 0 < len([e for e in events if e["event"] == "opened"]) <= odd.sum() / 30
    assert any("go untold" in each["text"] for each in events)


def test_a_drift_that_runs_on_and_on_is_told_again(tmp_path):
    rows = readings(9000, 8)
    rows["c"] += np.linspace(0, 1, len(rows)) ** 2 * 200
    events = watched(reading_detector(), rows, tmp_path, budget=2000)[2]
    assert 2 <= [(e["event"], e["column"]) for e in events].count(("rebased", "c")) <= 4


def test_one_new_category_does_not_excuse_the_next(tmp_path):
    rows = readings(3000, 9).assign(site="east")
    rows.loc[2000:2099, "site"] = "west"
    _, flagged, events = watched(reading_detector(), rows, tmp_path)
    assert flagged[2000:2100].all()
    assert told(events[3:]) == [("opened", 2), ("closed", 2)]
