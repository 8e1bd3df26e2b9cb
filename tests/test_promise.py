"""The false-alarm rate and the false discovery rate, by simulation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs
from scipy import stats
from sklearn import metrics as oracle

from oodit import Detector
from oodit.evaluation import metrics
from oodit.pipeline.calibration import Calibration
from oodit.pipeline.fusion import Fusion

scores = st.lists(st.integers(0, 12), min_size=1, max_size=40).map(lambda s: np.array(s, float))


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


@given(scores, scores, st.floats(0.01, 0.99))
def test_p_values_thresholds_and_benjamini_hochberg(known, new, rate):
    calibration = Calibration.fit(known, "given")
    p_values = calibration.p_values(new)
    np.testing.assert_array_equal(
        p_values, [(1 + np.sum(known >= s)) / (len(known) + 1) for s in new]
    )
    np.testing.assert_array_equal(p_values, calibration.p_values(new * (1 + 1e-13)))
    np.testing.assert_array_equal(p_values <= rate, new > calibration.threshold(rate))
    flagged = p_values <= calibration.fdr_cutoff(calibration.tally(p_values), rate)
    np.testing.assert_array_equal(
        flagged, stats.false_discovery_control(p_values) <= rate * (1 + 1e-12)
    )


def test_the_stated_range_covers_nine_fits_in_ten():
    random = np.random.default_rng(0)
    fits = [Calibration.fit(random.random(150), "split") for _ in range(1000)]
    low, high = fits[0].false_alarm_range(0.05)
    assert np.mean([low <= 1 - fit.threshold(0.05) <= high for fit in fits]) == pytest.approx(
        0.9, abs=0.03
    )


def test_one_certain_view_is_not_drowned_and_ranking_goes_on():
    fusion = Fusion.fit(np.random.default_rng(0).normal(size=(2000, 5)), np.ones(5))
    certain, more, all_mild = fusion.apply(
        np.array([[5, -3, -3, -3, -3], [50, -3, -3, -3, -3], [1.0] * 5])
    )
    assert more > certain > 2 * all_mild
    np.testing.assert_allclose(fusion.evidence(np.full((1, 5), 1.645)), -np.log(0.05), rtol=0.07)


@given(scores, scores)
def test_metrics_match_scikit_learn(known, unknown):
    sides, both = np.repeat([0, 1], [len(known), len(unknown)]), np.append(known, unknown)
    found = metrics.detection_metrics(known, unknown)
    assert found == metrics.detection_metrics(known + 1000, unknown + 1000)
    assert found["auroc"] == pytest.approx(oracle.roc_auc_score(sides, both))
    for side, truth, values in [("unknown", sides, both), ("known", 1 - sides, -both)]:
        assert found[f"aupr_{side}_positive"] == pytest.approx(
            oracle.average_precision_score(truth, values)
        )
        false, true, _ = oracle.roc_curve(truth, values, drop_intermediate=False)
        assert found[f"fpr95_{side}_positive"] == pytest.approx(false[true >= 0.95 - 1e-12].min())


def test_the_auroc_interval_covers_the_truth():
    random, truth = np.random.default_rng(0), stats.norm.cdf(1.5 / 2**0.5)
    intervals = [
        metrics.auroc_interval(random.normal(size=80), random.normal(1.5, 1, 50))
        for _ in range(600)
    ]
    assert np.mean([low < truth < high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)
