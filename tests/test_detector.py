import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from samples import birds, blobs, digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from oodit import Detector, InputError, OoditWarning

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(X, y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::oodit.OoditWarning")
@parametrize_with_checks([Detector()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_method_agrees_with_the_score(detector):
    new = np.vstack([NEW, NEW + 3])
    table, flagged = detector.inspect(new), detector.is_outlier(new)
    assert (
        list(table)[:9]
        == "id verdict p_value score prediction aleatoric epistemic reason source".split()
    )
    assert list(table.id) == list(range(160))
    np.testing.assert_array_equal(table.score, -detector.score_samples(new))
    for same in (
        table.verdict == "unknown",
        detector.p_value(new) <= 0.05,
        detector.predict(new) == -1,
    ):
        np.testing.assert_array_equal(same, flagged)
    np.testing.assert_array_equal(detector.decision_function(new) < 0, flagged)
    assert (table.reason[flagged] != "").all()
    assert (detector.inspect(new, alpha=0.5).verdict == "unknown").sum() > flagged.sum()


@pytest.mark.filterwarnings("ignore:.*training inputs")
def test_a_pipeline_passes_the_labels_on():
    pipeline = make_pipeline(StandardScaler(), Detector(["raw:forest-entropy(n_trees=10)"]))
    assert set(pipeline.fit_predict(X, y)) <= {-1, 1}
    assert pipeline[-1].info()["classes"] == [0, 1, 2]


def test_a_score_does_not_depend_on_its_batch_or_form(detector):
    alone = detector.outlier_score(NEW[:1])
    assert detector.outlier_score(np.vstack([NEW[:1], 99 * blobs(1000)[0]]))[0] == pytest.approx(
        alone[0]
    )
    for form in (
        torch.tensor(NEW[:1], requires_grad=True),
        NEW[:1].tolist(),
        list(torch.tensor(NEW[:1])),
    ):
        np.testing.assert_allclose(detector.outlier_score(form), alone)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(detector)).outlier_score(NEW[:1]), alone
    )


@pytest.mark.slow
def test_a_fresh_process_writes_the_same_file_and_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, sys; multiprocessing.set_start_method('spawn'); import oodit\n"
        "assert not {'numpy', 'torch', 'numba', 'matplotlib', 'transformers'} & set(sys.modules)\n"
        "import numpy as np; X = np.random.default_rng(0).normal(size=(200, 4))\n"
        "oodit.Detector().fit(X); assert 'torch' not in sys.modules\n"
        "views = ['autoencoder(epochs=3):forest-entropy(n_trees=5)', 'pca:knn']\n"
        "oodit.Detector(views).fit(X, X[:, 0] > 0).save(sys.argv[1]); print('ran')"
    )
    assert subprocess.check_output([sys.executable, script, tmp_path / "a"], text=True) == "ran\n"
    same = np.random.default_rng(0).normal(size=(200, 4))
    views = ["autoencoder(epochs=3):forest-entropy(n_trees=5)", "pca:knn"]
    Detector(views).fit(same, same[:, 0] > 0).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


#: Between them, these fits call the kernels of the searches, the forests and the series.
FITS = """
import sys
import oodit
from samples import blobs, rides
from sensors import sensors

oodit.Detector().fit(rides(400)).save(f"{sys.argv[1]}/table")
oodit.Detector().fit(*blobs(300)).save(f"{sys.argv[1]}/measurements")
oodit.Detector().fit(*blobs(200, 100)).save(f"{sys.argv[1]}/embeddings")
oodit.Detector(["pca:forest-entropy"]).fit(*blobs(300)).save(f"{sys.argv[1]}/forest")
oodit.Detector(time="time").fit(sensors(600)).save(f"{sys.argv[1]}/series")
"""


@pytest.mark.slow
def test_a_process_that_compiles_the_kernels_writes_the_bytes_of_one_that_loads_them(tmp_path):
    cache = tmp_path / "cache"
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "PYTHONPATH": paths}

    def fit(name):
        (folder := tmp_path / name).mkdir()
        subprocess.run([sys.executable, "-c", FITS, folder], env=environment, check=True)
        kernels = {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}
        return {path.name: path.read_bytes() for path in folder.iterdir()}, kernels

    (first, compiled), (second, loaded) = fit("compiling"), fit("loading")
    assert compiled
    assert loaded == compiled, "the second process must compile nothing"
    assert len(first) == 5
    assert [name for name in first if first[name] != second[name]] == []


def test_nothing_to_score(detector):
    assert detector.inspect(NEW[:0]).shape == detector.inspect([]).shape == (0, 15)
    assert detector.p_value(NEW[:0]).shape == (0,)


def test_nan_and_infinity_are_unreadable_and_touch_no_other_row(detector):
    broken = NEW.copy()
    broken[3, 0], broken[5, 2], broken[7] = np.nan, -np.inf, 1e300
    table, clean = detector.inspect(broken, fdr=0.1), detector.outlier_score(NEW)
    assert list(np.flatnonzero(table.verdict == "unreadable")) == [3, 5]
    assert table.p_value[[3, 5]].isna().all()
    assert list(detector.predict(broken)[[3, 5, 7]]) == [-1, -1, -1]
    np.testing.assert_allclose(np.delete(table.score, [3, 5, 7]), np.delete(clean, [3, 5, 7]))
    with pytest.warns(OoditWarning, match="2 unreadable"):
        assert Detector().fit(broken, np.arange(80) % 2).info()["n_training"] == 78


def test_the_wrong_shape_or_kind_is_refused_by_name(detector):
    images = digits(images=True).train
    table, pictures = Detector().fit(birds(50)), Detector(["pca:knn"]).fit(images)
    for model, data, cause in [
        (detector, NEW[:, :4], "4 features.*6 features"),
        (detector, NEW[0], "Reshape"),
        (detector, ["some text"], "text.*vectors"),
        (detector, [[1, 2], [3]], "rectangular"),
        (table, images, r"images of the shape \(8, 8\).*a table"),
        (pictures, images[:, :5], r"\(5, 8\).*8 x 8"),
        (pictures, images.reshape(-1, 64), r"vectors of the shape \(64,\).*8 x 8"),
    ]:
        with pytest.raises(InputError, match=cause):
            model.inspect(data)
