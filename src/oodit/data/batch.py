"""Inputs in the form that representations read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.encoding import Encoding
from oodit.data.source import Records, pick
from oodit.numerics.graphs.builder import Value


@dataclass(eq=False)
class Batch:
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

    @classmethod
    def of(cls, records: Records, values: Array, originals: Any = None) -> "Batch":
        """From values for every record. Those that have a problem are left out."""
        batch = cls(values, originals, records=records, rows=np.arange(len(records)))
        if not records.problems:
            return batch
        return batch.take(np.delete(batch.rows, list(records.problems)))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def flat(self) -> Array:
        return self.values.reshape(len(self), int(np.prod(self.values.shape[1:])))

    @property
    def ids(self) -> Array:
        return np.asarray(self.records.ids)[self.rows]

    def take(self, places: Array) -> "Batch":
        return Batch(
            self.values[places],
            pick(self.originals, places),
            {spec: encoding.take(places) for spec, encoding in self.encodings.items()},
            pick(self.truncated, places),
            self.records,
            self.rows[places] if len(self.records) else self.rows,
        )

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        """As one batch. Of their records it keeps the ids, labels, groups and problems."""
        filled = [batch for batch in batches if len(batch)] or batches[:1]
        starts = np.cumsum([0, *(len(batch.records) for batch in batches[:-1])])
        return Batch(
            np.concatenate([batch.values for batch in filled]),
            _joined_originals([batch.originals for batch in filled]),
            {
                spec: Encoding.join([batch.encodings[spec] for batch in filled])
                for spec in filled[0].encodings
            },
            records=Records.join([batch.records for batch in batches]),
            rows=np.concatenate([start + b.rows for start, b in zip(starts, batches, strict=True)]),
        )


def _joined_originals(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], list):
        return [item for piece in pieces for item in piece]
    return None if pieces[0] is None else np.concatenate(pieces)


@dataclass(frozen=True)
class GraphBatch:
    """A `Batch` inside an ONNX graph."""

    #: As doubles.
    values: Value
    unreadable: Value | None = None
    #: The inputs at full size, for a backbone, and the shape of one of them.
    originals: Value | None = None
    original_shape: tuple[int, ...] = ()
