"""What each representation of a row's past finds, and what it says of it."""

import numpy as np
import pandas as pd
import pytest
from sensors import autoregressive, cut, fleet, sensors
from sklearn.metrics import roc_auc_score

import oodit
from oodit import Detector, InputError

TRAIN, LATER = cut(sensors(2600), 2016)


@pytest.fixture(scope="module")
def detector():
    return Detector(time="time", alpha=0.01).fit(TRAIN)


def with_fault(column, rows, change):
    later = LATER.copy()
    later.loc[rows, column] = change(later.loc[rows, column])
    return later


def test_each_channel_is_told_for_what_it_is(detector):
    assert detector.info()["channels"] == {
        "flow": {"drifts": False, "cycle": None},
        "heat": {"drifts": True, "cycle": None},
        "load": {"drifts": False, "cycle": "daily"},
    }


@pytest.mark.parametrize(
    ("column", "rows", "change", "words"),
    [
        ("flow", [300], lambda x: x + 8, "a jump"),
        ("heat", [300], lambda x: x - 0.9, "a drop"),
        ("flow", range(300, 380), lambda x: x + 6, "high"),
        ("flow", range(300, 380), lambda x: x.iloc[0], "too still"),
        ("heat", range(300, 380), lambda x: x.iloc[0], "too still"),
        ("load", range(360, 385), lambda x: 10 + x % 2, "low"),  # the afternoon's peak is missing
        ("mode", [300], lambda x: "off", "never seen"),
        ("flow", [300], lambda x: np.nan, "is empty"),
    ],
)
def test_a_fault_is_one_episode_that_names_its_channel(detector, column, rows, change, words):
    table = detector.inspect(with_fault(column, rows, change))
    during = table.loc[rows].query("verdict == 'unknown'")
    assert len(during) >= len(rows) / 2
    assert during.episode.nunique() == 1
    assert (during.column == column).mean() > 0.9
    assert during.reason.str.contains(words).any()
    assert (table.verdict[rows[-1] + 128 :] == "unknown").mean() < 0.05  # once out of the window
    assert (table.episode.notna() == (table.verdict == "unknown")).all()


def test_the_expected_value_is_the_best_forecast(detector):
    found = detector.inspect(with_fault("flow", [300], lambda x: x + 9)).expected[300]
    assert found == pytest.approx(50 + 0.8 * (LATER.flow[299] - 50), abs=0.25)


def test_a_wandering_level_is_no_evidence(detector):
    slow = LATER.assign(heat=LATER.heat + np.linspace(0, 5, len(LATER)))
    assert slow.heat.iloc[-1] > TRAIN.heat.max() + 5
    assert detector.is_outlier(slow).mean() < 0.04


def test_a_quiet_weekend_is_usual_and_a_quiet_tuesday_is_not():
    frame = sensors(24 * 7 * 6, step="h")[["time", "load"]]
    noise = 10 + np.random.default_rng(1).normal(size=len(frame))
    frame["load"] = frame.load.where(frame.time.dt.day_of_week < 5, noise)
    train, later = cut(frame, 24 * 7 * 5)
    fitted = Detector(time="time", alpha=0.01).fit(train)
    assert fitted.info()["channels"]["load"]["cycle"] == "weekly"
    assert fitted.is_outlier(later).mean() < 0.04
    later.loc[24:47, "load"] = noise[:24]
    assert fitted.is_outlier(later)[24 + 14]


def test_a_trend_is_no_cycle():
    frame = sensors(2000)[["time"]]
    frame["level"] = np.arange(2000) / 20 + autoregressive(2000, np.random.default_rng(0))
    fitted = Detector(time="time").fit(frame)
    assert fitted.info()["channels"] == {"level": {"drifts": True, "cycle": None}}


def test_a_rhythm_that_changes_has_an_unfamiliar_shape():
    phases = np.cumsum(np.where(np.arange(1600) < 1400, 0.25, 0.17))
    noise = np.random.default_rng(0).normal(0, 0.2, 1600)
    train, later = cut(pd.DataFrame({"t": range(1600), "x": np.sin(phases) + noise}), 1000)
    table = Detector(time="t", alpha=0.01).fit(train).inspect(later)
    assert table.reason[450:].str.contains("unfamiliar shape").mean() > 0.9


def test_each_machine_is_judged_by_its_own_level_and_a_new_one_by_its_changes():
    train, later = cut(fleet(1300, "abcd"), 4000)
    fitted = Detector(time="time", series="machine", alpha=0.01).fit(train.query("machine != 'd'"))
    spike = later.index[later.machine == "d"][200]
    later.loc[spike, "flow"] += 50
    table = fitted.inspect(later)
    assert (table.verdict == "unknown")[:spike].groupby(later.machine).mean().max() < 0.12
    assert (table.verdict[spike], table.column[spike]) == ("unknown", "flow")
    assert (table.reason.str.contains("never seen") == (later.machine == "d")).all()
    swapped = later.query("machine == 'a'").assign(machine="b")
    assert fitted.is_outlier(swapped).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "view", ["baseline:knn", "forecast:mahalanobis", "shape(window=8):knn", "raw:knn"]
)
def test_any_scorer_reads_them_and_the_model_file_keeps_them(view, tmp_path):
    fitted, rows = Detector([view], time="time").fit(TRAIN), np.arange(50, 550, 50)
    later = with_fault("flow", rows, lambda x: x + 15)
    table = fitted.inspect(later)
    assert roc_auc_score(later.index.isin(rows), table.score) > 0.9
    fitted.save(tmp_path / "m")
    assert oodit.load(tmp_path / "m").inspect(later).equals(table)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("rows", [2, 5, 40])
@pytest.mark.parametrize("flaw", ["none", "constant", "nearly constant", "nearly empty", "huge"])
def test_degenerate_data_gives_finite_scores(rows, flaw):
    train, later = cut(sensors(rows + 50), rows)
    last = np.arange(rows) == rows - 1
    flow = {
        "constant": 1.0,
        "nearly constant": last * 1.0,
        "nearly empty": np.where(last, 1, np.nan),
    }
    train = train.assign(flow=(flow | {"huge": train.flow * 1e30}).get(flaw, train.flow))
    later.loc[3, "flow"] = 1e300
    for columns in (["time", "flow"], list(train)):
        assert np.isfinite(Detector(time="time").fit(train[columns]).outlier_score(later)).all()


@pytest.mark.parametrize("name", ["baseline", "forecast", "shape"])
def test_without_time_they_are_refused(name):
    with pytest.raises(InputError, match="--time"):
        Detector([f"{name}:knn"]).fit(TRAIN.drop(columns="time"))


def test_an_audit_compares_views_of_a_series():
    faulty = with_fault("flow", LATER.index, lambda x: x + 8)[:250]
    report = oodit.audit(
        TRAIN, views=["forecast:knn", "baseline:extremes"], unknown=faulty, time="time"
    )
    found = report.to_dict()
    assert min(view["auroc"] for view in found["views"]) > 0.9
    assert "time='time'" in found["remedy"]
    assert "forecast" in report.to_html()


def test_an_audits_made_faults_also_reach_a_view_that_knows_no_past():
    found = oodit.audit(TRAIN, views=["forecast:knn", "raw:knn"], time="time").to_dict()
    assert min(view["proxy_auroc"] for view in found["views"]) > 0.6


def test_a_batch_that_lacks_its_past_has_no_unfamiliar_shape():
    wave = np.sin(np.arange(1600) / 9) + np.random.default_rng(0).normal(0, 0.1, 1600)
    rows = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=1600, freq="min"), "v": wave})
    detector = Detector(time="time").fit(rows[:400])
    assert detector.is_outlier(rows[1500:]).sum() <= 5
