"""Very large training sets, with the bounds lowered so that these need not be."""

import numpy as np
import pandas as pd
import pytest
from sensors import cut, sensors

from oodit import Detector
from oodit.fitting import sampling
from oodit.kinds.table import cache

pytestmark = pytest.mark.filterwarnings("ignore:Leaving out")


@pytest.fixture(autouse=True)
def small_bounds(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_TRAINING", 600)
    monkeypatch.setattr(cache, "MOST_CELLS", 1500)
    monkeypatch.setattr("oodit.core.shelf._BYTES_IN_MEMORY", 1000)


def table(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.exponential(size=(rows, 3)).round(4)).add_prefix("x")
    return frame.assign(kind=random.choice(["a", "b"], rows), label="common")


@pytest.mark.slow
def test_what_occurs_once_in_the_whole_file_is_not_new(tmp_path):
    train = table(12_000, 0).assign(row=np.arange(12_000))
    train.loc[7001, "kind"], train.loc[7002, "x0"], train.loc[7003, "x1"] = "c", np.nan, -0.5
    train.loc[11_000:11_029, ["label", "x2"]] = "rare", 15
    train.to_csv(tmp_path / "train.csv", index=False)
    detector = Detector(label="label").fit(tmp_path / "train.csv")
    info = detector.info()
    assert (info["n_training"], info["classes"]) == (12_000, ["common", "rare"])
    assert 630 < info["n_sampled"] < 800
    assert info["n_calibration"] == 600
    assert "row" in info["left_out"]
    results = detector.inspect(train.loc[[7001, 7002, 7003, 11_010]], alpha=0.5)
    assert not results.reason.str.contains("never|known:").any()
    assert list(results.nearest[:3]) == [7001, 7002, 7003]
    assert results.prediction[3] == "rare"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["split", "cross"])
def test_a_sample_of_sorted_rows_keeps_the_rate(method):
    rates = []
    for trial in range(15):
        X = np.random.default_rng(trial).normal(size=(21_000, 8))
        train = X[:20_000][np.argsort(X[:20_000, 0])]
        detector = Detector(["raw:knn"], random_state=trial, calibration_method=method)
        rates.append(detector.fit(train).is_outlier(X[20_000:]).mean())
    assert 0.035 < np.mean(rates) < 0.062


def test_labels_and_groups_follow_their_rows():
    X = np.random.default_rng(0).normal(size=(5000, 2))
    detector = Detector().fit(
        X, np.where(X[:, 0] > 0, "right", "left"), groups=np.arange(5000) // 5
    )
    assert list(detector.inspect(np.array([[1.0, 0], [-1, 0]])).prediction) == ["right", "left"]


def test_a_view_that_wants_more_gets_everything():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    assert Detector(["raw:knn(max_reference=50000)"]).fit(X).info()["n_sampled"] is None


def test_a_sampled_fit_still_gives_each_row_its_whole_past(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_TRAINING", 1500)
    train, later = cut(sensors(12_000), 10_000)
    later.loc[1000, "heat"] += 0.9
    detector = Detector(time="time", alpha=0.01).fit(train)
    assert detector.info()["n_sampled"] < 1600
    flags = detector.is_outlier(later)
    assert flags[1000]
    assert flags.mean() < 0.03
