import numpy as np
import pytest
from samples import DistanceToMean, blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import LocalOutlierFactor

import oodit
from oodit import Detector, InputError, View

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


def test_own_objects_fit_save_and_are_passed_again(tmp_path):
    detector = Detector([View("raw", DistanceToMean())]).fit(X, calibration=NEW)
    expected = np.linalg.norm(NEW - X.mean(axis=0), axis=1)
    detector.save(tmp_path / "m")
    np.testing.assert_allclose(
        oodit.load(tmp_path / "m", DistanceToMean()).outlier_score(NEW), expected, 1e-5
    )
    with pytest.raises(InputError, match="DistanceToMean"):
        oodit.load(tmp_path / "m")
    theirs = Detector([View(PCA(4), LocalOutlierFactor(novelty=True))]).fit(X)
    assert theirs.is_outlier(NEW * 9).all()
    with pytest.raises(InputError, match=r"state\(\)"):
        theirs.save(tmp_path / "m")
