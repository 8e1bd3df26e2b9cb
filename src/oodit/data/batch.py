"""Inputs in the form that representations read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from oodit.arrays import Array
from oodit.data.encoding import Encoding
from oodit.numerics.graphs.builder import Value

Kind = Literal["vectors", "images", "table", "text"]


@dataclass(eq=False)
class Batch:
    """Readable inputs. A table's become finite once `TableFeatures` has been applied."""

    #: (inputs, width), or (inputs, channels, height, width) for images.
    values: Array
    #: The inputs at full size (an array, PIL images or strings), for frozen representations.
    originals: Any = None
    #: What frozen representations made of the originals, by key, so that those can be let go.
    encodings: dict[str, Encoding] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def flat(self) -> Array:
        return self.values.reshape(len(self), int(np.prod(self.values.shape[1:])))

    def take(self, rows: Array) -> "Batch":
        originals = self.originals
        if originals is not None:
            listed = isinstance(originals, list)
            originals = [originals[row] for row in rows] if listed else originals[rows]
        encodings = {key: encoding.take(rows) for key, encoding in self.encodings.items()}
        return Batch(self.values[rows], originals, encodings)

    @staticmethod
    def join(batches: Sequence["Batch"]) -> "Batch":
        """All the batches as one, without their originals."""
        keys = batches[0].encodings
        encodings = {
            key: Encoding.join([batch.encodings[key] for batch in batches]) for key in keys
        }
        return Batch(np.concatenate([batch.values for batch in batches]), None, encodings)


@dataclass(frozen=True)
class GraphBatch:
    """A `Batch` inside an ONNX graph."""

    #: As doubles.
    values: Value
    unreadable: Value | None = None
    #: The inputs at full size, for a backbone, and the shape of one of them.
    originals: Value | None = None
    original_shape: tuple[int, ...] = ()
