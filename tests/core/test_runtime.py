import random
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
import torch
from samples import birds, blobs, digits, photo

import oodit
from oodit import Detector
from oodit.core import runtime
from oodit.numerics.networks.layers import image_layout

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


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
def test_cuda_runs_without_tf32_and_gets_its_settings_back(monkeypatch):
    monkeypatch.setattr(runtime, "torch_device", lambda: torch.device("cuda"))
    owners = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    before = [owner.fp32_precision for owner in owners]
    with runtime.torch_session():
        assert [owner.fp32_precision for owner in owners] == ["ieee", "ieee"]
    assert [owner.fp32_precision for owner in owners] == before != ["ieee", "ieee"]


def test_mps_does_not_get_channels_last():
    assert image_layout(torch.device("mps")) == torch.contiguous_format
    assert image_layout(torch.device("cpu")) == torch.channels_last


def test_a_lone_product_leaves_the_threads_of_blas_asleep():
    def counts(job=None):
        return {
            pool["num_threads"]
            for pool in threadpoolctl.threadpool_info()
            if pool["user_api"] == "blas"
        }

    with threadpoolctl.threadpool_limits(2, "blas"):
        assert runtime.products_in_threads(counts, ["one job"]) == [{1}]
        assert counts() == {2}
