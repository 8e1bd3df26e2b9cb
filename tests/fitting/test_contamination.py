import numpy as np
import pandas as pd
import pytest
from samples import digits, sentences

from oodit import Detector, InputError, OoditWarning


def normal(rows, seed, shifted=0, by=6.0):
    X = np.random.default_rng(seed).normal(size=(rows, 8))
    X[:shifted] += by
    return X


@pytest.mark.parametrize("count", [4, 10, 50])
@pytest.mark.parametrize("by", [6.0, -9999 * np.eye(8)[0]], ids=["cluster", "marker"])
@pytest.mark.filterwarnings("ignore:Some training values")
def test_far_rows_neither_vouch_for_each_other_nor_hide_other_faults(count, by):
    count = max(count, 8) if np.isscalar(by) else count
    X, like_it = normal(1000, 0, count, by), normal(100, 1, 100, by)
    with pytest.warns(OoditWarning, match=rf"aside {count} of the 1,000 .*such as 0, 1, 2, 3"):
        detector = Detector(alpha=0.01).fit(X)
    assert detector.is_outlier(like_it).all()
    assert detector.is_outlier(normal(100, 2, 100, 8 * np.eye(8)[3])).mean() > 0.95
    assert 0.002 < detector.is_outlier(normal(3000, 3)).mean() < 0.02
    assert detector.info()["n_set_aside"] == count
    is_trimmed = detector.info()["guarantee"].startswith(
        f"approximate (contamination): the {count - 5} "  # half of alpha is kept
    )
    assert is_trimmed == (count > 5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("method", ["split", "cross"])
@pytest.mark.parametrize(("share", "expected"), [(0.02, 0.05), (0.05, 0.075)])
def test_far_rows_that_are_normal_count_towards_alpha(share, expected, method):
    rates = []
    for trial in range(8):
        detector = Detector(random_state=trial, calibration_method=method)
        detector.fit(normal(1000, trial, int(1000 * share)))
        assert detector.info()["n_set_aside"] == 1000 * share
        flagged = detector.is_outlier(normal(2000, 100 + trial, int(2000 * share)))
        assert flagged[: int(2000 * share)].all()
        rates.append(flagged.mean())
    assert expected - 0.012 < np.mean(rates) < expected + 0.008


@pytest.mark.filterwarnings("ignore:.*(small cluster|Some training values)")
def test_far_rows_stay_on_request_and_as_a_group_or_a_second_population():
    X = normal(1000, 0, 30)
    kept = Detector(contamination=0).fit(X)
    grouped = Detector().fit(X, groups=np.arange(1000) // 30)
    for detector in (kept, grouped, Detector().fit(normal(1000, 0, 150))):
        assert detector.info()["n_set_aside"] == 0
    mixed = normal(3000, 1, 90)
    assert 0.03 < kept.is_outlier(mixed).mean() < 0.07


CLEAN = {
    "cauchy": lambda random, shape: random.standard_cauchy(shape),
    "lognormal": lambda random, shape: random.lognormal(0, 2, shape),
    "counts": lambda random, shape: random.poisson([0.05, 0.2, 0.5, 3], shape),
    "zeros": lambda random, shape: (
        random.lognormal(3, 1, shape) * (random.random(shape) < [0.02, 0.12, 0.5, 1])
    ),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("method", ["split", "cross"])
@pytest.mark.parametrize("shape", CLEAN)
def test_heavy_tails_and_ties_are_not_trimmed(shape, method):
    rates, aside = [], []
    for trial in range(10):
        X = CLEAN[shape](np.random.default_rng(trial), (3000, 4))
        detector = Detector(random_state=trial, calibration_method=method).fit(X[:1000])
        rates.append(detector.is_outlier(X[1000:]).mean())
        aside.append(detector.info()["n_set_aside"])
    assert np.mean(aside) < 1
    assert 0.03 < np.mean(rates) < 0.058


@pytest.mark.slow
@pytest.mark.parametrize("by", [2.5, 7 * np.eye(8)[0]])
def test_a_nearer_cluster_is_warned_of_and_set_aside_on_request(by):
    X, like_it = normal(1000, 0, 10, by), normal(300, 1, 300, by)
    with pytest.warns(OoditWarning, match=r"small cluster.*such as \d, .*--contamination"):
        assert Detector().fit(X).is_outlier(like_it).mean() > 0.7
    assert Detector(contamination=0.05).fit(X).is_outlier(like_it).mean() > 0.95


@pytest.mark.slow
def test_a_small_class_is_no_such_cluster_and_is_not_lost():
    X, y = normal(1000, 0, 30), np.arange(1000) < 30
    y = np.where(y, "rare", "common")
    Detector().fit(X, y)  # a warning would fail the test
    results = Detector(contamination=0.02).fit(X, y).inspect(normal(200, 1, 200))
    assert (results.prediction == "rare").all()
    assert (results.verdict == "unknown").mean() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("method", ["split", "cross"])
@pytest.mark.parametrize("share", [0, 0.02, 0.05])
def test_the_rate_stays_within_what_info_says(method, share):
    rates, inside = [], []
    for trial in range(12):
        X = normal(800, trial, int(800 * share))
        detector = Detector(["raw:knn"], 0.05, trial, contamination=0.05, calibration_method=method)
        detector.fit(X)
        rates.append(detector.is_outlier(normal(2000, 100 + trial)).mean())
        high = detector.info()["false_alarm_range"][1]
        inside.append(rates[-1] <= high + 0.01)
    assert 0.03 < np.mean(rates) < 0.075
    assert np.mean(inside) >= 0.8
    assert detector.info()["guarantee"].startswith("approximate (contamination)")
    assert detector.recalibrate(normal(200, 99)).info()["guarantee"].startswith("exact")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@pytest.mark.parametrize("kind", ["images", "text", "table", "trained"])
def test_every_kind_of_data(kind):
    random, views = np.random.default_rng(0), None
    if kind == "text":
        known, views = list(sentences(400)[0]), ["raw:knn(metric=cosine)"]
        junk = [
            f"ZZQX-{number}-QQZX-XXQZ lorem ipsum dolor sit amet consectetur"
            for number in range(40)
        ]
        train = known + junk[:16]
    elif kind == "images":
        known = digits(images=True).train[:400]
        junk = random.integers(200, 256, (40, *known.shape[1:])).astype(known.dtype)
        train = np.concatenate([known, junk[:16]])
    else:
        train, junk = (
            pd.DataFrame(x).add_prefix("x") for x in (normal(400, 0, 16), normal(40, 1, 40))
        )
        views = ["autoencoder(epochs=20):knn"] if kind == "trained" else None
    assert kind == "table" or Detector(views).fit(train).is_outlier(junk[16:]).mean() < 0.7
    assert Detector(views, contamination=0.05).fit(train).is_outlier(junk[16:]).mean() > 0.9


@pytest.mark.slow
def test_the_command_line(cli):
    np.save("x.npy", normal(300, 0, 6))
    assert "set aside" in cli("fit x.npy --contamination 0.05 -o m").out
    assert "were dropped" in " ".join(cli("info m").out.split())
    cli("fit x.npy --contamination 5 -o m").refused("under 0.5")
    with pytest.raises(InputError, match="contamination"):
        Detector(contamination="auto").fit(normal(50, 0))
