"""The false-alarm rate and the false discovery rate, by simulation."""

import numpy as np
import pandas as pd
import pytest
from samples import blobs
from scipy import stats

from oodit import Detector

pytestmark = pytest.mark.slow


def rates(draw, rows, trials, alpha=0.05, **options):
    """`draw(count, seed)` gives inputs and labels. One real false-alarm rate for each fit."""
    found = []
    for trial in range(trials):
        detector = Detector(alpha=alpha, random_state=trial, examples=False, **options)
        found.append(
            detector.fit(*draw(rows, 2 * trial)).is_outlier(draw(500, 2 * trial + 1)[0]).mean()
        )
    return np.array(found)


def unlabelled(rows, seed):
    return blobs(rows, seed=seed)[0], None


@pytest.mark.parametrize(
    "views", [["raw:knn"], ["raw:knn(k=1)", "pca:residual", "raw:forest-entropy(n_trees=20)"]]
)
def test_a_split_gives_alpha_on_average(views):
    found = rates(
        lambda n, seed: blobs(n, seed=seed), 495, 120, views=views, calibration_method="split"
    )
    assert found.mean() == pytest.approx(0.05, abs=3 * stats.sem(found))  # 99 held out: exactly 5%


@pytest.mark.parametrize(("rows", "trials"), [(100, 50), (450, 25)])
def test_cross_fitting_is_neither_rash_nor_timid(rows, trials):
    assert 0.03 < rates(unlabelled, rows, trials).mean() < 0.06


def test_one_percent():
    assert 0.005 < rates(unlabelled, 2000, 6, alpha=0.01).mean() < 0.015


def test_wide_data_with_few_rows_and_empty_columns():
    def draw(rows, seed):
        return np.random.default_rng(seed).normal(size=(rows, 512)) * (np.arange(512) > 40), None

    assert rates(draw, 50, 25).mean() < 0.06
    assert Detector().fit(draw(50, 0)[0]).is_outlier(2 * draw(20, 1)[0]).all()


@pytest.mark.parametrize("method", ["split", "cross"])
@pytest.mark.parametrize("evenly", [True, False])
def test_copies_do_not_make_calibration_kind(method, evenly):
    def draw(rows, seed):
        copies = (
            1 if seed % 2 else 10 if evenly else np.random.default_rng(seed).integers(5, 15, rows)
        )
        return np.repeat(blobs(rows, seed=seed)[0], copies, axis=0), None

    with pytest.warns(UserWarning, match="copies"):
        assert rates(draw, 300, 8, calibration_method=method).mean() < 0.075


def test_natural_repeats_are_all_kept():
    def draw(rows, seed):
        return np.random.default_rng(seed).poisson(0.3, (rows, 3)).clip(0, 3), None

    detector = Detector().fit(draw(2000, 0)[0])
    assert detector.info()["n_training"] == 2000
    assert detector.is_outlier([[3, 3, 3]])[0]
    assert rates(draw, 600, 10).mean() < 0.06


def test_groups_are_held_out_together():
    def patients(count, seed):
        random = np.random.default_rng(seed)
        return np.repeat(random.normal(size=(count, 5)), 5, axis=0) + 0.01 * random.normal(
            size=(5 * count, 5)
        )

    X, new, views = patients(300, 0), patients(400, 1), ["raw:knn(k=1)"]
    assert Detector(views).fit(X).is_outlier(new).mean() > 0.9
    assert Detector(views).fit(X, groups=np.arange(1500) // 5).is_outlier(new).mean() < 0.09


def test_a_long_tail_of_categories_is_calibrated_and_hides_no_other_novelty():
    def draw(rows, seed):
        random = np.random.default_rng(seed)
        shop = [f"s{n}" for n in random.zipf(1.5, rows)]
        return pd.DataFrame(
            {
                "shop": shop,
                "size": random.normal(size=rows),
                "unit": random.choice(["g", "kg"], rows),
            }
        ), None

    assert rates(draw, 500, 10).mean() < 0.065
    table = Detector().fit(draw(500, 0)[0]).inspect(draw(30, 1)[0].assign(unit="lb"))
    assert (table.verdict == "unknown").all()
    assert table.reason.str.contains('unit = "lb"').all()


def test_the_false_discovery_rate_holds():
    false_shares, powers = [], []
    for trial in range(40):
        train, calibration, new = (
            blobs(n, seed=3 * trial + i)[0] for i, n in enumerate([200, 1000, 300])
        )
        new[:60] += 2.5
        detector = Detector(["raw:knn"]).fit(train, calibration=calibration)
        flagged = detector.inspect(new, fdr=0.2).verdict == "unknown"
        false_shares.append(flagged[60:].sum() / max(flagged.sum(), 1))
        powers.append(flagged[:60].mean())
    assert 0.1 < np.mean(false_shares) < 0.2
    assert np.mean(powers) > 0.8
