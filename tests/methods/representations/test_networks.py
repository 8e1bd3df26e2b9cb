"""What makes each method that method, against its formula or a peer library."""

import numpy as np
import pytest
import torch
from fitted_parts import Y, Z, representation
from samples import blobs, digits
from scipy import stats
from scipy.spatial.distance import pdist

from oodit.methods.representations.autoencoder import divergence_from_prior
from oodit.numerics.networks.training import Plan
from oodit.parts import Batch


def test_the_flow_representation_can_be_inverted():
    part, encoding = representation("flow(epochs=20,standardise=false)", Z, None)
    with torch.no_grad():
        np.testing.assert_allclose(
            part.module.flow.flow().transform.inv(torch.tensor(encoding.latent)), Z, atol=1e-3
        )


def test_the_vae_divergence_and_its_pull_to_the_prior():
    mean, log_variance = torch.tensor([[1.0, -2.0]]), torch.tensor([[0.3, -1.0]])
    normal = torch.distributions.Normal
    expected = torch.distributions.kl_divergence(
        normal(mean, (log_variance / 2).exp()), normal(0, 1)
    ).sum()
    assert divergence_from_prior(mean, log_variance) == pytest.approx(float(expected))
    loose, tight = (
        representation(f"vae(noise={n},epochs=80)", Z, None)[1].latent.std() for n in (0.1, 10)
    )
    assert tight < 0.1 * loose


def test_the_hybrid_weight_trades_classes_for_reconstruction():
    data = digits()
    ends = [
        representation(f"hybrid(weight={w},epochs=25)", data.train, data.labels)[1] for w in (0, 1)
    ]
    accuracies = [np.mean(end.logits.argmax(axis=1) == data.labels) for end in ends]
    assert accuracies[0] > 0.95 > 0.5 > accuracies[1]
    assert ends[1].error.mean() < 0.7 * ends[0].error.mean()


def test_isometric_keeps_distances_better_than_a_classifier():
    X = np.random.default_rng(0).normal(size=(250, 8))
    plain, isometric = (
        stats.pearsonr(
            pdist(X), pdist(representation(f"{name}(epochs=60)", X, (X[:, 0] > 0) * 1)[1].latent)
        )[0]
        for name in ("classifier", "isometric")
    )
    assert isometric > 0.9 > plain


def test_the_lipschitz_bounds_hold():
    part, encoding = representation(
        "bilipschitz(blocks=2,bound=0.3,epochs=40,standardise=false)", Z, Y
    )
    ratios = pdist(encoding.latent) / pdist(Z)
    assert 0.7**2 <= ratios.min() < ratios.max() <= 1.3**2
    for name, weights in part.module.branches.named_parameters():
        assert "bias" in name or np.linalg.norm(weights.detach(), 2) <= 1 + 1e-5


def test_the_papers_layers():
    def shapes(spec):
        part = representation(spec, np.zeros((2, 1, 28, 28), np.float32), np.array([0, 9]))[0]
        return [
            tuple(weights.shape[:2]) for weights in part.module.parameters() if weights.ndim > 1
        ]

    mlp = [(512, 784), (256, 512), (128, 256), (64, 128), (32, 64)]
    cnn = [(32, 1), (64, 32), (128, 64), (256, 128 * 7 * 7), (128, 256), (32, 128)]
    for architecture, layers in [("mlp", mlp), ("cnn", cnn)]:
        options = f"(architecture={architecture},recipe=paper,epochs=1)"
        assert shapes(f"classifier{options}") == [*layers, (10, 32)]
        assert shapes(f"autoencoder{options}") == layers + [pair[::-1] for pair in layers[::-1]]


@pytest.mark.slow
def test_small_data_gets_enough_updates():
    assert Plan().steps(200) == 400
    assert Plan(epochs=4).steps(60_000) == 4 * 469
    data = digits(images=True)
    part = representation(
        "classifier", data.train[:200, None] / np.float32(255), data.labels[:200]
    )[0]
    logits = part.encode(Batch(data.known[:, None] / np.float32(255))).logits
    assert np.mean(logits.argmax(axis=1) == data.known_labels) > 0.9


def test_a_last_minibatch_of_one_row_does_not_derail_training():
    values, labels = blobs(65)
    values[10:50], labels[10:50] = values[0], labels[0]
    encoding = representation("hybrid(batch_size=64,epochs=100,latent_dim=6)", values, labels)[1]
    assert np.mean(encoding.logits.argmax(axis=1) == labels) == 1
    assert encoding.error.mean() < 0.15
