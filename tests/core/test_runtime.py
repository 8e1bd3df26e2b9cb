import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import threadpoolctl
import torch
from samples import birds, blobs, digits, photo

import oodit
from oodit import Detector

X, y = blobs(300)
NEW = blobs(80, seed=1)[0]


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


def test_scoring_never_touches_the_filters_that_threads_share(monkeypatch):
    tables, images = birds(60), digits(images=True).train[:60]
    cases = [(Detector().fit(tables), birds(9, seed=1)), (Detector().fit(images), [photo(0)])]
    catching = warnings.catch_warnings

    def only_for_libraries(**options):
        assert not sys._getframe(1).f_globals["__name__"].startswith("oodit")
        return catching(**options)

    monkeypatch.setattr(warnings, "catch_warnings", only_for_libraries)
    assert [oodit.score_report(*case).to_dict()["n"] for case in cases] == [9, 1]
