"""A torch Dataset or DataLoader as a `Source`."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils import data as torch_data

from oodit.core import Partition, ReadPlan, Records, Source
from oodit.core.records import in_blocks
from oodit.errors import InputError
from oodit.sources.iterators import spooled_source
from oodit.sources.memory import as_numpy, memory_source
from oodit.sources.spool import Spool

_BATCH = 64
_INPUT_KEYS = ("pixel_values", "image", "img", "x", "input", "inputs", "features", "text")
_LABEL_KEYS = ("label", "labels", "y", "target")


def loader_source(data: Any, plan: ReadPlan) -> Source:
    if isinstance(data, torch_data.DataLoader):
        loader = _in_order(data)
    else:
        if isinstance(data, torch_data.IterableDataset):
            items = iter(data)
            head = list(itertools.islice(items, 1))
            items = itertools.chain(head, items)
            if head and _is_table_row(head[0]):
                return spooled_source(items, plan)
            return _batches_source(map(_collate, in_blocks(items, _BATCH, lambda _: 0)), once=True)
        if len(data) and _is_table_row(data[0]):
            return memory_source([data[place] for place in range(len(data))], plan=plan)
        loader = torch_data.DataLoader(
            data, _BATCH, collate_fn=_collate, generator=torch.Generator()
        )
    return _batches_source(loader, once=isinstance(loader.dataset, torch_data.IterableDataset))


def _batches_source(batches: Iterable[Any], once: bool) -> Source:
    """An iterable dataset may run only `once`, so its records are kept as they pass."""
    sources = map(_batch_source, batches)
    if (first := next(sources, None)) is None:
        return memory_source([])

    def chunks(sources: Iterable[Source]) -> Iterator[Records]:
        return itertools.chain.from_iterable(source.chunks() for source in sources)

    if once:
        spool = Spool(chunks(itertools.chain([first], sources)))
        return Source("", first.holds, [Partition(spool.__iter__)])
    return Source("", first.holds, [Partition(lambda: chunks(map(_batch_source, batches)))])


def _is_table_row(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return False
    inputs = [item[key] for key in _INPUT_KEYS if key in item]
    return not inputs or isinstance(inputs[0], int | float)


def _in_order(loader: Any) -> Any:
    """Results are matched to inputs by position, so undo shuffling and keep the last batch."""
    if isinstance(loader.dataset, torch_data.IterableDataset) or loader.batch_size is None:
        return loader
    sampler = loader.sampler
    if isinstance(sampler, torch_data.SubsetRandomSampler):
        sampler = sorted(map(int, sampler.indices))
    elif isinstance(sampler, torch_data.RandomSampler | torch_data.WeightedRandomSampler):
        sampler = None
    return torch_data.DataLoader(
        loader.dataset,
        loader.batch_size,
        sampler=sampler,
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        worker_init_fn=loader.worker_init_fn,
        generator=torch.Generator(),
    )


def _collate(items: list[Any]) -> tuple[list[Any], list[Any] | None]:
    inputs, labels = zip(*map(_inputs_and_labels, items), strict=True)
    return list(inputs), None if labels[0] is None else list(labels)


def _inputs_and_labels(batch: Any) -> tuple[Any, Any]:
    if isinstance(batch, Mapping):
        key = next((key for key in _INPUT_KEYS if key in batch), None)
        if key is None:
            raise InputError(
                f"The dataset gives the keys {', '.join(map(str, batch))}. Give (input, label) "
                f"pairs, or name the input one of: {', '.join(_INPUT_KEYS)}."
            )
        return batch[key], next((batch[key] for key in _LABEL_KEYS if key in batch), None)
    if isinstance(batch, list | tuple):
        plain = all(isinstance(item, str) for item in batch) and isinstance(batch, list)
        if not plain and not all(isinstance(item, Image.Image) for item in batch):
            return batch[0], batch[1] if len(batch) > 1 else None
    return batch, None


def _batch_source(batch: Any) -> Source:
    inputs, labels = _inputs_and_labels(batch)
    classes = None if labels is None else np.asarray(as_numpy(labels))
    # Masks and reconstruction targets are not classes.
    usable = classes is not None and classes.size == len(inputs)
    return memory_source(inputs, classes if usable else None)
