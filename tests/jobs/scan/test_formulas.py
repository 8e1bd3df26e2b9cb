"""The posterior of a label, and the evidence in a tail."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax

from oodit.jobs.scan import tails
from oodit.jobs.scan.label_noise import Votes, true_classes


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
