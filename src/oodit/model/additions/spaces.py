"""The spaces in which a model already measures distances to its known inputs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oodit.core import Array, Encoding, Stateful
from oodit.methods.formulas import nearest
from oodit.methods.scorers.neighbours import Reference
from oodit.numerics.geometry.neighbours import Neighbours

_NEIGHBOURS = 3
TINY = 1e-9


class Placed(NamedTuple):
    """Some inputs, with an entry or a column for each space."""

    points: list[Array]
    #: The mean distance to the nearest training inputs, and in the first space the least.
    distances: Array
    nearest: Array

    def take(self, rows: Array) -> "Placed":
        return Placed(
            [each[rows] for each in self.points], self.distances[rows], self.nearest[rows]
        )


@dataclass(eq=False)
class Space(Stateful):
    #: The spec of its representation.
    key: str
    reference: Reference

    @property
    def depth(self) -> int:
        return min(_NEIGHBOURS, self.reference.depth)

    def search_of(self, points: Array) -> Neighbours:
        return Neighbours(points, self.reference.neighbours.norm)


def place(spaces: list[Space], encodings: dict[str, Encoding]) -> Placed:
    found = [each.reference.nearest(encodings[each.key], each.depth)[0] for each in spaces]
    points = [each.reference.place(encodings[each.key].latent) for each in spaces]
    return Placed(points, np.column_stack([each.mean(axis=1) for each in found]), found[0][:, 0])


def distances_to(searches: list[Neighbours], points: list[Array]) -> Array:
    """(inputs, spaces): the mean distance to the nearest few."""
    pairs = zip(searches, points, strict=True)
    return np.column_stack([nearest(each, s, _NEIGHBOURS)[0].mean(axis=1) for s, each in pairs])
