"""Working on Ray, with a task for each shard.

If a worker dies, Ray runs its task again and passes over the results that it had already given.
"""

import itertools
import pickle
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from oodit.core import Engine, Source, Work, runtime
from oodit.core.engine import Job, Result, Shard
from oodit.engines.ray_cluster import connected
from oodit.errors import InputError, warn, without_warnings

#: Without a bound, a file that kills its worker would be tried for ever.
_RETRIES = 5
#: For each worker, so many shards are under way or wait for their turn to be given.
_SHARDS_AHEAD = 3
#: In a worker: its latest job by name, so that it loads a model only once.
_latest: dict[str, Job[Any]] = {}


def run_shard(name: str, stored: list[Any], shard: Shard, device: str) -> Iterator[bytes]:
    """Each message is a result, or at the end a refusal or the warnings."""
    import ray

    if name not in _latest:
        _latest.clear()
        _latest[name] = pickle.loads(ray.get(stored[0]))
    try:
        with without_warnings() as warned, runtime.using(device=device, threads=1):
            for result in _latest[name].run(shard):
                yield pickle.dumps(("result", result))
    except (InputError, OSError) as error:
        yield pickle.dumps(("refusal", str(error)))
    else:
        yield pickle.dumps(("warnings", warned))


@dataclass(frozen=True)
class RayEngine(Engine):
    #: Without one, it starts a private Ray on this machine.
    address: str | None
    #: The workers' device.
    device: str

    def map(self, work: Work[Result], sources: Sequence[Source]) -> Iterator[tuple[int, Result]]:
        ray, on_gpu = connected(self.address), self.device.startswith("cuda")
        resource = "GPU" if on_gpu else "CPU"

        def workers() -> int:
            """Asked again and again, since a cluster may grow."""
            return int(ray.cluster_resources().get(resource, 0))

        if not workers():
            raise InputError(f"The Ray cluster has no {resource} to work with.")
        job, name = Job(work, sources, workers()), uuid.uuid4().hex
        stored = [ray.put(ray.cloudpickle.dumps(job))]  # in a list, or every task would fetch it
        needs = {"num_cpus": int(not on_gpu), "num_gpus": int(on_gpu)}
        task = ray.remote(**needs, max_calls=0, max_retries=_RETRIES)(run_shard)
        shards, pending, warned = job.shards(), deque[tuple[int, Any]](), set[str]()
        try:
            while True:
                room = max(_SHARDS_AHEAD * max(workers(), 1) - len(pending), 0)
                for shard in itertools.islice(shards, room):
                    messages = task.remote(name, stored, shard, "cuda" if on_gpu else "cpu")
                    pending.append((shard.place, messages))
                if not pending:
                    return
                place, messages = pending[0]
                yield from ((place, result) for result in _results(ray, messages, warned))
                pending.popleft()
        finally:
            _cancel(ray, [messages for _, messages in pending])


def _results(ray: Any, messages: Any, warned: set[str]) -> Iterator[Any]:
    try:
        for subject, content in (pickle.loads(ray.get(each)) for each in messages):
            if subject == "refusal":
                raise InputError(content)
            if subject == "result":
                yield content
                continue
            for message in content:
                if message not in warned:
                    warned.add(message)
                    warn(message)
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        raise InputError(
            f"A Ray worker died {_RETRIES + 1} times on the same inputs. It may lack memory."
        ) from error


def _cancel(ray: Any, tasks: list[Any]) -> None:
    """And wait until they have stopped, so that none writes after its output was cleared away."""
    if ray.is_initialized():  # or else the process is ending
        for task in tasks:
            ray.cancel(task)
        ray.wait([task.completed() for task in tasks], num_returns=len(tasks), timeout=60)
