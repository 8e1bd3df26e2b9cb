"""The settings under which kernels run. No result shows them on a machine without a GPU."""

import pytest
import threadpoolctl
import torch
from samples import blobs

from oodit import Detector
from oodit.core import runtime
from oodit.numerics.networks.layers import image_layout

X, NEW = blobs(300)[0], blobs(80, seed=1)[0]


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


def test_the_detectors_threads_do_not_leak_between_batches():
    usual = runtime.thread_count()
    for _ in Detector(["raw:knn"], threads=usual + 1).fit(X).inspect_batches(NEW, NEW):
        assert runtime.thread_count() == usual
