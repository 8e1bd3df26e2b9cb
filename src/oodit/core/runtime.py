"""Where and how loudly work runs: device, threads and progress.

These never belong to a fitted model, so they travel in a context variable instead of its state.
"""

import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

from oodit.core.blas import blas_threads, usual_blas_threads
from oodit.errors import InputError, naming_extras, printable

if TYPE_CHECKING:
    import rich.progress
    import torch

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    threads: int | None = None
    verbose: bool = False
    #: Whether a cell may name a file. Not where the data comes from a stranger.
    follows_paths: bool = True
    #: An `Engine`, or its name.
    engine: Any = "local"
    ray_address: str | None = None


_current: ContextVar[Runtime] = ContextVar("oodit_runtime", default=Runtime())  # noqa: B039
_bar_shown = threading.Lock()
#: Set in a process that was forked with torch loaded. Its pool of threads did not come along, and
#: work that is handed to them would wait for ever.
_lost_torch_threads = threading.Event()


def _after_fork() -> None:
    if "torch" in sys.modules:
        _lost_torch_threads.set()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextmanager
def using(**settings: Any) -> Iterator[None]:
    """Change some fields of `Runtime` for a block. Every job runs in one."""
    runtime = replace(_current.get(), **settings)
    threads = runtime.threads
    if threads is not None and (not isinstance(threads, Integral) or threads < 1):
        raise InputError(f"threads must be a whole number of at least 1, not {threads!r}.")
    with ExitStack() as stack:
        stack.enter_context(naming_extras())
        stack.enter_context(plain_torch())
        stack.callback(_current.reset, _current.set(runtime))
        if settings.get("threads") is not None:
            stack.enter_context(blas_threads(int(settings["threads"])))
        elif threads is None and (quota := _quota()) is not None:
            stack.enter_context(blas_threads(min(quota, usual_blas_threads())))
        if "device" in settings and _own_device() not in ("auto", "cpu"):
            torch_device()  # refuse a missing device before any work
        yield


@contextmanager
def plain_torch() -> Iterator[None]:
    """Leave the caller's `autocast`, which would move scores, and `inference_mode`, whose tensors
    can be neither trained nor, outside it, changed."""
    with ExitStack() as stack:
        if sys.modules.get("torch") is not None:  # or else the caller can be in neither
            import torch

            if torch.is_inference_mode_enabled():
                stack.enter_context(torch.inference_mode(False))
                stack.enter_context(torch.no_grad())
            for device in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


def follows_paths() -> bool:
    return _current.get().follows_paths


def engine_settings() -> tuple[Any, str | None, str]:
    """The engine, its cluster's address, and its workers' device."""
    runtime = _current.get()
    return runtime.engine, runtime.ray_address, runtime.device


def _own_device() -> str:
    """A cluster's GPUs need not exist on this machine."""
    runtime = _current.get()
    return "auto" if runtime.ray_address and runtime.device.startswith("cuda") else runtime.device


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def allowed_cores(cores: int) -> int:
    """Of so many. It is cached because finding out takes longer than scoring a row."""
    import joblib

    return int(joblib.cpu_count())


def _quota() -> int | None:
    """A container sees all of its host's cores, though it may use only this many."""
    cores = _cores()
    return allowed if (allowed := allowed_cores(cores)) < cores else None


def thread_count() -> int:
    return _current.get().threads or _quota() or _cores()


def in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None, **setup: Any
) -> list[Result]:
    """Map in order. Only worth it where `work` releases the GIL. `setup` is for the pool."""
    pending = list(jobs)
    workers = min(threads or thread_count(), len(pending))
    if workers <= 1:
        return [work(job) for job in pending]
    pool = ThreadPoolExecutor(workers, **setup)
    try:
        return list(pool.map(work, pending))
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


def one_ahead(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Map in order, doing each job in the background while the caller has the one before."""
    if thread_count() == 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(1) as pool:
        waiting = None
        for job in jobs:
            following = pool.submit(copy_context().run, work, job)
            if waiting is not None:
                yield waiting.result()
            waiting = following
        if waiting is not None:
            yield waiting.result()


def products_in_threads(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """`in_threads`, for work that multiplies matrices. Even a lone job leaves BLAS's own threads
    asleep: once woken they spin, which can triple the time of a network's next pass."""
    with blas_threads(1):
        return in_threads(work, jobs)


def even_slices(rows: int, most: int, threads: int | None = None) -> list[slice]:
    """Blocks of up to `most` rows that keep every thread busy. A few rows stay in one block."""
    workers = threads or thread_count()
    count = 1 if rows <= min(64, most) else workers * math.ceil(rows / (most * workers))
    size = max(1, math.ceil(rows / count))
    return [slice(start, start + size) for start in range(0, rows, size)]


def on_cuda() -> bool:
    """Whether CUDA was asked for by name. `auto` does not import torch just to search."""
    return _own_device().startswith("cuda")


def torch_device() -> "torch.device":
    import torch

    name = _own_device()
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [kind for kind, there in present.items() if there] + ["cpu"]
    if name == "auto":
        return torch.device(usable[0])
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if kind not in usable or (index and not (index.isdigit() and int(index) < count)):
        raise InputError(f"Device {name!r} is not available here. Use {' or '.join(usable)}.")
    return torch.device(name)


@contextmanager
def torch_session() -> Iterator["torch.device"]:
    """The device to compute on, with torch held to the chosen threads until the block ends."""
    import torch

    threads = 1 if _lost_torch_threads.is_set() else _current.get().threads
    if threads is None and (quota := _quota()) is not None:
        threads = min(quota, torch.get_num_threads())
    device = torch_device()
    with ExitStack() as stack:
        if threads is not None and threads != torch.get_num_threads():
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        if device.type == "cuda":
            for owner, name, value in _exact_cuda_settings(torch.backends):
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        yield device


def _exact_cuda_settings(backends: Any) -> list[tuple[Any, str, Any]]:
    """TF32 keeps 10 bits of a float, which would move scores between devices and batch sizes."""
    cudnn, products = backends.cudnn, backends.cuda.matmul
    repeatable = [(cudnn, "deterministic", True), (cudnn, "benchmark", False)]
    if not hasattr(backends, "fp32_precision"):
        return [*repeatable, (cudnn, "allow_tf32", False), (products, "allow_tf32", False)]
    # Once a caller has used this newer switch, reading the older one raises an error.
    exact = [(owner, "fp32_precision", "ieee") for owner in (cudnn.conv, cudnn.rnn, products)]
    return [*repeatable, *exact]


def say(message: str) -> None:
    """Tell a watching user what is going on."""
    if _current.get().verbose:
        import rich.console

        rich.console.Console(stderr=True).print(
            printable(message), markup=False, highlight=False, emoji=False, soft_wrap=True
        )


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal's standard error. Yields the function that advances it.

    A log gets no bar, and nor does a step inside another that has one.
    """
    if not _current.get().verbose or not _bar_shown.acquire(blocking=False):
        yield lambda steps: None
        return
    try:
        with _bar() as bar:
            task = bar.add_task(printable(description), total=total)
            yield lambda steps: bar.advance(task, steps)
    finally:
        _bar_shown.release()


def _bar() -> "rich.progress.Progress":
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    return rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )
