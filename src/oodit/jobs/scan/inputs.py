"""The inputs of a scan: every record of its sources, a block at a time, and which are copies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit.core import Array, ReadPlan, pick
from oodit.errors import InputError, without_warnings
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet, read_training_set, with_labels_read
from oodit.jobs.scan.blocks import first_copies, in_blocks
from oodit.kinds.abilities import Slips
from oodit.kinds.loading import open_training
from oodit.sources.chaining import chained
from oodit.sources.dispatch import open_source
from oodit.sources.labels import NO_LABEL

#: With fewer, no input has enough others to be compared with.
FEWEST_INPUTS = 20


@dataclass
class Inputs:
    training: TrainingSet
    #: The names of the sources, and for each record the place of its own.
    names: list[str]
    sources: Array
    #: For each readable input, the class that it was given, or -1. None if none was given any.
    labels: Array | None
    #: For each record: its place among those of all the blocks, and any `Slips.fingerprints`.
    rows: Array
    prints: Array | None
    #: Whether there is no other block.
    is_whole: bool

    @classmethod
    def read(cls, sets: Mapping[str, Any], settings: Settings) -> Iterator["Inputs"]:
        """One for each block. A set that is no file or folder is known by its key."""
        sources = [open_source(data, ReadPlan.of_fit(settings)) for data in sets.values()]
        if len(sources) > 1:
            sources = [replace(s, name=s.name or key) for s, key in zip(sources, sets, strict=True)]
        optional = [*(settings.ignore or ()), *filter(None, [settings.label, settings.group])]
        settings = replace(settings, keeps_all=True)
        kind, source = open_training(chained(sources, optional), settings)
        with without_warnings():  # another reading gives them
            prints = Slips.of(kind).fingerprints(source)
        names, lengths = [each.name for each in sources], [each.counted() for each in sources[1:]]
        if not (blocks := in_blocks(source, kind, prints)):
            training = read_training_set(kind, source, settings)
            count = len(training.batch.records)
            yield cls._of(training, settings, names, [count, *lengths], np.arange(count), prints)
            return
        count = source.counted()
        settings = with_labels_read(replace(settings, blocks=len(blocks)), count)
        for block in blocks:
            own, rows = with_labels_read(settings, count, block.rows), block.rows
            with without_warnings():
                training = read_training_set(kind, block.source, own)
            yield cls._of(training, own, names, [count, *lengths], rows, pick(prints, rows))

    @classmethod
    def _of(
        cls,
        training: TrainingSet,
        settings: Settings,
        names: list[str],
        lengths: list[int],
        rows: Array,
        prints: Array | None,
    ) -> "Inputs":
        """`lengths` are those of all the sources together, and then of each but the first."""
        batch, labels = training.batch, training.labels
        if len(batch) < FEWEST_INPUTS:
            raise InputError(
                f"{training.source.title} has {len(batch)} readable inputs. A scan needs "
                f"{FEWEST_INPUTS}."
            )
        ends = np.cumsum([lengths[0] - sum(lengths[1:]), *lengths[1:]])
        # Without labels, the classes of a network's inputs are only its own predictions.
        if settings.labels is None and batch.records.labels is None:
            labels = None
        if labels is not None and NO_LABEL in training.class_names:
            labels = np.where(labels == training.class_names.index(NO_LABEL), -1, labels)
        sources = np.searchsorted(ends, rows, side="right")
        return cls(training, names, sources, labels, rows, prints, len(rows) == lengths[0])


def find_originals(inputs: Inputs) -> Array:
    """For each input, the place of the first of its copies, which may be itself."""
    training, batch = inputs.training, inputs.training.batch
    near = Slips.of(training.kind).near_copies(batch)
    return first_copies(training.originals, pick(inputs.prints, batch.rows), near)
