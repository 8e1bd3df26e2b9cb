"""Reading the inputs that a user marks as known or as unknown."""

from typing import Any, NamedTuple

import numpy as np

from oodit.core import Array, Batch, Source, pick
from oodit.core.cells import category
from oodit.core.past import WARM_UP
from oodit.errors import InputError, counted, warn, without_warnings
from oodit.kinds.loading import load_all
from oodit.methods.scorers.base import required
from oodit.methods.scorers.neighbours import MAX_REFERENCE
from oodit.model.additions.spaces import Placed, place
from oodit.model.digests import batch_digests
from oodit.model.model import Model
from oodit.numerics.sampling import sample_of
from oodit.sources.labels import (
    NO_LABEL,
    LabelReader,
    names_column,
    number_classes,
    number_groups,
    read_labels,
)


class Known(NamedTuple):
    """Distinct inputs."""

    batch: Batch
    placed: Placed
    groups: Array | None
    #: The places of the inputs of each class that the model lacks.
    new_classes: dict[Any, Array]


def refuse_if_shared(good: Batch, bad: Batch) -> None:
    """The two may look different to the user, as one photo does in two formats."""
    digests = batch_digests(good), batch_digests(bad)
    both, ours, theirs = np.intersect1d(*digests, return_indices=True)
    if len(both):
        raise InputError(
            f"{counted(len(both), 'input')} cannot be both known and unknown. To this model, "
            f"{_named(good, ours[0])} of the known ones is the same as {_named(bad, theirs[0])} "
            "of the unknown ones."
        )


def _named(batch: Batch, place: int) -> str:
    row, records = batch.rows[place], batch.records
    if records.lines is not None:
        return f"line {records.lines[row]}"
    return f"input {np.asarray(records.ids)[row]}"


def read_inputs(model: Model, source: Source, labels: Any) -> tuple[Batch, Array | None]:
    """The distinct inputs of a bounded sample, each encoded once, and their labels."""
    count = source.counted()
    if names_column(labels):
        reader, chunks = LabelReader(labels, [source]), model.kind.adapt(source).chunks()
        with without_warnings():  # the reading that encodes gives them
            labels = [cell for each in chunks for cell in required(reader.take(each, source.title))]
    labels = None if labels is None else read_labels(labels, count, "labels")
    if count > MAX_REFERENCE:
        rows = sample_of(np.arange(count), MAX_REFERENCE, model.record.seed)
        source, labels = source.only(rows), pick(labels, rows)
        warn(f"{source.title}: using a random {MAX_REFERENCE:,} of its {count:,} inputs.")
    batch = load_all(source, model.kind, model.ensemble.encode)
    if batch.past is None:
        batch = batch.take(np.sort(np.unique(batch_digests(batch), return_index=True)[1]))
    elif not len(batch := batch.take(np.flatnonzero(batch.past.alone().depth >= WARM_UP))):
        raise InputError(
            f"{source.title}: a row of a series is judged by its past, so pass each with the "
            f"{WARM_UP} rows before it."
        )
    return batch, pick(batch.records.labels if labels is None else labels, batch.rows)


def read_known(model: Model, source: Source, given: Any) -> Known:
    batch, labels = read_inputs(model, source, given)
    additions, new = required(model.additions), {}
    with without_warnings():  # here an input may well lack its label
        codes, names = (None if labels is None else number_classes(labels)) or (np.zeros(0), [])
    # A model without classes cannot tell which of these are new, unless it is told of them.
    if model.classes.names or given is not None:
        old = {*map(category, [*model.classes.names, *(each.name for each in additions.classes)])}
        for code, name in enumerate(names):
            if name != NO_LABEL and category(name) not in old:
                new[name] = np.flatnonzero(codes == code)
    groups = pick(batch.records.groups, batch.rows)
    groups = None if groups is None else number_groups(groups)
    return Known(batch, place(additions.spaces, batch.encodings), groups, new)
