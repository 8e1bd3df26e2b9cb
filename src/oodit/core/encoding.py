"""What a representation makes of inputs, and what a scorer receives."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from oodit.core.arrays import Array
from oodit.core.stored import Stateful

Result = TypeVar("Result")


class SharedWork:
    def shared(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Such as a neighbour search for all the scorers of an encoding, or one pass through a
        network for all the representations of a batch."""
        done = vars(self).setdefault("_shared", {})
        if key not in done:
            done[key] = compute()
        result: Result = done[key]
        return result


@dataclass(eq=False)
class LinearHead(Stateful):
    #: (width, classes)
    weights: Array
    bias: Array
    #: Whether a ReLU comes between the latent and the weights.
    rectified: bool = False

    @classmethod
    def of_layer(cls, layer: Any, rectified: bool = False) -> "LinearHead":
        """From torch's `Linear`, or a convolution of one pixel."""
        weights = layer.weight.detach().cpu().float().flatten(1).numpy().T.copy()
        bias = np.zeros(weights.shape[1], np.float32)
        if layer.bias is not None:
            bias += layer.bias.detach().cpu().float().numpy()
        return cls(weights, bias, rectified)

    def features(self, latent: Array) -> Array:
        """What the weights read, in float64."""
        return np.maximum(latent, 0, dtype=np.float64) if self.rectified else latent.astype(float)

    def logits(self, features: Array) -> Array:
        logits: Array = features @ self.weights.astype(np.float64) + self.bias
        return logits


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
