"""What every calibrator must do, on scores that are independent."""

import json

import numpy as np
import pytest
from scipy.stats import false_discovery_control

from oodit.calibration import CALIBRATORS
from oodit.calibration.conformal import FixedCalibrator
from oodit.calibration.few import FewCalibrator
from oodit.calibration.forward import ForwardCalibrator

BUILDERS = {
    "calibration": lambda scores: FixedCalibrator.fit([scores], "split"),
    "calibration/few": lambda scores: FewCalibrator.fit([scores], "cross"),
    "calibration/forward": lambda scores: ForwardCalibrator.fit(
        np.array_split(scores, 5), "forward"
    ),
}
DRAWS = {
    "smooth": lambda random, count: random.normal(size=count),
    "heavy": lambda random, count: 1000 + random.pareto(1, count),
    "tied": lambda random, count: random.poisson(3, count).astype(float),
}


@pytest.fixture(params=CALIBRATORS)
def build(request):
    return BUILDERS[request.param]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_its_answers_agree(build, draw):
    random = np.random.default_rng(0)
    calibrator, new = build(draw(random, 300)), np.sort(draw(random, 2000) * 1.3)
    p_values = calibrator.p_values(new)
    assert np.all(np.diff(p_values) <= 0)
    assert np.isin(p_values, calibrator.levels).all()
    assert np.isnan(calibrator.p_values(np.array([np.nan]))).all()
    for alpha in (0.001, 0.01, 0.05, 0.5):
        np.testing.assert_array_equal(p_values <= alpha, new > calibrator.threshold(alpha))
        assert calibrator.chance(alpha) <= calibrator.highest_chance(alpha)
    tally = calibrator.tally(p_values)
    np.testing.assert_array_equal(np.repeat(calibrator.levels, tally), np.sort(p_values))
    counted = np.maximum(p_values, calibrator.resolution)
    rejected = p_values <= calibrator.fdr_cutoff(tally, 0.4)
    np.testing.assert_array_equal(rejected, false_discovery_control(counted) <= 0.4)
    summary = json.loads(json.dumps(calibrator.summary(0.05)))
    assert summary["guarantee"]
    assert 0 <= summary["false_alarm_range"][0] <= summary["false_alarm_range"][1] <= 1


@pytest.mark.slow
@pytest.mark.parametrize("refits", [False, True])
def test_it_flags_alpha_of_known_scores(build, refits):
    random, rates = np.random.default_rng(0), []
    for _ in range(300):
        calibrator = build(random.normal(5 * refits, size=199))
        calibrator = calibrator.refitted(random.normal(size=199)) if refits else calibrator
        rates.append(np.mean(calibrator.p_values(random.normal(size=500)) <= 0.05))
    assert 0.046 < np.mean(rates) < 0.054


def test_it_can_be_stored(build):
    calibrator, new = build(np.random.default_rng(0).normal(size=100)), np.linspace(-3, 3, 50)
    restored = type(calibrator).from_state(calibrator.state())
    np.testing.assert_array_equal(restored.p_values(new), calibrator.p_values(new))
    assert restored.summary(0.05) == calibrator.summary(0.05)
