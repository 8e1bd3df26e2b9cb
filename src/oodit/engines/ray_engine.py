"""Working with Ray Data.

Workers read their own shards, so they must see the same paths. The driver files each chunk's result
under its first row, so a shard that Ray runs again after losing a worker can neither double a row
nor change the order.
"""

import itertools
import pickle
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.core import Engine, Source, Work, runtime
from oodit.core.engine import Result, Shard, shards
from oodit.engines.ray_cluster import connected
from oodit.errors import InputError, warn


class Worker:
    """Gets the work once, then does shard after shard."""

    def __init__(self, stored: Any, device: str) -> None:
        import ray

        self.work, self.shards = pickle.loads(ray.get(stored))
        self.device = device

    def __call__(self, batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for number in batch["id"]:
            for message in self._messages(int(number)):
                yield {"message": np.array([pickle.dumps(message)], object)}

    def _messages(self, number: int) -> Iterator[tuple[str, Any]]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                with runtime.using(device=self.device, threads=1):
                    for key, result in self.shards[number].run(self.work):
                        yield "result", (key, pickle.dumps(result))
            except (InputError, OSError) as error:
                yield "refusal", str(error)
                return
        yield "done", (number, [str(warning.message) for warning in caught])


@dataclass(frozen=True)
class RayEngine(Engine):
    #: Without one, it starts a private Ray on this machine.
    address: str | None
    #: The workers' device.
    device: str

    def map(self, work: Work[Result], sources: Sequence[Source]) -> Iterator[tuple[int, Result]]:
        with tempfile.TemporaryFile() as waiting:
            offsets = {}
            with connected(self.address) as ray:
                for key, content in self._run(ray, work, sources):
                    offsets[key] = waiting.tell()
                    waiting.write(content)
            for key in sorted(offsets):
                waiting.seek(offsets[key])
                yield key[0], pickle.load(waiting)

    @property
    def _on_gpu(self) -> bool:
        return self.device.startswith("cuda")

    def _run(
        self, ray: Any, work: Work[Any], sources: Sequence[Source]
    ) -> Iterator[tuple[tuple[int, int], bytes]]:
        """Each chunk's key and its pickled result, as they arrive."""
        resource = "GPU" if self._on_gpu else "CPU"
        workers = int(ray.cluster_resources().get(resource, 0))
        if not workers:
            raise InputError(f"The Ray cluster has no {resource} to work with.")
        parts = shards(sources, workers)
        warned: dict[int, list[str]] = {}
        with runtime.progress(f"Working on {workers} Ray workers", len(parts)) as advance:
            for subject, content in self._messages(ray, work, parts, workers):
                if subject == "refusal":
                    raise InputError(content)
                if subject == "result":
                    yield content
                else:
                    warned[content[0]] = content[1]
                    advance(1)
        if len(warned) < len(parts):
            raise RuntimeError(f"Ray finished only {len(warned)} of {len(parts)} shards.")
        for message in dict.fromkeys(itertools.chain(*warned.values())):
            warn(message)

    def _messages(
        self, ray: Any, work: Work[Any], parts: list[Shard], workers: int
    ) -> Iterator[tuple[str, Any]]:
        # Ray Data buffers a worker's output up to this size, and the driver holds a few blocks.
        ray.data.DataContext.get_current().target_max_block_size = 4 * 2**20
        numbers = [{"id": number} for number in range(len(parts))]
        stored = ray.put(ray.cloudpickle.dumps((work, parts)))
        device = "cuda" if self._on_gpu else "cpu"
        # A pool that may start small, so that a busy cluster still makes progress.
        pool = ray.data.ActorPoolStrategy(
            min_size=1, initial_size=workers, max_size=workers, max_tasks_in_flight_per_actor=1
        )
        # Without a bound on restarts, a file that kills its worker would be tried for ever.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        scored = ray.data.from_items(numbers, override_num_blocks=len(parts)).map_batches(
            Worker,
            fn_constructor_args=(stored, device),
            batch_size=1,
            compute=pool,
            num_cpus=int(not self._on_gpu),
            num_gpus=int(self._on_gpu),
            max_restarts=5,
            max_task_retries=5,
        )
        for batch in scored.iter_batches(batch_size=None):
            yield from map(pickle.loads, batch["message"])
