"""What the two ways to reach such a model have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.core import Array, Batch, Encoding, fitted
from oodit.errors import InputError, listed
from oodit.methods.representations.base import Representation
from oodit.sources.roles import match_column

#: Where a model's representations and a chunk's encodings hold it.
OUTSIDE = "outside"
#: A probability may stray this far from 0 to 1, by rounding.
_ROUNDING = 1e-4


@dataclass(eq=False)
class OutsideModel(Representation):
    """Its latent is the model's probability for each class, or all 0 where it gave no answer.

    No view reads it. It gives the prediction, and the confidence from which accuracy is estimated.
    """

    frozen = True

    #: For a person.
    title: str = fitted()
    #: What it calls its outputs.
    classes: list[Any] = fitted()
    #: The columns of a table that it needs, whether or not the views use them.
    reads: list[str] = fitted()

    @property
    def spec(self) -> str:
        return OUTSIDE

    def outputs(self, batch: Batch) -> Array:
        """A row for each input, with NaN where there is no answer."""
        raise NotImplementedError

    def reveals(self) -> list[str]:
        return []

    def encode(self, batch: Batch) -> Encoding:
        if batch.records.ids is None:  # oodit made these inputs up
            return Encoding(np.zeros((len(batch), len(self.classes)), np.float32))
        return Encoding(as_probabilities(self.outputs(batch)).astype(np.float32))

    def cells(self, batch: Batch) -> dict[str, Array]:
        """Those of `reads`, for the readable inputs."""
        table = batch.records.table or {}
        found = {name: match_column(table, name) for name in self.reads}
        if absent := [name for name, theirs in found.items() if theirs is None]:
            raise InputError(f"The data lacks {listed(absent)}, which the guarded model needs.")
        return {name: table[str(theirs)][batch.rows] for name, theirs in found.items()}


def outside_among(representations: Mapping[str, Representation]) -> OutsideModel | None:
    found = representations.get(OUTSIDE)
    return found if isinstance(found, OutsideModel) else None


def are_probabilities(outputs: Array) -> Array:
    return np.asarray(np.all(np.abs(outputs - 0.5) <= 0.5 + _ROUNDING, axis=1))


def as_probabilities(outputs: Array) -> Array:
    """One output stands for the second of two classes."""
    if outputs.shape[1] == 1:
        outputs = np.column_stack([1 - outputs, outputs])
    kept = np.where(are_probabilities(outputs)[:, None], outputs, 0).clip(0, 1)
    return np.asarray(kept / kept.sum(axis=1, keepdims=True).clip(1e-300))
