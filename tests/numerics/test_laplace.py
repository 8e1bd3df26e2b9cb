import numpy as np
import pytest
import torch
from fitted_parts import Y, Z
from scipy import optimize, special

from oodit.numerics.uncertainty.laplace import Posterior, softmax_hessian


def test_laplace_against_a_brute_force_hessian():
    features, weights = Z[:50].astype(float) / 4, np.random.default_rng(0).normal(size=(3, 4))

    def loss(flat):
        logits = torch.tensor(features) @ flat.reshape(3, 4).T
        return torch.nn.functional.cross_entropy(logits, torch.tensor(Y[:50]), reduction="sum")

    hessian = torch.autograd.functional.hessian(loss, torch.tensor(weights.ravel())).numpy()
    probabilities = special.softmax(features @ weights.T, axis=1)
    np.testing.assert_allclose(
        softmax_hessian(features, probabilities, True)[0], hessian, atol=1e-10
    )
    np.testing.assert_allclose(
        softmax_hessian(features, probabilities, False)[1], hessian[4:8, 4:8], atol=1e-10
    )

    def minus_evidence(d):
        return (
            d * np.sum(weights**2) - 12 * np.log(d) + np.linalg.slogdet(hessian + d * np.eye(12))[1]
        )

    posterior = Posterior.fit(features, weights, None)
    best = optimize.minimize_scalar(minus_evidence, bounds=(1e-3, 100)).x
    assert posterior.prior_precision == pytest.approx(best, rel=1e-3)
    root = (posterior.sample(np.eye(12).reshape(12, 3, 4)) - weights).reshape(12, 12)
    np.testing.assert_allclose(root.T @ root, np.linalg.inv(hessian + best * np.eye(12)), atol=5e-3)
