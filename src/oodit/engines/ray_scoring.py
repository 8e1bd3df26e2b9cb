"""Scoring with Ray Data.

A shard is every n-th chunk of one source. Workers read their own shards, so they must see the same
paths. The driver files each chunk's findings under its number, so a shard that Ray runs again
after losing a worker can neither double a row nor change the order.
"""

import itertools
import math
import os
import pickle
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit import runtime
from oodit.data.source import Source
from oodit.detector import Detector
from oodit.engines.ray_cluster import connected
from oodit.errors import InputError, warn, without_warnings
from oodit.pipeline.results import Findings
from oodit.pipeline.scoring_warnings import ScoringWarnings
from oodit.pipeline.stream import ResultStream


@dataclass(frozen=True)
class Shard:
    place: int
    name: str
    path: str
    first: int
    step: int

    def of(self, source: Source) -> Source:
        named = replace(source, name=self.name)
        return named.part(lambda chunks: itertools.islice(chunks, self.first, None, self.step))


class Worker:
    """Gets the detector once, then scores shard after shard."""

    def __init__(
        self, stored: Any, shards: list[Shard], rate: float, with_maps: bool, device: str
    ) -> None:
        import ray

        self.detector: Detector = pickle.loads(ray.get(stored))
        self.detector.set_params(device=device, threads=1, verbose=False)
        self.shards = shards
        self.rate = rate
        self.with_maps = with_maps
        self._stream: ResultStream | None = None

    def _opened(self) -> ResultStream:
        """Of every source, since in a series each follows on from the one before."""
        if self._stream is None:
            paths = {shard.place: shard.path for shard in self.shards}.values()
            with without_warnings():  # the driver has opened the same sources
                self._stream = self.detector.inspect_batches(*paths, alpha=self.rate)
            self._stream.with_maps = self.with_maps
        return self._stream

    def __call__(self, batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for number in batch["id"]:
            for message in self._messages(self.shards[number]):
                yield {"message": np.array([pickle.dumps(message)], object)}

    def _messages(self, shard: Shard) -> Iterator[tuple[str, Any]]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                stream = self._opened()
                noted = ScoringWarnings(stream.model.training_digests)
                with stream.running():
                    part = shard.of(stream.sources[shard.place])
                    for count, found in enumerate(stream.findings_of(shard.place, part, noted)):
                        key = (shard.place, shard.first + count * shard.step)
                        yield "findings", (key, pickle.dumps(found))
            except (InputError, OSError) as error:
                yield "refusal", str(error)
                return
        yield "done", (shard, noted, [str(warning.message) for warning in caught])


@dataclass(frozen=True)
class RayEngine:
    """A `ResultStream.engine`. Without an address, it starts a private Ray on this machine."""

    detector: Detector
    address: str | None
    #: The workers' device.
    device: str

    def __call__(self, stream: ResultStream) -> Iterator[Findings]:
        with tempfile.TemporaryFile() as waiting:
            offsets = {}
            with connected(self.address) as ray:
                for key, content in self._run(ray, stream):
                    offsets[key] = waiting.tell()
                    waiting.write(content)
            for key in sorted(offsets):
                waiting.seek(offsets[key])
                yield pickle.load(waiting)

    @property
    def _on_gpu(self) -> bool:
        return self.device.startswith("cuda")

    def _run(self, ray: Any, stream: ResultStream) -> Iterator[tuple[tuple[int, int], bytes]]:
        """Each chunk's place in the results, and its pickled findings, as they arrive."""
        resource = "GPU" if self._on_gpu else "CPU"
        workers = int(ray.cluster_resources().get(resource, 0))
        if not workers:
            raise InputError(f"The Ray cluster has no {resource} to work with.")
        shards = _shards(stream.sources, workers)
        finished: dict[Shard, ScoringWarnings] = {}
        remarks: dict[str, None] = {}
        with runtime.progress(f"Scoring on {workers} Ray workers", len(shards)) as advance:
            for subject, content in self._messages(ray, shards, stream, workers):
                if subject == "refusal":
                    raise InputError(content)
                if subject == "findings":
                    yield content
                else:
                    shard, noted, warned = content
                    finished[shard] = noted
                    remarks |= dict.fromkeys(warned)
                    advance(1)
        if len(finished) < len(shards):
            raise RuntimeError(f"Ray finished only {len(finished)} of {len(shards)} shards.")
        for remark in remarks:
            warn(remark)
        for place, source in enumerate(stream.sources):
            first, *others = (finished[shard] for shard in shards if shard.place == place)
            for other in others:
                first.absorb(other)
            first.warn(source.title)

    def _messages(
        self, ray: Any, shards: list[Shard], stream: ResultStream, workers: int
    ) -> Iterator[tuple[str, Any]]:
        # Ray Data buffers a worker's output up to this size, and the driver holds a few blocks.
        ray.data.DataContext.get_current().target_max_block_size = 4 * 2**20
        numbers = [{"id": number} for number in range(len(shards))]
        stored = ray.put(pickle.dumps(self.detector))
        device = "cuda" if self._on_gpu else "cpu"
        # A pool that may start small, so that a busy cluster still makes progress.
        pool = ray.data.ActorPoolStrategy(
            min_size=1, initial_size=workers, max_size=workers, max_tasks_in_flight_per_actor=1
        )
        # Without a bound on restarts, a file that kills its worker would be tried for ever.
        warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
        scored = ray.data.from_items(numbers, override_num_blocks=len(shards)).map_batches(
            Worker,
            fn_constructor_args=(stored, shards, stream.rate, stream.with_maps, device),
            batch_size=1,
            compute=pool,
            num_cpus=int(not self._on_gpu),
            num_gpus=int(self._on_gpu),
            max_restarts=5,
            max_task_retries=5,
        )
        for batch in scored.iter_batches(batch_size=None):
            yield from map(pickle.loads, batch["message"])


def _shards(sources: Sequence[Source], workers: int) -> list[Shard]:
    step = math.ceil(workers / len(sources))
    return [
        Shard(place, source.name, os.path.abspath(source.path or source.name), first, step)
        for place, source in enumerate(sources)
        for first in range(step)
    ]
