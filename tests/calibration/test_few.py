import numpy as np
import pytest
from scipy import stats

from oodit.calibration.few import FewCalibrator

DRAWS = {
    "log-normal": (lambda random, size: random.lognormal(-2, 0.25, size), 0.03, 0.055),
    "the highest of many": (lambda random, size: 4 + random.gumbel(size=size), 0.03, 0.07),
    "one in ten is odd": (
        lambda random, size: random.lognormal(0, 0.1, size) + (random.random(size) < 0.1),
        0.03,
        0.1,
    ),
}


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_threshold_is_students_limit_for_one_more_score(repeats):
    scores = np.repeat([0.10, 0.12, 0.13, 0.15], repeats)
    calibrator, logs = FewCalibrator.fit([scores], "cross"), np.log(scores)
    variance = (3 * logs.var(ddof=1) + 4 * 0.25**2) / 7 if repeats == 1 else logs.var(ddof=1)
    limit = np.exp(stats.t.ppf(0.95, 7, logs.mean(), (variance * (1 + 1 / len(logs))) ** 0.5))
    assert calibrator.threshold(0.05) == pytest.approx(limit, rel=0.01)
    assert calibrator.threshold(0.01) > 4 * limit - 3 * scores.max()
    assert calibrator.refitted(3 * scores).threshold(0.05) == pytest.approx(3 * limit, rel=0.01)
    assert calibrator.rescaled(2 * scores).threshold(0.05) == pytest.approx(2 * limit, rel=0.01)


@pytest.mark.parametrize("scores", [[1, 1, 1], [1, 1.1, 1.2, 9], [1] * 15 + [2], [0, 1, 2, 3, 4]])
def test_what_is_counted_is_told_from_what_is_estimated(scores):
    calibrator, new = (
        FewCalibrator.fit([np.array(scores, float)], "cross"),
        np.geomspace(0.5, 1e5, 999),
    )
    assert calibrator.resolution == 1 / (len(scores) + 1)
    assert calibrator.summary(0.05)["guarantee"].startswith("an estimate")
    assert calibrator.threshold(0.05) > max(scores)
    for alpha in (0.001, 0.05, 0.055, 0.1, 0.5):
        np.testing.assert_array_equal(
            calibrator.p_values(new) <= alpha, new > calibrator.threshold(alpha)
        )


@pytest.mark.parametrize("count", [4, 8, 16])
@pytest.mark.parametrize(("draw", "low", "high"), DRAWS.values(), ids=DRAWS)
def test_it_flags_about_alpha(count, draw, low, high):
    random = np.random.default_rng(0)
    limits = [FewCalibrator.fit([draw(random, count)], "cross").threshold(0.05) for _ in range(600)]
    assert low < np.mean(draw(random, (200, 600)) > limits) < high
