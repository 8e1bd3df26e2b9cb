import numpy as np
import pytest
from samples import blobs

from oodit import Detector

X, y = blobs(300)


@pytest.mark.slow
@pytest.mark.parametrize("width", [6, 384])
@pytest.mark.parametrize("labelled", [True, False])
def test_the_default_sees_scale_and_one_broken_value(width, labelled):
    (train, labels), known = blobs(300, width), blobs(20, width, seed=1)[0]
    detector = Detector().fit(train, labels if labelled else None)
    assert ("embeddings" in detector.info()["views_chosen_for"]) == (width == 384)
    assert detector.is_outlier(known * 50).all()
    assert detector.is_outlier(known + 50 * train.std(axis=0) * (np.arange(width) == 3)).all()


def test_a_neighbour_of_a_repeated_row_is_known():
    train = np.vstack([X[:30], np.tile(X[30], (10, 1))])
    assert Detector().fit(train).inspect(X[30:31] + 0.01).verdict[0] == "known"
