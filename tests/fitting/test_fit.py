import numpy as np
import pytest
from samples import blobs

from oodit import Detector, InputError, OoditWarning

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


def test_scoring_the_training_data_warns():
    detector = Detector().fit(X, y)
    with pytest.warns(OoditWarning, match="too kind"):
        assert len(detector.inspect(X)) == len(X)
    with pytest.raises(InputError, match="holds training inputs"):
        Detector(["raw:knn"]).fit(X, calibration=X)


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_inputs_are_refused(rows):
    with pytest.raises(InputError, match="at least 2"):
        Detector().fit(X[:rows])


@pytest.mark.parametrize("rows", [2, 10])
@pytest.mark.parametrize("views", [None, ["classifier(epochs=2):knn", "pca:residual"]])
def test_tiny_data_works_and_says_what_alpha_needs(rows, views):
    with pytest.warns(OoditWarning, match="To count that rate takes 19"):
        detector = Detector(views).fit(X[:rows], np.arange(rows) % 2)
    assert np.isfinite(detector.outlier_score(NEW)).all()


def test_calibration_data_and_recalibration():
    detector = Detector().fit(X, calibration=NEW)
    scores, shifted = detector.outlier_score(NEW), blobs(400, seed=2)[0] + 2
    assert detector.info()["n_calibration"] == 80
    assert detector.info()["guarantee"].startswith("exact")
    assert detector.is_outlier(shifted).mean() > 0.5
    assert detector.recalibrate(shifted[:200]).is_outlier(shifted[200:]).mean() < 0.1
    np.testing.assert_array_equal(detector.outlier_score(NEW), scores)


@pytest.mark.parametrize("view", ["pca(latent_dim=6):residual", "raw:belief"])
def test_views_that_can_flag_nothing_say_so(view):
    heavy = np.random.default_rng(0).standard_cauchy(X.shape)
    with pytest.warns(OoditWarning, match="tie for the highest score"):
        detector = Detector([view], alpha=0.01).fit(heavy, y)
    assert not detector.is_outlier(NEW * 1e4).any()


def test_calibration_data_may_be_an_iterator():
    assert Detector(["raw:knn"]).fit(X, calibration=iter(NEW)).info()["n_calibration"] == 80
