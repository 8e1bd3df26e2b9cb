"""Adapters for a user's own representation or scorer. docs/extending.md gives the protocol."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oodit.core import Array, Batch, Encoding, fitted
from oodit.errors import InputError
from oodit.methods.part import Part
from oodit.methods.representations.base import Representation
from oodit.methods.scorers.base import Scorer
from oodit.sources.memory import as_numpy


@dataclass(eq=False)
class OwnPart(Part):
    """Holds a copy of the user's object. The file holds its class name and its `state()`."""

    slow = True

    #: The user's object; from `after_load` until `attach`, its stored state.
    wrapped: Any = fitted()
    class_name: str = fitted()
    #: Tells apart two objects of one class.
    number: int = fitted()

    def wrap(self, wrapped: Any, number: int) -> None:
        self.wrapped, self.class_name = copy.deepcopy(wrapped), type(wrapped).__name__
        self.number = number
        self._given = wrapped

    def as_given(self) -> Any:
        return self._given

    @property
    def spec(self) -> str:
        return self.class_name + (f"#{self.number + 1}" if self.number else "")

    def fit_wrapped(self, values: Array, labels: Array | None) -> None:
        if hasattr(self.wrapped, "fit"):
            self.wrapped.fit(values, labels)

    def state(self) -> dict[str, Any]:
        stateful = hasattr(self.wrapped, "state") and hasattr(self.wrapped, "restore")
        if hasattr(self.wrapped, "fit") and not stateful:
            raise InputError(
                f"{self.class_name} learns from the data, so to be saved it needs the methods "
                "state() and restore(state). Or pickle the detector instead."
            )
        return super().state() | {"wrapped": self.wrapped.state() if stateful else None}

    def attach(self, own: Sequence[Any]) -> None:
        matches = [item for item in own if type(item).__name__ == self.class_name]
        if len(matches) <= self.number:
            raise InputError(
                f"The model uses your own {self.spec}. Pass it again: oodit.load(path, "
                "that_object)."
            )
        stored = self.wrapped
        self.wrap(matches[self.number], self.number)
        if stored is not None:
            self.wrapped.restore(stored)

    def checked(self, result: Any, rows: int, method: str) -> Array:
        array = np.asarray(as_numpy(result), np.float64)
        if array.shape[:1] != (rows,):
            raise InputError(f"{self.class_name}.{method} gave {array.shape} for {rows} inputs.")
        return array.reshape(rows, -1)


@dataclass(eq=False)
class OwnRepresentation(OwnPart, Representation):
    name = "own representation"

    def fit(self, batch: Batch, labels: Array | None, seed: int) -> None:
        self.fit_wrapped(batch.values, labels)

    def encode(self, batch: Batch) -> Encoding:
        return Encoding(self.checked(self.wrapped.transform(batch.values), len(batch), "transform"))


@dataclass(eq=False)
class OwnScorer(OwnPart, Scorer):
    name = "own scorer"

    def fit(self, training: Encoding, labels: Array | None, seed: int) -> None:
        self.fit_wrapped(training.latent, labels)

    def score(self, encoding: Encoding) -> Array:
        if hasattr(self.wrapped, "outlier_score"):
            scores = self.wrapped.outlier_score(encoding.latent)
            return self.checked(scores, len(encoding), "outlier_score")[:, 0]
        scores = self.wrapped.score_samples(encoding.latent)
        return np.negative(self.checked(scores, len(encoding), "score_samples")[:, 0])
