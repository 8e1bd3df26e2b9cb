import numpy as np
import pytest
from samples import digits, photo
from sklearn.metrics import roc_auc_score

from oodit import Detector, InputError


def test_arrays_in_either_layout_match_their_images():
    images = [photo(seed, (100, 80)) for seed in range(30)]
    array, detector = np.stack(images), Detector(["pca:residual"]).fit(images[:25])
    expected = detector.outlier_score(images[25:])
    for same in (array[25:], array[25:].transpose(0, 3, 1, 2), array[25:] / 255):
        np.testing.assert_allclose(detector.outlier_score(same), expected, rtol=1e-3)
    broken = array[25:] / 255
    broken[1, 0, 0] = np.nan
    assert list(np.isnan(detector.outlier_score(broken))) == [False, True, False, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(("labelled", "least"), [(True, 0.96), (False, 0.93)])
def test_the_default_for_small_grey_images(labelled, least):
    data = digits(images=True)
    detector = Detector().fit(data.train, data.labels if labelled else None)
    assert detector.info()["backbones"] == []
    scores = detector.outlier_score(np.concatenate([data.known, data.unknown]))
    assert roc_auc_score(np.arange(len(scores)) >= len(data.known), scores) > least


def test_the_scale_of_pixels_follows_their_type():
    data = digits(images=True)
    detector, dark = Detector(["pca:knn"]).fit(data.train), data.known // 200
    for same in (dark / 255, dark.astype(np.uint16) * 257, dark[..., None], dark[:, None]):
        np.testing.assert_allclose(
            detector.outlier_score(same), detector.outlier_score(dark), rtol=1e-5
        )
    with pytest.raises(InputError, match="divide by 255"):
        detector.inspect(data.known.astype(float))
    flat = data.train.reshape(-1, 64)
    for fitted, given in [(flat, flat / 255), (flat / 255, flat), (data.train * 1.0, data.known)]:
        with pytest.raises(InputError, match="fitted on"):
            Detector(["pca:knn"]).fit(fitted).inspect(given)
