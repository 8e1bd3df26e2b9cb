"""What a representation makes of inputs, and what a scorer receives."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from oodit.arrays import Array
from oodit.data.shared_work import SharedWork
from oodit.numerics.graphs.builder import Value
from oodit.numerics.linear_head import LinearHead


@dataclass(eq=False)
class Encoding(SharedWork):
    #: (inputs, width), float32.
    latent: Array
    #: (inputs, classes), from a classifier.
    logits: Array | None = None
    #: (inputs,): the mean squared error of the reconstruction, where there is a decoder.
    error: Array | None = None
    #: (inputs,): the distance to the subspace that a linear representation keeps.
    residual: Array | None = None
    #: (inputs,): whether a text was longer than the backbone reads.
    truncated: Array | None = None
    #: The layer that makes the logits from the latent, where one does.
    head: LinearHead | None = None
    #: (inputs, rows, columns, width), int8: a vector for each small area of an image.
    patches: Array | None = None

    def __len__(self) -> int:
        return len(self.latent)

    def arrays(self) -> dict[str, Array]:
        values = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.init}
        return {name: array for name, array in values.items() if isinstance(array, np.ndarray)}

    def take(self, rows: Array) -> "Encoding":
        taken: dict[str, Any] = {name: array[rows] for name, array in self.arrays().items()}
        return Encoding(**taken, head=self.head)

    @staticmethod
    def join(pieces: Sequence["Encoding"]) -> "Encoding":
        if len(pieces) == 1:
            return pieces[0]
        names = pieces[0].arrays()
        joined: dict[str, Any] = {n: np.concatenate([getattr(p, n) for p in pieces]) for n in names}
        return Encoding(**joined, head=pieces[0].head)


@dataclass(frozen=True)
class GraphEncoding:
    """An `Encoding` inside an ONNX graph, as doubles."""

    latent: Value
    logits: Value | None = None
    error: Value | None = None
    residual: Value | None = None
    patches: Value | None = None
