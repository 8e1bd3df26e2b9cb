"""What makes each method that method, against its formula or a peer library."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import blobs, digits
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist, pdist
from sklearn.covariance import LedoitWolf
from sklearn.decomposition import PCA
from sklearn.neighbors import KernelDensity

from oodit import decompose
from oodit.components.representations import REPRESENTATIONS
from oodit.components.representations.vae import divergence_from_prior
from oodit.components.scorers import SCORERS
from oodit.components.scorers.dirichlet import dirichlet_prediction, evidential_loss
from oodit.components.scorers.local_counts import entropy_bounds, support
from oodit.components.scorers.reference import reference_rows
from oodit.data.batch import Batch
from oodit.data.encoding import Encoding
from oodit.numerics.geometry.neighbours import Neighbours
from oodit.numerics.geometry.subspace import Subspace
from oodit.numerics.networks.flows import RadialFlows
from oodit.numerics.networks.training import Plan, seeded
from oodit.numerics.uncertainty.laplace import Posterior, softmax_hessian

Z, Y = blobs(200, 4)
Z, NEW = Z.astype(np.float32), (1.2 * blobs(30, 4, seed=1)[0]).astype(np.float32)


def scorer(spec, latent=Z, labels=Y, **fields):
    part = SCORERS.build(spec)
    part.fit(Encoding(latent, **fields), labels, 0)
    return part


def score(spec):
    return scorer(spec).score(Encoding(NEW))


def representation(spec, values, labels):
    part = REPRESENTATIONS.build(spec)
    part.fit(Batch(values), labels, 0)
    return part, part.encode(Batch(values))


def plane(reach, steps):
    axis = np.linspace(-reach, reach, steps, dtype=np.float32)
    return np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2), float(axis[1] - axis[0]) ** 2


@given(
    st.integers(1, 1200),
    st.integers(1, 9),
    st.sampled_from(["l1", "l2"]),
    st.sampled_from([0, 1e4]),
)
def test_neighbours_are_exact_even_between_distant_clusters(rows, width, norm, gap):
    random = np.random.default_rng(rows)
    points = (
        random.normal(size=(rows + 70, width)) + gap * random.integers(2, size=(rows + 70, 1))
    ).astype("f")
    exact = cdist(points[:70], points[70:], "minkowski", p=int(norm[1]))
    search = Neighbours(points[70:], norm)
    for distances, indices in (
        search.nearest(points[:70], 4),
        search._nearest_with_torch(points[:70], min(4, rows)),
    ):
        np.testing.assert_allclose(distances, np.sort(exact)[:, :4], rtol=1e-5, atol=1e-7 * gap)
        np.testing.assert_allclose(
            np.take_along_axis(exact, indices, 1), distances, rtol=1e-5, atol=1e-7 * gap
        )


def test_knn_and_its_metrics():
    np.testing.assert_allclose(score("knn"), np.sort(cdist(NEW, Z))[:, 4], 1e-6)
    np.testing.assert_allclose(
        score("knn(k=3,average=true,metric=manhattan)"),
        np.sort(cdist(NEW, Z, "cityblock"))[:, :3].mean(1),
        1e-5,
    )
    for metric, origin in [("cosine", 0), ("centred-cosine", Z.mean(axis=0))]:
        expected = np.sqrt(2 * cdist(NEW - origin, Z - origin, "cosine").min(axis=1))
        np.testing.assert_allclose(score(f"knn(k=1,metric={metric})"), expected, 1e-4)


def test_local_knn():
    spacing, distances = np.sort(cdist(Z, Z))[:, 1:11].mean(axis=1), cdist(NEW, Z)
    around = spacing[np.argsort(distances)[:, :10]].mean(axis=1) + spacing.mean() / 2
    ordered = np.sort(distances)
    found, expected = score("local-knn"), ordered[:, :10].mean(axis=1) / around
    untied = ordered[:, 9] < 0.99 * ordered[:, 10]
    np.testing.assert_allclose(found[untied], expected[untied], 1e-5)
    np.testing.assert_allclose(found, expected, 0.1)  # a neighbour near a tie counts for less


def test_the_bounded_reference_keeps_rare_classes():
    labels = np.repeat([0, 1], [5000, 20])
    assert np.bincount(labels[reference_rows(5020, labels, 100, 0)]).tolist() == [80, 20]


def test_kde():
    expected = KernelDensity(bandwidth=0.7).fit(Z).score_samples(NEW)
    np.testing.assert_allclose(score("kde(bandwidth=0.7)"), -expected, 1e-6)


@pytest.mark.parametrize("width", [4, 300])
def test_mahalanobis(width):
    X, y = blobs(120, width)
    X = (X * np.linspace(1, 4, width)).astype(np.float32)
    means = np.array([X[y == c].mean(axis=0) for c in range(3)])
    precision = LedoitWolf(assume_centered=True).fit((X - means[y]).astype(float)).precision_
    expected = cdist(X[:9] + 1, means, "mahalanobis", VI=precision).min(axis=1)
    np.testing.assert_allclose(
        scorer("mahalanobis", X, y).score(Encoding(X[:9] + 1)), expected, 1e-3
    )


def test_pca_and_residual():
    oracle = PCA(2).fit(Z)
    residual = np.linalg.norm(NEW - oracle.inverse_transform(oracle.transform(NEW)), axis=1)
    encoding = representation("pca(latent_dim=2)", Z, None)[0].encode(Batch(NEW))
    np.testing.assert_allclose(np.abs(encoding.latent), np.abs(oracle.transform(NEW)), atol=1e-3)
    np.testing.assert_allclose(encoding.residual, residual, atol=1e-3)
    np.testing.assert_allclose(score("residual(components=2)"), residual, atol=1e-3)
    large = blobs(900, 900, classes=4)[0]  # takes the randomised path
    variances = Subspace.fit(large, 3).split(large)[0].var(axis=0, ddof=1)
    np.testing.assert_allclose(variances, PCA(3).fit(large).explained_variance_, 1e-4)


def test_range():
    part = scorer("range(graded=false)", np.array([[0, 5], [2, 5]], np.float32), None)
    inside, outside, changed = part.score(Encoding(np.array([[1, 5], [4, 5], [1, 5.1]])))
    assert (inside, outside) == (0, np.log(2))
    assert changed == 10


def test_logit_scorers():
    logits = Z[:, :3].astype(float)
    msp, largest, energy, vim = (
        scorer(spec, logits=logits).score(Encoding(Z, logits))
        for spec in ("msp", "max-logit", "energy(temperature=2)", "vim")
    )
    np.testing.assert_allclose(special.expit(-msp), special.softmax(logits, axis=1).max(axis=1))
    np.testing.assert_allclose(largest, -logits.max(axis=1))
    np.testing.assert_allclose(energy, -2 * np.log(np.exp(logits / 2).sum(axis=1)))
    residual = np.linalg.norm(PCA(4).fit_transform(Z)[:, 2:], axis=1)
    virtual = residual * logits.max(axis=1).sum() / residual.sum()
    np.testing.assert_allclose(vim, virtual - special.logsumexp(logits, axis=1), atol=0.02)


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


@pytest.mark.parametrize("name", ["laplace", "ensemble", "dropout", "dropconnect"])
@pytest.mark.parametrize(("measure", "field"), [("entropy", "epistemic"), ("variance", "variance")])
def test_members_differ_and_take_either_measure(name, measure, field):
    part = scorer(f"{name}(members=4,epochs=10,measure={measure})")
    members = part.member_probabilities(NEW)
    assert members.shape == (4, 30, 3)
    assert pdist(members.reshape(4, -1)).min() > 0
    np.testing.assert_allclose(part.score(Encoding(NEW)), getattr(decompose(members), field))


@pytest.mark.parametrize(
    ("name", "shape"), [("dropout", (32, 1, 128)), ("dropconnect", (32, 64, 128))]
)
def test_masks_drop_units_or_weights_at_their_rate(name, shape):
    layer = scorer(f"{name}(rate=0.4,epochs=1)").module.network[2]
    assert layer.masks.shape == shape
    assert layer.masks.float().mean() == pytest.approx(0.6, abs=0.03)
    inputs = torch.linspace(0, 1, 128)[None]
    by_hand = inputs @ (layer.weight * layer.masks[3]).T / 0.6 + layer.bias
    torch.testing.assert_close(layer(inputs)[3], by_hand)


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


def test_the_flow_representation_can_be_inverted():
    part, encoding = representation("flow(epochs=20,standardise=false)", Z, None)
    with torch.no_grad():
        np.testing.assert_allclose(
            part.module.flow.flow().transform.inv(torch.tensor(encoding.latent)), Z, atol=1e-3
        )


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


@given(st.floats(0, 30), st.floats(0, 30))
def test_relative_likelihood_is_the_supremum(positive, negative):
    chances = np.linspace(1e-9, 1 - 1e-9, 100_001)
    log_likelihood = positive * np.log(chances) + negative * np.log(1 - chances)
    expected = np.minimum(np.exp(log_likelihood - log_likelihood.max()), 2 * chances - 1).max()
    assert support(np.array([positive]), np.array([negative]))[0] == pytest.approx(
        expected, abs=1e-3
    )


def test_credal_bounds():
    lower, upper = scorer("credal").bounds(Encoding(NEW))
    np.testing.assert_allclose(upper[:, 0], 1 - lower[:, 1:].sum(axis=1))
    grid = np.array([(a, b, 200 - a - b) for a in range(201) for b in range(201 - a)]) / 200
    for row, least, greatest in zip(lower, *entropy_bounds(lower), strict=True):
        entropies = stats.entropy(row + (1 - row.sum()) * grid, axis=1)
        assert (least, greatest) == pytest.approx((entropies.min(), entropies.max()), abs=1e-3)


def test_belief_is_dempsters_rule():
    part, encoding = scorer("belief(k=4)", labels=np.arange(200) % 3), Encoding(NEW / 1.2)
    everything = frozenset(range(3))
    for masses, weights, classes in zip(
        part.masses(encoding), *part.weights(encoding), strict=True
    ):
        sources = [
            [(frozenset([c]), 0.95 * w), (everything, 1 - 0.95 * w)]
            for w, c in zip(weights, classes, strict=True)
        ]
        combined = np.zeros(4)
        for choice in itertools.product(*sources):
            if common := frozenset.intersection(*(focal for focal, _ in choice)):
                combined[3 if common == everything else min(common)] += np.prod(
                    [mass for _, mass in choice]
                )
        np.testing.assert_allclose(masses, combined / combined.sum(), atol=1e-12)
        assert masses.sum() == pytest.approx(1)


def test_fuzzy_membership_is_graded():
    X = np.array([[-1], [1], [-1], [1], [3], [5], [3], [5]], np.float32)
    part, new = (
        scorer("fuzzy", X, np.repeat([0, 1], 4)),
        Encoding(np.array([[0], [1], [2], [100]], np.float32)),
    )
    np.testing.assert_allclose(
        part.memberships(new)[:3], [[1, 1 / 17], [1 / 2, 1 / 10], [1 / 5, 1 / 5]], 1e-5
    )
    assert (
        part.predict_classes(new).aleatoric.argmax(),
        part.predict_classes(new).epistemic.argmax(),
    ) == (2, 3)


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
