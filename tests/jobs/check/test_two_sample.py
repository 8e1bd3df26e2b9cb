import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import fisher_exact

import oodit
from oodit.jobs.check.check import Check, WindowedCheck
from oodit.jobs.check.two_sample import largest_rise, latent_shift
from oodit.model.profile.kernel_mean import KernelMean, Latent
from oodit.model.profile.variation import Order, Variation


@given(st.integers(0, 200), st.integers(1, 60))
def test_a_share_is_tested_as_fisher_does(known, new):
    change = largest_rise(np.array([known / 200]), np.array([new / 60]), (200, 60), None, 0)
    table = [[new, 60 - new], [known, 200 - known]]
    expected = fisher_exact(table, alternative="greater").pvalue if new / 60 > known / 200 else 1
    assert change.p_value == pytest.approx(expected, rel=1e-6)


def test_the_effect_is_cohens_h():
    change = largest_rise(np.array([0.5, 0.5]), np.array([0.5, 0.75]), (99, 99), None, np.log(2))
    assert (change.place, change.effect) == (1, pytest.approx(np.pi / 6))


def test_the_features_give_the_gaussian_kernel():
    points = np.random.default_rng(0).normal(size=(200, 700))
    found = KernelMean.fit(Latent(), points, None, 0)
    features = found.features(points)
    kernel = np.exp(-cdist(points, points, "sqeuclidean") * found.signs[0] ** 2 / 2)
    assert np.abs(features @ features.T - kernel).mean() < 0.06


@pytest.mark.slow
@pytest.mark.parametrize(("known", "new", "width"), [(40, 5, 2), (500, 50, 1), (200, 2000, 50)])
def test_the_latents_p_value_is_valid_with_heavy_tails(known, new, width):
    random, p_values = np.random.default_rng(0), []
    for seed in range(30):
        mean = KernelMean.fit(Latent(), random.standard_t(2, (known, width)), None, seed)
        for _ in range(10):
            sums = mean.features(random.standard_t(2, (new, width))).sum(axis=0)
            p_values.append(latent_shift(mean, sums, new).p_value)
    assert np.mean(np.array(p_values) <= 0.05) <= 0.05


def test_the_design_effect_of_days_that_differ():
    """Each day of 200 rows has a level of its own, with a twentieth of the variance."""
    random = np.random.default_rng(0)
    values = np.repeat(random.normal(size=(128, 9)), 200, axis=0) + random.normal(
        0, 19**0.5, (25_600, 9)
    )
    variation = Variation.fit(values, Order(np.linspace(0, 1, 25_600), 25_600, True))
    assert 1 <= variation.design_effect(200) / (1 + 199 / 20) <= 1.8
    shuffled = Variation.fit(values, Order(random.random(25_600), 25_600, True))
    assert shuffled.design_effect(200) < 1.3


@pytest.mark.slow
def test_a_clean_stream_seldom_fails_however_often_it_is_looked_at():
    random, failed = np.random.default_rng(0), 0
    for _ in range(30):
        detector = oodit.Detector("raw:mahalanobis").fit(random.normal(size=(500, 3)))
        model = detector.inspect_batches([]).model
        check, verdicts = WindowedCheck(Check(model, 0.05, significance=0.2), 100), []
        for shift in [0] * 60 + [1]:
            (scored,) = model.stream(model.open(random.normal(shift, size=(100, 3))))
            assert check.add(model.observe(scored))
            verdicts.append(check.verdict["passed"])
        assert not verdicts.pop()
        failed += not all(verdicts)
    assert failed <= 0.2 * 30
