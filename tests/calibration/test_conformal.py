import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from oodit.calibration.conformal import FixedCalibrator, anomalies_among
from oodit.calibration.forward import ForwardCalibrator
from oodit.core import fdr_cutoff

scores = st.lists(st.integers(0, 12), min_size=1, max_size=40).map(lambda s: np.array(s, float))


@given(scores, scores, st.floats(0.01, 0.99))
def test_p_values_thresholds_and_benjamini_hochberg(known, new, rate):
    calibration = FixedCalibrator.fit([known], "given")
    p_values = calibration.p_values(new)
    ranks = np.array([(1 + np.sum(known >= s)) / (len(known) + 1) for s in new])
    least = calibration.resolution
    np.testing.assert_array_equal(np.maximum(p_values, least), np.maximum(ranks, least))
    np.testing.assert_array_equal(p_values, calibration.p_values(new * (1 + 1e-13)))
    np.testing.assert_array_equal(p_values <= rate, new > calibration.threshold(rate))
    flagged = p_values <= fdr_cutoff(calibration.levels, calibration.tally(p_values), rate)
    np.testing.assert_array_equal(
        flagged, stats.false_discovery_control(p_values) <= rate * (1 + 1e-12)
    )


def test_the_stated_range_covers_nine_fits_in_ten():
    random = np.random.default_rng(0)
    fits = [FixedCalibrator.fit([random.random(150)], "split") for _ in range(1000)]
    low, high = fits[0].false_alarm_range(0.05)
    assert np.mean([low <= 1 - fit.threshold(0.05) <= high for fit in fits]) == pytest.approx(
        0.9, abs=0.03
    )


def test_only_scores_beyond_the_tail_are_counted():
    scores = np.random.default_rng(0).exponential(size=4000)
    assert anomalies_among(scores, 0.05) < 20
    scores[:100] += 30
    assert anomalies_among(scores, 0.05) == pytest.approx(100, abs=15)
    assert anomalies_among(scores, 0.01) <= 53
    assert anomalies_among(np.zeros(500), 0.05) == anomalies_among(scores[:5], 0.05) == 0


def test_the_cutoff_is_that_of_benjamini_and_hochberg():
    p_values = np.random.default_rng(0).random(500) ** 3
    expected = stats.false_discovery_control(p_values) <= 0.1
    cutoff = fdr_cutoff(*np.unique(p_values, return_counts=True), 0.1)
    assert np.array_equal(p_values <= cutoff, expected)


@pytest.mark.parametrize("run", [1, 10, 30])
def test_scores_that_come_in_runs_keep_the_rate(run):
    random, rates = np.random.default_rng(0), []
    for _ in range(400):
        scores = np.repeat(random.exponential(size=1500 // run), run)
        calibrator = ForwardCalibrator.fit(np.array_split(scores, 5), "forward")
        rates.append(np.exp(-calibrator.threshold(0.01)))
    # Plain ranks give 1.3% and 2% for the longer runs.
    assert 0.005 < np.mean(rates) < 0.012
