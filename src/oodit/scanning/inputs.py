"""The inputs of a scan: every record of one or more sources, each read and embedded once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.labels import NO_LABEL
from oodit.data.loading import open_training
from oodit.data.readers.chaining import chained
from oodit.data.readers.dispatch import open_source
from oodit.errors import InputError
from oodit.pipeline.settings import Settings
from oodit.pipeline.training_set import TrainingSet, read_training_set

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
        reading = settings.reading
        sources = [open_source(data, reading.hints()) for data in sets.values()]
        if len(sources) > 1:
            sources = [replace(s, name=s.name or key) for s, key in zip(sources, sets, strict=True)]
            sources = [replace(source, length=source.counted()) for source in sources]
        optional = [*reading.ignore, *filter(None, [reading.roles.label, reading.roles.group])]
        schema, source = open_training(chained(sources, optional), reading)
        training = read_training_set(schema, source, replace(settings, keeps_all=True))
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
