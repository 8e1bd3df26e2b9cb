import numpy as np
import pytest
from samples import blobs

from oodit import Detector


def test_a_weak_view_costs_little():
    X, y = blobs(2400, 8, classes=12)
    X += np.random.default_rng(0).normal(0, 2.5, X.shape)
    is_known, is_training = y > 1, np.arange(2400) < 1600

    def auroc(*views):
        detector = Detector(views).fit(X[is_known & is_training], y[is_known & is_training])
        found = detector.evaluate(X[is_known & ~is_training], X[~is_known])
        return found["unknown"]["unknown"]["auroc"]

    alone = auroc("raw:mahalanobis")
    assert auroc("raw:mahalanobis", "pca(latent_dim=1):knn") < alone - 0.02
    assert auroc("raw:mahalanobis(trust=auto)", "pca(latent_dim=1):knn(trust=auto)") > alone - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cross", "split"])
def test_the_false_alarm_rate_of_the_default_for_labelled_embeddings(method):
    rates = []
    for seed in range(8):
        detector = Detector(calibration_method=method).fit(*blobs(400, 70, seed, classes=6))
        assert "raw:logistic(trust=auto)" in detector.info()["views"]
        rates.append(detector.is_outlier(blobs(1000, 70, 100 + seed, classes=6)[0]).mean())
    assert 0.025 < np.mean(rates) < 0.07


def test_without_classes_to_leave_out_auto_is_one():
    views = ["raw:knn(trust=auto)", "raw:mahalanobis(trust=auto)"]
    for labels in (None, np.arange(100) % 2):
        assert Detector(views).fit(blobs(100)[0], labels).info()["view_weights"] == [1, 1]
