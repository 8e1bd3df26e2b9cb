"""Running a network on several inputs at once, each on a thread of its own.

That beats sharing each layer among the threads: the activations stay in one core's cache, and the
steps between the products run in parallel too.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from oodit import runtime

Job = TypeVar("Job")
Result = TypeVar("Result")


def run_apart(work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Map in order, without gradients."""

    def run(job: Job) -> Result:
        with torch.no_grad():
            return work(job)

    usual = torch.get_num_threads()
    with runtime.torch_session():
        workers = torch.get_num_threads()
        if workers == 1 or len(jobs) < workers:
            return [run(job) for job in jobs]
        pool = ThreadPoolExecutor(workers, initializer=_keep_to_one_thread, initargs=(usual,))
        try:
            return list(pool.map(run, jobs))
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C does not wait for the queue


def _keep_to_one_thread(usual: int) -> None:
    torch.get_num_threads()  # torch sets a thread up at its first use, which would undo the next
    torch.set_num_threads(1)
    # That call also set the number for threads yet to start, which may be the user's.
    reset = threading.Thread(target=torch.set_num_threads, args=[usual])
    reset.start()
    reset.join()
