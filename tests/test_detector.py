import pickle
import random
import subprocess
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
import torch
from samples import DistanceToMean, birds, blobs, digits, photo
from sklearn.decomposition import PCA
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import oodit
from oodit import Detector, InputError, OoditWarning, View
from oodit.components.representations.pca import Pca
from oodit.numerics.forest.model import Forest
from oodit.numerics.geometry.neighbours import Neighbours

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(X, y)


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


def test_global_state_is_untouched(tmp_path):
    def state():
        numpy = np.random.get_state()
        return (
            random.getstate(),
            numpy[1].tolist(),
            numpy[2],
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
        )

    before = state()
    Detector(["classifier:dropout"], epochs=1, threads=2).fit(X, y).save(tmp_path / "m")
    oodit.load(tmp_path / "m").inspect(NEW)
    assert state() == before


def test_scoring_the_training_data_warns(detector):
    with pytest.warns(OoditWarning, match="too kind"):
        assert len(detector.inspect(X)) == len(X)
    with pytest.warns(OoditWarning, match="too kind"):
        Detector(["raw:knn"]).fit(X, calibration=X)


@pytest.mark.parametrize("rows", [0, 1])
def test_too_few_inputs_are_refused(rows):
    with pytest.raises(InputError, match="at least 2"):
        Detector().fit(X[:rows])


@pytest.mark.parametrize("rows", [2, 10])
@pytest.mark.parametrize("views", [None, ["classifier(epochs=2):knn", "pca:residual"]])
def test_tiny_data_works_and_says_what_alpha_needs(rows, views):
    with pytest.warns(OoditWarning, match="cannot be reached.* 19"):
        detector = Detector(views).fit(X[:rows], np.arange(rows) % 2)
    assert np.isfinite(detector.outlier_score(NEW)).all()


def test_nothing_to_score(detector):
    assert detector.inspect(NEW[:0]).shape == detector.inspect([]).shape == (0, 10)
    assert detector.p_value(NEW[:0]).shape == (0,)


@pytest.mark.parametrize(
    "names", [[0, 2, 7], ["cat", "dog", "none"], [True, False, False], [5, 5, 5], [0.5, 1.5, 2.0]]
)
def test_class_names_come_back_as_given(names, tmp_path):
    Detector().fit(X, [names[label] for label in y]).save(tmp_path / "m")
    predicted = oodit.load(tmp_path / "m").inspect(NEW).prediction.tolist()
    assert predicted == [names[label] for label in blobs(80, seed=1)[1]]
    assert type(predicted[0]) is type(names[0])


def test_a_class_of_one_and_3000_classes():
    lonely = Detector(["raw:forest-entropy(n_trees=9)"]).fit(X, np.append(y[1:], 9))
    assert lonely.info()["classes"] == [0, 1, 2, 9]
    many, labels = blobs(6000, classes=3000)
    tracemalloc.start()
    table = (
        Detector(["raw:forest-entropy(n_trees=20)"]).fit(many, labels).inspect(many[:500] + 0.01)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert np.mean(table.prediction == labels[:500]) > 0.6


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


def test_the_scale_of_pixels_follows_their_type():
    data = digits(images=True)
    detector, dark = Detector(["pca:knn"]).fit(data.train), data.known // 200
    for same in (dark / 255, dark.astype(np.uint16) * 257, dark[..., None], dark[:, None]):
        np.testing.assert_allclose(
            detector.outlier_score(same), detector.outlier_score(dark), rtol=1e-5
        )
    with pytest.warns(OoditWarning, match="divide by 255"):
        detector.inspect(data.known.astype(float))
    flat = data.train.reshape(-1, 64)
    for fitted, given in [(flat, flat / 255), (flat / 255, flat), (data.train * 1.0, data.known)]:
        with pytest.raises(InputError, match="fitted on"):
            Detector(["pca:knn"]).fit(fitted).inspect(given)


def test_calibration_data_and_recalibration():
    detector = Detector().fit(X, calibration=NEW)
    scores, shifted = detector.outlier_score(NEW), blobs(400, seed=2)[0] + 2
    assert detector.info()["n_calibration"] == 80
    assert detector.info()["guarantee"].startswith("exact")
    assert detector.is_outlier(shifted).mean() > 0.5
    assert detector.recalibrate(shifted[:200]).is_outlier(shifted[200:]).mean() < 0.1
    np.testing.assert_array_equal(detector.outlier_score(NEW), scores)


@pytest.mark.parametrize(
    ("view", "cause"),
    [
        ("knn", "REPRESENTATION:SCORER"),
        ("pcaa:knn", "Did you mean 'pca'"),
        ("pca:knn(kk=2)", "no option 'kk'"),
        ("pca:knn(k=0)", "k must be a whole number"),
        ("pca:knn(k=1.5)", "k must be a whole number"),
        ("pca:knn(k=1,k=2)", "twice"),
        ("pca:knn(metric=l7)", "euclidean or manhattan"),
        ("pca:knn(k=__import__('os'))", "Cannot read"),
        ("raw:reconstruction", "needs reconstruction"),
        ("pca:energy", "needs logits"),
        ("classifier:knn", "needs labels"),
        ("autoencoder(architecture=cnn):knn", "needs images"),
        ("pretrained:knn", "images or text"),
    ],
)
def test_an_impossible_view_is_refused_before_any_training(view, cause, monkeypatch):
    monkeypatch.setattr(Pca, "fit", lambda *_: pytest.fail("trained"))
    with pytest.raises(InputError, match=cause):
        Detector(["pca:knn", view]).fit(X)


def test_a_flag_sets_an_option_unless_the_spec_does():
    views = ["pca:knn( k = 2 )", "pca(latent-dim=1):knn", "raw:kde"]
    with pytest.warns(OoditWarning, match="option epochs"):
        names = Detector(views, latent_dim=3, epochs=2).fit(X).info()["views"]
    assert names == ["pca(latent_dim=3):knn(k=2)", "pca(latent_dim=1):knn", "raw:kde"]


def test_views_share_a_representation_a_forest_and_a_search(monkeypatch):
    calls = []
    for owner, name in [
        (Pca, "fit"),
        (Pca, "encode"),
        (Forest, "uncertainty"),
        (Neighbours, "nearest"),
    ]:
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, f=original, n=name: (calls.append(n), f(*a))[1])
    scorers = ["forest-entropy(n_trees=5)", "forest-variance(n_trees=5)", "knn(k=2)", "knn(k=7)"]
    detector = Detector([f"pca:{scorer}" for scorer in scorers]).fit(X, y)
    assert calls.count("fit") == 1
    calls.clear()
    detector.outlier_score(NEW)
    assert sorted(calls) == ["encode", "nearest", "uncertainty"]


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


def test_a_loaded_detector_serves_several_threads(tmp_path):
    Detector(["classifier(epochs=2):forest-entropy(n_trees=9)", "raw:local-knn", "pca:kde"]).fit(
        X, y
    ).save(tmp_path / "m")
    batches = [blobs(100 + seed, seed=seed)[0] for seed in range(1, 25)]
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(oodit.load(tmp_path / "m").inspect, batches))
    serial = oodit.load(tmp_path / "m")
    assert all(
        table.equals(serial.inspect(batch)) for table, batch in zip(found, batches, strict=True)
    )


def test_threads_that_overlap_leave_the_limit_of_blas_as_it_was():
    detector = Detector(["raw:knn"], threads=1).fit(X)
    with threadpoolctl.threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(4) as pool:
        before = threadpoolctl.threadpool_info()
        list(pool.map(detector.p_value, [NEW] * 200))
        assert threadpoolctl.threadpool_info() == before


@pytest.mark.parametrize("view", ["pca(latent_dim=6):residual", "raw:belief"])
def test_views_that_can_flag_nothing_say_so(view):
    heavy = np.random.default_rng(0).standard_cauchy(X.shape)
    with pytest.warns(OoditWarning, match="tie for the highest score"):
        detector = Detector([view], alpha=0.01).fit(heavy, y)
    assert not detector.is_outlier(NEW * 1e4).any()


def test_scoring_never_touches_the_filters_that_threads_share(monkeypatch):
    tables, images = birds(60), digits(images=True).train[:60]
    cases = [(Detector().fit(tables), birds(9, seed=1)), (Detector().fit(images), [photo(0)])]
    catching = warnings.catch_warnings

    def only_for_libraries(**options):
        assert not sys._getframe(1).f_globals["__name__"].startswith("oodit")
        return catching(**options)

    monkeypatch.setattr(warnings, "catch_warnings", only_for_libraries)
    assert [oodit.score_report(*case).to_dict()["n"] for case in cases] == [9, 1]


def test_calibration_data_may_be_an_iterator():
    assert Detector(["raw:knn"]).fit(X, calibration=iter(NEW)).info()["n_calibration"] == 80


def test_an_fdr_that_the_calibration_is_too_small_for_says_so():
    new = np.vstack([blobs(2000, seed=1)[0], np.full(6, 99)])
    with pytest.warns(OoditWarning, match="can go no lower"):
        table = Detector(["raw:knn"]).fit(X, calibration=NEW).inspect(new, fdr=0.05)
    assert "unknown" not in set(table.verdict)
