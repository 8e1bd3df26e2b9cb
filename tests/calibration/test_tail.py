"""Verdicts at an alpha that the calibration scores are too few for, or that a wild one hides."""

import numpy as np
import pytest
from samples import birds

from oodit import Detector, OoditWarning, View

pytestmark = pytest.mark.filterwarnings("ignore::oodit.OoditWarning")


class Itself:
    def fit(self, Z, y):
        pass

    def outlier_score(self, Z):
        return Z[:, 0]


def calibrated_on(scores):
    return Detector([View("raw", Itself())]).fit([[-1.5], [-2.5]], calibration=scores[:, None])


def test_the_share_halves_as_the_distance_from_the_low_scores_doubles():
    detector = calibrated_on(np.arange(99.0))  # a tenth lie under 9.8, and the highest is 98
    scores = 9.8 + 88.2 * np.array([[1.01], [2.01], [10.1], [101]])
    assert detector.p_value(scores).tolist() == [0.01, 0.005, 0.001, 0.0001]


@pytest.mark.parametrize("wild", [1, 3])
def test_a_few_wild_scores_hide_nothing_and_change_no_counted_p_value(wild):
    detector = calibrated_on(np.append(np.arange(199.0 - wild), [9000] * wild))
    assert detector.p_value([[100.5], [197.5 - wild]]).tolist() == [99 / 200, (2 + wild) / 200]
    with pytest.warns(OoditWarning, match=f"verdicts are estimates.* {wild} wild one"):
        assert detector.inspect([[1000.0]], alpha=0.005).verdict[0] == "unknown"
    assert detector.info()["guarantee"].startswith("exact")
    assert detector.set_params(alpha=0.005).info()["guarantee"].startswith("an estimate")


def test_many_wild_scores_are_a_kind_of_known_input():
    detector = calibrated_on(np.append(np.arange(190.0), [9000] * 9))
    assert detector.p_value([[1000.0]])[0] == 10 / 200


def test_one_broken_training_row_does_not_blind_a_table():
    train = birds(150).astype(object)
    train.loc[7, ["bill_mm", "wing_mm", "mass_g", "ringed", "site"]] = None
    detector, new = Detector(alpha=0.01).fit(train), birds(500, seed=1)
    assert detector.is_outlier(new.assign(mass_g=36_000)).all()
    assert detector.is_outlier(new).mean() < 0.015


@pytest.mark.slow
@pytest.mark.parametrize("tail", ["normal", "exponential", "lognormal", "pareto"])
def test_the_rate_of_an_estimate_stays_under_alpha_and_gross_outliers_are_caught(tail):
    random, rates = np.random.default_rng(0), []
    draw = (lambda size: random.pareto(1.5, size)) if tail == "pareto" else getattr(random, tail)
    for _ in range(150):
        known = draw(size=40)
        p_values = calibrated_on(known).p_value(np.append(draw(size=3000), 1e4)[:, None])
        rates.append([np.mean(p_values[:-1] <= 0.01), p_values[-1] <= 0.01])
    false_alarms, caught = np.mean(rates, axis=0)
    assert false_alarms < 0.0125
    assert false_alarms > 0.004 or tail != "pareto"
    assert caught > 0.98
