"""What a fit does about time in a table that is given without `time`."""

import numpy as np
import pandas as pd
import pytest
from sensors import cut, sensors

import oodit
from oodit import Detector, OoditWarning

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


def orders(rows, seed=0, start="2023-01-01", days=730):
    random = np.random.default_rng(seed)
    day = pd.Timestamp(start) + pd.to_timedelta(np.sort(random.integers(days, size=rows)), "D")
    return pd.DataFrame({"day": day, "a": random.normal(size=rows), "b": random.normal(size=rows)})


def test_drifting_readings_become_a_series(tmp_path):
    train, later = cut(sensors(1800), 1200)
    with pytest.warns(OoditWarning, match="column 'heat'.*fitted as a series, as --time time"):
        Detector(alpha=0.01).fit(train).save(tmp_path / "m")
    asked = Detector(time="time", alpha=0.01).fit(train)
    np.testing.assert_array_equal(oodit.load(tmp_path / "m").p_value(later), asked.p_value(later))
    assert Detector(kind="table").fit(train).info()["drifting_columns"] == ["heat"]
    train_by_time, later_by_time = (f.set_index("time").rename_axis(None) for f in (train, later))
    by_index = Detector(alpha=0.01).fit(train_by_time).p_value(later_by_time)
    np.testing.assert_array_equal(by_index, asked.p_value(later))
    for options in ({"id": "time"}, {"ignore": ["time"]}):
        assert Detector(**options).fit(train).is_outlier(later).mean() < 0.1
    assert asked.is_outlier(later).mean() < 0.03


@pytest.mark.parametrize("column", ["meter", "firmware"])
def test_a_column_that_runs_out_of_its_range_counts_only_for_gross_faults(column):
    rows = orders(3000)
    level = np.linspace(60, 90, 3000) + np.random.default_rng(1).normal(0, 1.5, 3000)
    rows[column] = level if column == "meter" else [f"v{chr(int(each) + 10)}" for each in level]
    train, later = rows[:1500].sample(frac=1, random_state=0), rows[1500:]
    train["day"] += pd.to_timedelta(np.arange(1500), "s")
    with pytest.warns(OoditWarning, match=f"only gross faults in the column '{column}'"):
        detector = Detector().fit(train)
    assert detector.info()["drifting_columns"] == [column]
    assert detector.is_outlier(later.assign(**{column: 900})).all() == (column == "meter")
    assert 0.025 < detector.is_outlier(later).mean() < 0.075
    assert detector.is_outlier(later.assign(a=9)).all()
    assert Detector(keep=[column]).fit(train).info()["calibration"] == "forward"


@pytest.mark.slow
def test_rows_whose_level_changes_from_week_to_week_are_calibrated_forward():
    """No column leaves its range, but each week's rows form a cluster of their own."""
    rates = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        values = random.normal(size=(120, 5)).repeat(30, axis=0) + random.normal(0, 0.1, (3600, 5))
        rows = pd.DataFrame(values).add_prefix("x").assign(week=np.arange(3600) // 30)
        with pytest.warns(OoditWarning, match="threshold from later rows"):
            detector = Detector(["raw:knn"]).fit(rows[:1800])
        assert detector.info()["calibration"] == "forward"
        rates.append(detector.is_outlier(rows[1800:]).mean())
    assert 0.015 < np.mean(rates) < 0.075


def test_dates_that_go_on_are_expected_to_and_wrong_ones_are_flagged():
    with pytest.warns(OoditWarning, match="later dates in the column 'day'"):
        detector = Detector().fit(orders(1500).sort_values("a"))
    later = orders(1500, seed=1, start="2025-01-01")
    assert 0.025 < detector.is_outlier(later).mean() < 0.075
    assert detector.check(later).passed
    wrong = detector.inspect(later[:3].assign(day=["1970-01-01", "2205-01-01", "soon"]))
    assert (wrong.verdict == "unknown").all()
    assert wrong.reason[0] == "day = 1970-01-01 (known: 2023-01-01 or later)"


def test_dates_of_birth_are_compared_in_full():
    rows = orders(1500, start="1940-01-01", days=22_000).sample(frac=1, random_state=0)
    assert Detector().fit(rows).is_outlier(rows[:50].assign(day="2024-01-01")).all()


PERIODS = {
    "year": lambda day: day.year,
    "année": lambda day: day.year,
    "month": lambda day: day.month,
    "Month name": lambda day: day.month_name(),
    "yyyymm": lambda day: 100 * day.year + day.month,
    "release": lambda day: np.array(["amber", "basalt", "coral"])[day.day_of_year // 70],
}


@pytest.mark.parametrize("is_sorted", [True, False])
@pytest.mark.parametrize("name", PERIODS)
def test_a_period_that_does_not_come_back_is_left_out(name, is_sorted):
    rows = orders(400, days=200)
    rows["day"] += pd.to_timedelta(np.arange(400), "s")
    rows[name] = PERIODS[name](rows.day.dt)
    detector = Detector(["raw:knn"]).fit(rows if is_sorted else rows.sort_values("a"))
    assert [*detector.info()["columns"]] == ["a", "b"]


def test_what_comes_back_and_what_is_no_period_stay():
    rows, random = orders(900, days=1000), np.random.default_rng(0)
    kept = {"month": rows.day.dt.month, "weekday": rows.day.dt.day_name(), "grace_period": 9}
    kept["pump_on"] = (rows.index > 40).astype(int)
    rows = rows.assign(**kept, model_year=random.integers(2019, 2025, 900))
    assert [*Detector(["raw:knn"]).fit(rows).info()["left_out"]] == ["day"]


def test_a_series_leaves_out_its_year():
    rows = pd.DataFrame({"time": pd.date_range("2024-10-01", periods=3000, freq="h")})
    rows = rows.assign(year=rows.time.dt.year, load=np.random.default_rng(0).normal(size=3000))
    detector = Detector(time="time").fit(rows[:2000])
    assert detector.is_outlier(rows[2000:]).mean() < 0.09


@pytest.mark.parametrize("event", ["an incident", "classes in turn"])
def test_what_is_over_by_the_end_is_no_drift(event):
    rows = orders(900).assign(day=pd.date_range("2024", periods=900, freq="h"))
    labels = np.arange(900) // 300 if event == "classes in turn" else None
    rows["a"] += 20 * (rows.index.isin(range(690, 740)) if labels is None else labels)
    info = Detector().fit(rows, labels).info()
    assert (info["kind"], info["calibration"], info["drifting_columns"]) == ("table", "cross", [])


def test_a_scan_expects_no_later_rows_and_so_finds_a_wrong_year():
    rows = orders(400).sort_values("a", ignore_index=True)
    rows["year"] = rows.day.dt.year
    rows.loc[200, "year"] = 2032
    assert oodit.scan(rows).rows.column[200] == "year"
