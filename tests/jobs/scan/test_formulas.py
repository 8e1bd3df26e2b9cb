"""The posterior of a label, and the evidence in a tail."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax

from oodit.jobs.scan import tails
from oodit.jobs.scan.label_noise import Votes, true_classes
from oodit.jobs.scan.screening import beyond_gap


def test_the_posterior_is_that_of_bayes_rule_under_the_true_confusions():
    random = np.random.default_rng(0)
    logs = log_softmax(4 * random.normal(size=(20_000, 3)), axis=1)
    truth = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    confusion = np.array([[0.8, 0.2, 0], [0, 0.95, 0.05], [0, 0, 1]])
    given = (random.random((20_000, 1)) > confusion[truth].cumsum(axis=1)).sum(axis=1)
    classes = (given[:, None] + np.arange(3)) % 3
    ordered = np.take_along_axis(logs, classes, axis=1)
    posterior = true_classes(Votes(classes, ordered[..., None] / 2), 3)[0]
    expected = softmax(ordered + np.log(confusion[classes, given[:, None]] + 1e-12), axis=1)
    assert np.abs(posterior - expected).mean() < 0.01


@pytest.mark.parametrize("shape", [0, 0.15])
def test_the_tail_is_recovered_from_below_the_outliers(shape):
    scores = stats.genpareto(shape).rvs(200_000, random_state=0)
    spoilt = np.where(scores > np.quantile(scores, 0.95), 1e6, scores)
    points = stats.genpareto(shape).isf([0.5, 0.2])
    np.testing.assert_allclose(
        tails.evidence(points, spoilt, 0.1, shape), -np.log([0.5, 0.2]), 0.02
    )
    far = stats.genpareto(shape).isf([1e-3, 1e-5])
    np.testing.assert_allclose(tails.evidence(far, spoilt, 0.1, shape), -np.log([1e-3, 1e-5]), 0.03)


def _flags(scores, most):
    p_values = tails.p_values(scores, np.ones(len(scores), bool), 0.1, most)
    return stats.false_discovery_control(p_values) <= 0.05


def test_clean_scores_get_even_p_values_and_seldom_a_flag():
    draws = np.random.default_rng(0).exponential(size=(300, 2000))
    assert 0.02 < np.mean([_flags(scores, 0.05).any() for scores in draws]) < 0.12
    p_values = np.array([tails.p_values(s, np.ones(2000, bool), 0.1, 0.05) for s in draws])
    for level in (0.001, 0.01, 0.05):
        assert 0.9 * level < np.mean(p_values <= level) < 1.25 * level


def test_outliers_that_stand_out_no_longer_hide_the_others():
    draws = np.random.default_rng(0).exponential(size=(100, 2000))
    draws[:, :100] = np.linspace(4, 14, 100)
    once, again = (np.array([_flags(scores, most) for scores in draws]) for most in (0, 0.05))
    assert again[:, :100].mean() > once[:, :100].mean() + 0.1
    assert 0.01 < again[:, 100:].sum() / again.sum() < 0.05


def test_a_heavy_tail_has_no_gap_but_a_cluster_beyond_it_does():
    heavy = 1 + stats.pareto(0.3).ppf(np.linspace(0, 0.999, 5000))
    assert beyond_gap(heavy, 0, 0.45).mean() < 0.01
    spoilt = np.append(np.linspace(1, 2, 700), np.linspace(3, 5, 300))
    assert list(np.flatnonzero(beyond_gap(spoilt, 2, 0.45))) == list(range(700, 1000))
