import numpy as np
import onnxruntime
import pytest
from model_files import stored
from samples import blobs, with_rare_class

from oodit import Detector, OoditWarning

pytestmark = pytest.mark.filterwarnings("ignore:The class 1")


@pytest.mark.slow
@pytest.mark.parametrize(("method", "rows"), [("cross", 1000), ("split", 1000), ("split", 5000)])
def test_the_overall_rate_holds_and_a_rare_class_is_spared(method, rows):
    overall, rare, far = [], [], []
    for seed in range(5):
        X, y = with_rare_class(rows * 49 // 50, rows // 50, seed)
        detector = Detector(calibration_method=method).fit(X, y)
        new = with_rare_class(2940, 60, 100 + seed)[0]
        overall.append(detector.is_outlier(new).mean())
        members = with_rare_class(0, 300, 200 + seed)[0]
        rare.append(detector.is_outlier(members).mean())
        far.append(detector.is_outlier(members + 7 * np.eye(8)[1]).mean())
    assert 0.02 < np.mean(overall) < 0.07  # a split of 1,000 calibrates on only 200
    assert np.mean(rare) < 0.25
    assert np.mean(far) > 0.9


def test_classes_of_like_size_get_no_offset_and_their_counts_are_shown():
    X, y = blobs(300)
    labelled = Detector(["raw:knn"]).fit(X, y)
    np.testing.assert_array_equal(
        labelled.p_value(X + 1), Detector(["raw:knn"]).fit(X).p_value(X + 1)
    )
    by_class = labelled.info()["held_out_by_class"]
    assert [by_class[name]["n"] for name in "012"] == list(np.bincount(y))
    assert 10 <= sum(counts["flagged"] for counts in by_class.values()) <= 15


def test_a_class_that_cannot_be_helped_is_named():
    X, y = with_rare_class(980, 20)
    X[y == 1] *= 3
    with pytest.warns(OoditWarning, match=r"often flagged: 'rare' \(\d+ of 20\)"):
        Detector(["raw:mahalanobis"]).fit(X, np.where(y, "rare", "common"))


@pytest.mark.slow
def test_the_export_has_the_offsets(tmp_path):
    detector = Detector().fit(*with_rare_class(490, 10))
    assert stored(detector, "fusion")["class_offsets"][1] > 0
    detector.export(tmp_path / "m.onnx")
    new = with_rare_class(20, 20, seed=1)[0].astype(np.float32)
    found = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["score"], {"vectors": new})[0]
    np.testing.assert_allclose(found, detector.outlier_score(new), atol=1e-3)
