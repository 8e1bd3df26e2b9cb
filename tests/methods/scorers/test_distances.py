import numpy as np
import pytest
from fitted_parts import NEW, Z, representation, score, scorer
from samples import blobs
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf
from sklearn.decomposition import PCA
from sklearn.neighbors import KernelDensity

from oodit.methods.scorers.neighbours import reference_rows
from oodit.numerics.geometry.subspace import Subspace
from oodit.parts import Batch, Encoding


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
