import numpy as np
import pytest
import torch
from fitted_parts import NEW, Y, Z, scorer
from scipy import stats

from oodit.methods.scorers.dirichlet import dirichlet_prediction, evidential_loss
from oodit.numerics.networks.flows import RadialFlows
from oodit.numerics.networks.training import seeded
from oodit.parts import Encoding


def plane(reach, steps):
    axis = np.linspace(-reach, reach, steps, dtype=np.float32)
    return np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2), float(axis[1] - axis[0]) ** 2


def test_the_dirichlet_formulas_by_sampling():
    alpha, wrong = np.array([4.0, 2.0, 1.5]), np.array([1.0, 2.0, 1.5])
    draws = np.random.default_rng(0).dirichlet(alpha, 100_000)
    opinion = dirichlet_prediction(alpha[None])
    assert opinion.aleatoric[0] == pytest.approx(stats.entropy(draws, axis=1).mean(), abs=3e-3)
    assert opinion.epistemic[0] == 3 / 7.5
    divergence = -stats.dirichlet(wrong).entropy() - np.log(2)  # the flat density is 2
    expected = np.square(draws - [1, 0, 0]).sum(axis=1).mean() + 0.5 * divergence
    assert evidential_loss(torch.tensor(alpha[None]), torch.tensor([0]), 0.5) == pytest.approx(
        expected, abs=3e-3
    )


@pytest.mark.slow
def test_flows_integrate_to_one():
    points, area = plane(25, 400)
    assert np.exp(
        -scorer("flow(epochs=40)", Z[:, :2]).score(Encoding(points))
    ).sum() * area == pytest.approx(1, abs=0.02)
    with seeded(0), torch.no_grad():
        flows = RadialFlows(2, 3, 4)
        for weights in flows.parameters():
            weights.normal_(0, 0.5)
        np.testing.assert_allclose(
            flows(torch.tensor(points)).exp().sum(dim=0) * area, 1, atol=0.01
        )


def test_a_posterior_network_shares_out_each_class_count():
    part = scorer("posterior-network(epochs=3,dimensions=2)")
    with torch.no_grad():
        latent = part.module.scaler(torch.tensor(NEW))
        counts = part.log_evidence(latent).exp().numpy()
        np.testing.assert_allclose(
            counts / (4 * np.pi),
            np.bincount(Y) * part.module.network(latent).exp().numpy(),
            atol=1e-4,
        )
    assert part.predict_classes(Encoding(NEW * 1e3)).epistemic.min() > 0.99


def test_gmm_nears_the_true_density():
    random = np.random.default_rng(0)
    parts = [
        stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]),
        stats.multivariate_normal([5, 0], 4),
    ]
    X = np.vstack([parts[0].rvs(6000, random), parts[1].rvs(2000, random)]).astype(np.float32)
    found = scorer("gmm", X, np.repeat([0, 1], [6000, 2000])).score(Encoding(X[::80]))
    np.testing.assert_allclose(
        found, -np.log(0.75 * parts[0].pdf(X[::80]) + 0.25 * parts[1].pdf(X[::80])), rtol=0.06
    )
