"""A container sees its host's cores, but may use only its quota of them."""

import builtins
import os

import pytest
import threadpoolctl

from oodit.core import blas, runtime


@pytest.fixture
def container(monkeypatch, tmp_path):
    """Of a host with 64 cores. Gives the function that sets its `cpu.max`."""
    limit, real = tmp_path / "cpu.max", {"open": open, "exists": os.path.exists}

    def instead(name):
        return lambda path, *more, **named: real[name](
            limit if path == "/sys/fs/cgroup/cpu.max" else path, *more, **named
        )

    monkeypatch.setattr(builtins, "open", instead("open"))
    monkeypatch.setattr(os.path, "exists", instead("exists"))
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    runtime.allowed_cores.cache_clear()
    blas.usual_blas_threads.cache_clear()
    yield limit.write_text
    runtime.allowed_cores.cache_clear()
    blas.usual_blas_threads.cache_clear()


def blas_threads():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.mark.parametrize(("limit", "threads"), [("max", 64), ("250000", 3), ("20000", 1)])
def test_the_count_of_threads(limit, threads, container):
    container(f"{limit} 100000")
    assert runtime.thread_count() == threads
    with runtime.using(threads=5):
        assert runtime.thread_count() == 5


@pytest.mark.parametrize(("cores", "before", "expected"), [(1, 2, 1), (4, 1, 1)])
def test_blas_and_torch_are_lowered_to_it_and_never_raised(cores, before, expected, container):
    import torch

    container(f"{cores}00000 100000")
    usual = torch.get_num_threads()
    with threadpoolctl.threadpool_limits(before, "blas"):
        torch.set_num_threads(before)
        try:
            with runtime.using(), runtime.torch_session():
                assert blas_threads() == {expected} == {torch.get_num_threads()}
            assert blas_threads() == {before} == {torch.get_num_threads()}
        finally:
            torch.set_num_threads(usual)
