import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as oracle

from oodit.jobs.evaluate import metrics

scores = st.lists(st.integers(0, 12), min_size=1, max_size=40).map(lambda s: np.array(s, float))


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


def test_both_figures_of_pixels_follow_their_definitions():
    regions = np.zeros((2, 60, 60), bool)
    regions[0, :30, :20], regions[1, 50:53, 50:53] = True, True
    mask = regions.any(axis=0)
    heat = np.random.default_rng(0).random(mask.shape) + 0.6 * regions[0] + 0.1 * regions[1]
    tally = metrics.PixelTally()
    tally.add(heat, mask)
    thresholds = np.quantile(heat[~mask], 1 - np.linspace(0, 0.3, 3000))
    overlaps = [np.mean(heat[region][:, None] > thresholds) for region in regions]
    expected = {
        "pixel_auroc": oracle.roc_auc_score(mask.ravel(), heat.ravel()),
        "aupro": np.mean(overlaps),
    }
    assert tally.metrics() == pytest.approx(expected, abs=2e-3)
