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
from oodit.data.source import Records, Source
from oodit.engines.ray_cluster import connected
from oodit.errors import InputError, warn
from oodit.pipeline import results
from oodit.pipeline.model import Model
from oodit.pipeline.results import Findings
from oodit.pipeline.scoring_warnings import ScoringWarnings


@dataclass(frozen=True)
class Shard:
    place: int
    name: str
    path: str
    first: int
    step: int

    def of(self, source: Source) -> Source:
        def chunks() -> Iterator[Records]:
            return itertools.islice(source.chunks_with_ids(), self.first, None, self.step)

        return replace(source, name=self.name, chunks=chunks)


class Worker:
    """Gets the model once, then scores shard after shard."""

    def __init__(self, stored_model: Any, shards: list[Shard], rate: float, device: str) -> None:
        import ray

        self.model: Model = pickle.loads(ray.get(stored_model))
        self.shards, self.rate, self.device = shards, rate, device

    def __call__(self, batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for number in batch["id"]:
            for message in self._messages(self.shards[number]):
                yield {"message": np.array([pickle.dumps(message)], object)}

    def _messages(self, shard: Shard) -> Iterator[tuple[str, Any]]:
        model, cautions = self.model, ScoringWarnings(self.model.training_digests)
        with (
            warnings.catch_warnings(record=True) as caught,
            runtime.using(device=self.device, threads=1),
        ):
            warnings.simplefilter("always", UserWarning)
            try:
                source = shard.of(model.open(shard.path))
                for count, scored in enumerate(model.stream(source, cautions)):
                    found = pickle.dumps(results.examine(model, scored, shard.name, self.rate))
                    yield "findings", ((shard.place, shard.first + count * shard.step), found)
            except (InputError, OSError) as error:
                yield "refusal", str(error)
        yield "done", (shard, cautions, [str(warning.message) for warning in caught])


def findings(
    model: Model, sources: Sequence[Source], rate: float, address: str | None, device: str
) -> Iterator[Findings]:
    """As `results.findings`, and in the same order."""
    with tempfile.TemporaryFile() as waiting:
        offsets = {}
        with connected(address) as ray:
            for key, content in _run(ray, model, sources, rate, device):
                offsets[key] = waiting.tell()
                waiting.write(content)
        for key in sorted(offsets):
            waiting.seek(offsets[key])
            yield pickle.load(waiting)


def _run(
    ray: Any, model: Model, sources: Sequence[Source], rate: float, device: str
) -> Iterator[tuple[tuple[int, int], bytes]]:
    # Ray Data buffers a worker's output up to this size, and the driver holds a few such blocks.
    ray.data.DataContext.get_current().target_max_block_size = 4 * 2**20
    on_gpu = device.startswith("cuda")
    workers = int(ray.cluster_resources().get("GPU" if on_gpu else "CPU", 0))
    if not workers:
        raise InputError(f"The Ray cluster has no {'GPU' if on_gpu else 'CPU'} to work with.")
    step = math.ceil(workers / len(sources))
    shards = [
        Shard(place, source.name, os.path.abspath(os.path.expanduser(source.name)), first, step)
        for place, source in enumerate(sources)
        for first in range(step)
    ]
    work = ray.data.from_items(
        [{"id": n} for n in range(len(shards))], override_num_blocks=len(shards)
    )
    # Without a bound on restarts, a file that kills its worker would be tried for ever.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    scored = work.map_batches(
        Worker,
        fn_constructor_args=(
            ray.put(pickle.dumps(model)),
            shards,
            rate,
            "cuda" if on_gpu else "cpu",
        ),
        batch_size=1,
        # A pool that may start small, so that a busy cluster still makes progress.
        compute=ray.data.ActorPoolStrategy(
            min_size=1, initial_size=workers, max_size=workers, max_tasks_in_flight_per_actor=1
        ),
        num_cpus=int(not on_gpu),
        num_gpus=int(on_gpu),
        max_restarts=5,
        max_task_retries=5,
    )
    finished: dict[Shard, ScoringWarnings] = {}
    remarks: dict[str, None] = {}
    with runtime.progress(f"Scoring on {workers} Ray workers", len(shards)) as advance:
        for batch in scored.iter_batches(batch_size=None):
            for kind, content in map(pickle.loads, batch["message"]):
                if kind == "refusal":
                    raise InputError(content)
                if kind == "findings":
                    yield content
                else:
                    shard, finished[shard], warned = content
                    remarks |= dict.fromkeys(warned)
                    advance(1)
    if len(finished) < len(shards):
        raise RuntimeError(f"Ray finished only {len(finished)} of {len(shards)} shards.")
    for remark in remarks:
        warn(remark)
    for place, source in enumerate(sources):
        first, *others = (finished[shard] for shard in shards[place * step : (place + 1) * step])
        for other in others:
            first.absorb(other)
        first.warn(source.title)
