"""The inputs of a scan: every record of its sources, read once, and which are copies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from oodit.core import Array, ReadPlan
from oodit.errors import InputError, without_warnings
from oodit.fitting.settings import Settings
from oodit.fitting.training_set import TrainingSet, read_training_set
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

    @classmethod
    def read(cls, sets: Mapping[str, Any], settings: Settings) -> "Inputs":
        """A set that is no file or folder is known by its key."""
        sources = [open_source(data, ReadPlan.of_fit(settings)) for data in sets.values()]
        if len(sources) > 1:
            sources = [replace(s, name=s.name or key) for s, key in zip(sources, sets, strict=True)]
        optional = [*(settings.ignore or ()), *filter(None, [settings.label, settings.group])]
        settings = replace(settings, keeps_all=True)
        kind, source = open_training(chained(sources, optional), settings)
        training = read_training_set(kind, source, settings)
        batch = training.batch
        if len(batch) < FEWEST_INPUTS:
            raise InputError(
                f"{source.title} has {len(batch)} readable inputs. A scan needs {FEWEST_INPUTS}."
            )
        lengths = [each.counted() for each in sources[1:]]
        places = np.repeat(np.arange(len(sources)), [len(batch.records) - sum(lengths), *lengths])
        labels = training.labels
        # Without labels, the classes of a network's inputs are only its own predictions.
        if settings.labels is None and batch.records.labels is None:
            labels = None
        if labels is not None and NO_LABEL in training.class_names:
            labels = np.where(labels == training.class_names.index(NO_LABEL), -1, labels)
        return cls(training, [source.name for source in sources], places, labels)


def find_originals(training: TrainingSet) -> Array:
    """For each input, the place of the first of its copies, which may be itself."""
    slips, batch = Slips.of(training.kind), training.batch
    places = np.arange(len(batch))
    pairs = [np.column_stack([places, training.originals]), slips.near_copies(batch)]
    with without_warnings():  # the first reading gave them
        prints = slips.fingerprints(training.source)
    if prints is not None:
        pairs.append(np.column_stack([places, _firsts(prints[batch.rows])]))
    ends = np.concatenate(pairs).T
    links = coo_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(batch), len(batch)))
    return _firsts(connected_components(links, directed=False)[1])


def _firsts(values: Array) -> Array:
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(first[inverse])
