"""Inputs in the form that representations read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from oodit.core.arrays import Array
from oodit.core.encoding import Encoding, SharedWork
from oodit.core.past import Past
from oodit.core.records import Records, pick


@dataclass(eq=False)
class Batch(SharedWork):
    """Readable inputs, as numbers. They are finite by the time that a representation sees them.

    Attributes:
        values: (inputs, width), or (inputs, channels, height, width) for images.
        originals: The inputs at full size (an array, PIL images or strings), for frozen
            representations.
    """

    values: Array
    originals: Any = None
    #: What frozen representations made of the originals, by spec, so that those can be let go.
    encodings: dict[str, Encoding] = field(default_factory=dict)
    #: For each input, whether `values` stand for only its beginning.
    truncated: Array | None = None
    #: What was read, with the unreadable records too, and each input's position in that.
    records: Records = field(default_factory=lambda: Records([]))
    rows: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    #: For each of the schema's fields, the same inputs in the same order.
    fields: dict[str, "Batch"] = field(default_factory=dict)
    #: The user's own array, where `originals` were put on another scale.
    as_given: Array | None = None
    #: What `values` were, once `Features` have replaced them.
    unfeaturised: Array | None = None
    #: For rows in time, what came before each.
    past: Past | None = None

    @classmethod
    def of(cls, records: Records, values: Array, originals: Any = None, **more: Any) -> "Batch":
        """From values for every record. Those that have a problem are left out."""
        batch = cls(values, originals, records=records, rows=np.arange(len(records)), **more)
        return batch.take(records.readable) if records.problems else batch

    def __len__(self) -> int:
        return len(self.values)

    @property
    def flat(self) -> Array:
        return self.values.reshape(len(self), int(np.prod(self.values.shape[1:])))

    @property
    def cells(self) -> Array:
        """(inputs, columns), in their own units. A table's may be NaN or infinite: see `Column`."""
        return self.flat if self.unfeaturised is None else self.unfeaturised

    @property
    def ids(self) -> Array:
        return np.asarray(self.records.ids)[self.rows]

    @property
    def own_originals(self) -> Any:
        """For a network of the user's, which was trained on their own scale."""
        return self.originals if self.as_given is None else self.as_given

    def of_field(self, name: str | None) -> "Batch":
        return self if name is None else self.fields[name]

    def take(self, places: Array) -> "Batch":
        return Batch(
            self.values[places],
            pick(self.originals, places),
            {spec: encoding.take(places) for spec, encoding in self.encodings.items()},
            pick(self.truncated, places),
            self.records,
            self.rows[places] if len(self.records) else self.rows,
            {name: batch.take(places) for name, batch in self.fields.items()},
            pick(self.as_given, places),
            pick(self.unfeaturised, places),
            pick(self.past, places),
        )

    def without_originals(self) -> "Batch":
        """Small enough to keep for every chunk of a fit."""
        fields = {name: batch.without_originals() for name, batch in self.fields.items()}
        records = Records.join([self.records])
        return replace(self, originals=None, as_given=None, records=records, fields=fields)

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        """As one batch. Of their records it keeps the ids, labels, groups and problems."""
        filled = [batch for batch in batches if len(batch)] or batches[:1]
        starts = np.cumsum([0, *(len(batch.records) for batch in batches[:-1])])
        first = filled[0]
        return Batch(
            np.concatenate([batch.values for batch in filled]),
            _joined([batch.originals for batch in filled]),
            {key: Encoding.join([b.encodings[key] for b in filled]) for key in first.encodings},
            _joined([batch.truncated for batch in filled]),
            Records.join([batch.records for batch in batches]),
            np.concatenate([start + b.rows for start, b in zip(starts, batches, strict=True)]),
            {name: Batch.join([b.fields[name] for b in filled]) for name in first.fields},
            _joined([batch.as_given for batch in filled]),
            past=Past.join([b.past for b in filled if b.past]) if first.past else None,
        )


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], list):
        return [item for piece in pieces for item in piece]
    return None if pieces[0] is None else np.concatenate(pieces)
